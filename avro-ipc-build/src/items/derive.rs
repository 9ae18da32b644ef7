//! `#[derive(Avro)]`.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{
    Data, DataEnum, DeriveInput, Error, Fields, Generics, Result, Type, Variant, parse_quote,
};

use super::attributes::Attributes;
use super::fields::{self, Distinct};
use super::syntax;
use crate::description::{Body, Branch, Origin, Payload, Symbol, Ty, TypeDef};
use crate::emit;

pub(super) fn expand(item: &DeriveInput, runtime: &str) -> Result<TokenStream> {
    if let Some(lifetime) = item.generics.lifetimes().next() {
        return Err(Error::new_spanned(lifetime, "a decoded value is owned; remove the lifetime"));
    }
    let (attributes, body) = match &item.data {
        Data::Struct(data) => structure(item, &data.fields)?,
        Data::Enum(data) => enumeration(item, data)?,
        Data::Union(data) => {
            return Err(Error::new_spanned(data.union_token, "use an enum for an Avro union"));
        }
    };
    // A union has no name in Avro, so it gets no namespace. Its Rust name only helps to name generic types.
    let namespace = attributes.namespace.as_deref().filter(|_| !matches!(body, Body::Union(_)));
    let def = TypeDef {
        naming: attributes.naming(&item.ident, None, namespace)?,
        ident: item.ident.clone(),
        generics: with_bounds(&item.generics),
        origin: Origin::Described,
        body,
    };
    Ok(emit::scoped(&attributes.runtime(runtime), &emit::type_impls(&def)))
}

fn structure(item: &DeriveInput, fields: &Fields) -> Result<(Attributes, Body)> {
    let Some((inner, own)) = only_unnamed(fields)? else {
        let keys = ["alias", "crate", "error", "namespace", "rename", "rename_all"];
        let attributes = Attributes::parse(&item.attrs, "a struct", &keys)?;
        let record = fields::record(fields, attributes.rename_all, attributes.has("error"))?;
        return Ok((attributes, Body::Record(record)));
    };
    if let Type::Array(array) = syntax::bare(inner) {
        let attributes =
            Attributes::parse(&item.attrs, "a fixed", &["alias", "crate", "namespace", "rename"])?;
        return Ok((
            attributes,
            Body::Fixed { inner: own.lower(inner), size: array.len.to_token_stream() },
        ));
    }
    let place = "a newtype, which has the schema of what it holds,";
    Ok((
        Attributes::parse(&item.attrs, place, &["crate"])?,
        Body::Transparent(unnamed_payload(item, inner, &own)?),
    ))
}

/// The type and the attributes of a newtype's one field.
fn only_unnamed(fields: &Fields) -> Result<Option<(&Type, Attributes)>> {
    match fields {
        Fields::Unnamed(list) if list.unnamed.len() == 1 => {
            let syn::Field { attrs, ty, .. } = &list.unnamed[0];
            Ok(Some((ty, Attributes::parse(attrs, "a field without a name", &["logical"])?)))
        }
        _ => Ok(None),
    }
}

fn unnamed_payload(item: &DeriveInput, ty: &Type, attributes: &Attributes) -> Result<Ty> {
    if syntax::holds_directly(ty, &item.ident) {
        return Err(Error::new_spanned(
            ty,
            "only a record can hold itself in Avro; give this field a name",
        ));
    }
    Ok(attributes.lower(ty))
}

fn enumeration(item: &DeriveInput, data: &DataEnum) -> Result<(Attributes, Body)> {
    let keys =
        ["alias", "crate", "error", "namespace", "rename", "rename_all", "rename_all_fields"];
    let attributes = Attributes::parse(&item.attrs, "an enum", &keys)?;
    if !attributes.has("error")
        && data.variants.iter().all(|variant| matches!(variant.fields, Fields::Unit))
    {
        let body = symbols(data, &attributes)?;
        return Ok((attributes, body));
    }
    let keys = ["crate", "error", "namespace", "rename_all", "rename_all_fields"];
    let attributes = Attributes::parse(&item.attrs, "a union, which has no name in Avro,", &keys)?;
    let (mut branches, mut system, mut distinct) = (Vec::new(), None, Distinct::default());
    for variant in &data.variants {
        let is_system = only_unnamed(&variant.fields)?
            .is_some_and(|(ty, _)| syntax::is_named(ty, "SystemError"));
        if is_system && attributes.has("error") {
            distinct.require("system error", variant, || {
                "only one variant can hold a `SystemError`".to_owned()
            })?;
            system = Some(variant.ident.clone());
        } else {
            branches.push(branch(item, variant, &attributes, &mut distinct)?);
        }
    }
    let body = if attributes.has("error") {
        Body::Errors { declared: branches, system }
    } else {
        Body::Union(branches)
    };
    Ok((attributes, body))
}

fn symbols(data: &DataEnum, container: &Attributes) -> Result<Body> {
    let (mut symbols, mut default, mut distinct) = (Vec::new(), None, Distinct::default());
    for Variant { ident, attrs, .. } in &data.variants {
        let attributes = Attributes::parse(attrs, "a symbol", &["default", "rename"])?;
        if let Some(value) = attributes.default_value() {
            return Err(Error::new_spanned(
                value,
                "write `#[avro(default)]`, without a value, on the default symbol",
            ));
        }
        if attributes.has("default") {
            distinct.require("the default", ident, || {
                "an enum has one default symbol; remove one".to_owned()
            })?;
            default = Some(symbols.len());
        }
        let name = attributes.naming(ident, container.rename_all, None)?.name;
        distinct.name(&name, ident)?;
        symbols.push(Symbol { name, ident: ident.clone() });
    }
    Ok(Body::Enum { symbols, default })
}

fn branch(
    item: &DeriveInput,
    variant: &Variant,
    container: &Attributes,
    distinct: &mut Distinct,
) -> Result<Branch> {
    let (ident, is_error) = (variant.ident.clone(), container.has("error"));
    if let Some((ty, own)) = only_unnamed(&variant.fields)? {
        Attributes::parse(&variant.attrs, "a variant that has the schema of what it holds", &[])?;
        let lowered = unnamed_payload(item, ty, &own)?;
        let key = lowered.marker.as_ref().map_or_else(|| branch_key(ty), ToString::to_string);
        distinct.require(&key, ty, || {
            "a union cannot have two branches of this kind; give the variant named fields, to make it a record".to_owned()
        })?;
        let payload = Payload::Value(lowered);
        return Ok(Branch { naming: Default::default(), ident, payload });
    }
    let can_be_null = matches!(variant.fields, Fields::Unit) && !is_error;
    let keys = ["alias", "namespace", "rename", "rename_all", "null"];
    let attributes = Attributes::parse(
        &variant.attrs,
        "this variant",
        &keys[..keys.len() - usize::from(!can_be_null)],
    )?;
    let namespace = attributes.namespace.as_ref().or(container.namespace.as_ref());
    let naming = attributes.naming(&ident, container.rename_all, namespace.map(String::as_str))?;
    let payload = if attributes.has("null") {
        distinct.require("type ()", &ident, || "a union has one null; remove one".to_owned())?;
        Payload::Null
    } else {
        distinct.name(&naming.name, &ident)?;
        let case = attributes.rename_all.or(container.rename_all_fields);
        Payload::Record(fields::record(&variant.fields, case, is_error)?)
    };
    Ok(Branch { naming, ident, payload })
}

/// The same text for types that a union cannot have together, as far as their spelling tells.
fn branch_key(ty: &Type) -> String {
    let (name, arguments) = syntax::name_and_arguments(ty).unwrap_or_default();
    match (name.as_str(), &arguments[..]) {
        ("i8" | "i16" | "i32" | "u16", []) => "type int".to_owned(),
        ("i64" | "u32" | "u64" | "usize", []) => "type long".to_owned(),
        ("Vec", [item]) if syntax::is_named(item, "u8") => "type Bytes".to_owned(),
        ("Vec", _) => "type array".to_owned(),
        ("Map" | "HashMap" | "BTreeMap", _) => "type map".to_owned(),
        ("Box" | "Arc", [inner]) => branch_key(inner),
        _ => format!("type {}", ty.to_token_stream()),
    }
}

/// Requires `Avro` of every type parameter, since they all go into the name.
fn with_bounds(generics: &Generics) -> Generics {
    let mut bounded = generics.clone();
    for parameter in bounded.type_params_mut() {
        parameter.bounds.push(parse_quote!(__avro::Avro));
    }
    bounded
}
