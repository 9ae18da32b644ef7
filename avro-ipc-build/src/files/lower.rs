//! Chooses the Rust type for each Avro type.

use std::collections::HashSet;

use avro_ipc_schema::{self as schema, Kind, Logical, Type};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::quote;
use syn::{Generics, Member, Path};

use super::catalog::{Catalog, RustType};
use super::libraries::Libraries;
use super::{Input, cycles, defaults, serde, source_ident};
use crate::description::{
    Body, Branch, Field, Naming, Origin, Passing, Payload, Record, Service, Symbol, Ty, TypeDef,
};
use crate::names::{self, Scope};

/// The size above which a `fixed` lives on the heap.
const MAX_INLINE_FIXED: usize = 256;

pub(super) struct Lowering<'a> {
    pub(super) catalog: &'a Catalog<'a>,
    pub(super) runtime: &'a Path,
    /// The names in the generated module.
    pub(super) scope: Scope,
    pub(super) types: Vec<TypeDef>,
    /// The input being lowered.
    pub(super) input: usize,
    /// The records that messages declare as errors, which the parser lets plain records be.
    pub(super) thrown: HashSet<usize>,
    boxed: HashSet<(usize, usize)>,
    libraries: Libraries,
}

/// Where a type is used.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    /// The name for an enum, should a union be found here.
    pub(super) name: &'a str,
    /// The record that holds the type without a pointer, if one does.
    pub(super) holder: Option<usize>,
}

impl<'a> Lowering<'a> {
    pub(super) fn new(
        catalog: &'a Catalog<'a>,
        scope: Scope,
        runtime: &'a Path,
        libraries: Libraries,
    ) -> Self {
        Self {
            catalog,
            runtime,
            scope,
            types: Vec::new(),
            input: 0,
            thrown: HashSet::new(),
            boxed: cycles::boxed_edges(catalog),
            libraries,
        }
    }

    /// Fills `types`, and returns the services.
    pub(super) fn lower(&mut self, inputs: &[Input], types_only: bool) -> Vec<Service> {
        let mut services = Vec::new();
        let mut seen = HashSet::new();
        for (position, input) in inputs.iter().enumerate() {
            self.input = position;
            match input {
                Input::Protocol(protocol) if !types_only && seen.insert(protocol.text()) => {
                    services.push(self.service(protocol))
                }
                Input::Schema { name, schema } if schema.root().name().is_none() => {
                    self.root(name, schema.root())
                }
                _ => {}
            }
        }
        let from_inputs = std::mem::take(&mut self.types);
        for (position, entry) in self.catalog.entries.iter().enumerate() {
            if let RustType::Generated(ident) = &entry.rust {
                self.input = entry.input;
                let body = self.body(position, entry.ty, ident);
                self.define(ident.clone(), naming(entry.ty.label(), entry.ty.doc()), body);
            }
        }
        self.types.extend(from_inputs);
        services
    }

    pub(super) fn define(&mut self, ident: Ident, naming: Naming, body: Body) {
        let origin = Origin::Embedded(source_ident(self.input));
        self.types.push(TypeDef { naming, ident, generics: Generics::default(), origin, body });
    }

    /// Gives a name to a schema that has none.
    fn root(&mut self, name: &str, root: Type<'_>) {
        let name = names::camel(name);
        if let Some(union) = root.as_union() {
            self.union(union, Place { name: &name, holder: None });
        } else {
            let ident = self.scope.claim(&name);
            let inner = self.ty(root, Place { name: &format!("{name}Item"), holder: None });
            self.define(ident.clone(), naming(&ident.to_string(), None), Body::Transparent(inner));
        }
    }

    fn body(&mut self, position: usize, ty: Type<'_>, ident: &Ident) -> Body {
        match ty.kind() {
            Kind::Record(record) => Body::Record(self.record(
                record,
                &ident.to_string(),
                Some(position),
                Scope::default(),
            )),
            Kind::Enum(symbols) => {
                let idents = Scope::default().claim_all(symbols.symbols(), names::camel);
                let list = symbols
                    .symbols()
                    .zip(idents)
                    .map(|(name, ident)| Symbol { name: name.to_owned(), ident });
                Body::Enum { symbols: list.collect(), default: symbols.default() }
            }
            _ => self.fixed(ty),
        }
    }

    pub(super) fn record(
        &mut self,
        record: schema::Record<'_>,
        owner: &str,
        holder: Option<usize>,
        mut scope: Scope,
    ) -> Record {
        let idents = scope.claim_all(record.fields().map(schema::Field::name), names::snake);
        let fields = record.fields().zip(idents).map(|(field, ident)| {
            let name = names::camel(&format!("{owner} {}", field.name()));
            let ty = self.ty(field.ty(), Place { name: &name, holder });
            let default = defaults::expression(field, &ty, &self.libraries);
            Field {
                naming: naming(field.name(), field.doc()),
                member: Member::Named(ident),
                ty,
                default,
            }
        });
        Record {
            fields: fields.collect(),
            skipped: Vec::new(),
            is_error: record.is_error() || holder.is_some_and(|own| self.thrown.contains(&own)),
        }
    }

    fn fixed(&self, ty: Type<'_>) -> Body {
        let len = ty.fixed_size().unwrap_or_default();
        let size = Literal::usize_unsuffixed(len);
        let bytes = |ty| in_form(ty, &quote!(ByteArray));
        let inner = match ty.logical() {
            Some(logical) => self.logical(logical, Some(&size)),
            None if len <= MAX_INLINE_FIXED => {
                bytes(Ty::new(quote!([u8; #size]), Passing::ByValue))
            }
            None => bytes(Ty {
                marker: Some(quote!(__avro::LargeFixed<#size>)),
                ..Ty::borrowed(quote!(::std::boxed::Box<[u8; #size]>))
            }),
        };
        Body::Fixed { inner, size: quote!(#size) }
    }

    pub(super) fn ty(&mut self, ty: Type<'_>, place: Place<'_>) -> Ty {
        let runtime = self.runtime;
        let scalar = |rust| in_form(Ty::new(rust, Passing::ByValue), &quote!(Scalar));
        if let (Some(logical), None) = (ty.logical(), ty.name()) {
            return self.logical(logical, None);
        }
        match ty.kind() {
            Kind::Null => Ty::unit(),
            Kind::Boolean => Ty::new(quote!(bool), Passing::ByValue),
            Kind::Int => scalar(quote!(i32)),
            Kind::Long => scalar(quote!(i64)),
            Kind::Float => scalar(quote!(f32)),
            Kind::Double => scalar(quote!(f64)),
            Kind::Bytes => scalar(quote!(#runtime::Bytes)),
            Kind::String => Ty::new(quote!(::std::string::String), Passing::Str),
            Kind::Array(items) => {
                let items = self.ty(items, Place { holder: None, ..place });
                wrap(
                    &items,
                    &quote!(::std::vec::Vec),
                    &quote!(ArrayOf),
                    &quote!(Items),
                    Passing::Slice(Box::new(items.clone())),
                )
            }
            Kind::Map(values) => {
                let values = self.ty(values, Place { holder: None, ..place });
                wrap(
                    &values,
                    &quote!(#runtime::Map),
                    &quote!(MapOf),
                    &quote!(Values),
                    Passing::Borrowed,
                )
            }
            Kind::Union(union) => {
                self.optional(union, place).unwrap_or_else(|| self.union(union, place))
            }
            Kind::Record(_) | Kind::Enum(_) | Kind::Fixed(_) => {
                let path = self.catalog.entry(ty).path();
                let is_boxed = place.holder.is_some_and(|holder| {
                    self.boxed.contains(&(holder, self.catalog.position(ty)))
                });
                Ty::borrowed(if is_boxed { quote!(::std::boxed::Box<#path>) } else { path })
            }
        }
    }

    /// `size` is that of the fixed which the logical type is on, if it is on one.
    fn logical(&self, logical: Logical, size: Option<&Literal>) -> Ty {
        let (runtime, ident) = (self.runtime, names::ident(&names::camel(logical.name())));
        let (own, passing) = match (logical, size) {
            (Logical::Decimal { precision, scale }, _) => {
                let [precision, scale] = [precision, scale].map(Literal::u32_unsuffixed);
                let own = match size {
                    Some(size) => quote!(FixedDecimal<#size, #precision, #scale>),
                    None => quote!(Decimal<#precision, #scale>),
                };
                (own, Passing::Borrowed)
            }
            (Logical::BigDecimal, _) => (quote!(BigDecimal), Passing::Borrowed),
            (Logical::Uuid, Some(_)) => (quote!(FixedUuid), Passing::ByValue),
            _ => (quote!(#ident), Passing::ByValue),
        };
        let Some(rust) = self.libraries.rust_type(logical, runtime) else {
            return in_form(Ty::new(quote!(#runtime::logical::#own), passing), &quote!(Scalar));
        };
        let marker = Some(quote!(__avro::Mapped<__avro::logical::#own, #rust>));
        in_form(Ty { marker, ..Ty::new(rust, passing) }, &quote!(Converted<__avro::logical::#own>))
    }

    fn optional(&mut self, union: schema::Union<'_>, place: Place<'_>) -> Option<Ty> {
        let null = union.branches().position(|branch| matches!(branch.kind(), Kind::Null));
        let null = null.filter(|_| union.branches().len() == 2)?;
        let inner = self.ty(union.branch(1 - null)?, place);
        let passing = Passing::Optional { inner: Box::new(inner.clone()), null_last: false };
        // JSON may tag any nullable value, so an `Option` needs its form whatever it holds.
        let inner = Ty { serde_form: Some(serde::form(&inner)), ..inner };
        let mut optional = wrap(
            &inner,
            &quote!(::std::option::Option),
            &quote!(NullFirst),
            &quote!(Nullable),
            passing,
        );
        if null == 1 {
            optional.put_null_last();
        }
        Some(optional)
    }

    fn union(&mut self, union: schema::Union<'_>, place: Place<'_>) -> Ty {
        let ident =
            self.scope.claim_first(&[place.name.to_owned(), format!("{}Union", place.name)]);
        let branches = self.branches(union.branches(), place, &mut Scope::default());
        self.define(ident.clone(), naming(&ident.to_string(), None), Body::Union(branches));
        Ty::borrowed(quote!(#ident))
    }

    pub(super) fn branches<'t>(
        &mut self,
        types: impl Iterator<Item = Type<'t>>,
        place: Place<'_>,
        variants: &mut Scope,
    ) -> Vec<Branch> {
        let branch = |ty: Type<'_>| {
            let wanted = self.variant_name(ty);
            let payload = match ty.kind() {
                Kind::Null => Payload::Null,
                _ => Payload::Value(
                    self.ty(ty, Place { name: &format!("{}{wanted}Item", place.name), ..place }),
                ),
            };
            Branch { naming: naming(ty.label(), None), ident: variants.claim(&wanted), payload }
        };
        types.map(branch).collect()
    }

    fn variant_name(&self, ty: Type<'_>) -> String {
        match ty.name() {
            None => names::camel(ty.logical().map_or(ty.keyword(), Logical::name)),
            Some(name) => match &self.catalog.entry(ty).rust {
                RustType::Generated(ident) => ident.to_string(),
                RustType::StandIn(_) => names::camel(name.short()),
            },
        }
    }
}

/// A generic `container` of `inner`, which needs the `marker` and the `form` only if `inner` has its own.
fn wrap(
    inner: &Ty,
    container: &TokenStream,
    marker: &TokenStream,
    form: &TokenStream,
    passing: Passing,
) -> Ty {
    let rust = &inner.rust;
    let marker = inner.marker.as_ref().map(|inner| quote!(__avro::#marker<#inner>));
    let serde_form =
        inner.serde_form.as_ref().map(|inner| quote!(__avro::serde_forms::#form<#inner>));
    Ty { rust: quote!(#container<#rust>), marker, passing, serde_form }
}

fn in_form(ty: Ty, form: &TokenStream) -> Ty {
    Ty { serde_form: Some(quote!(__avro::serde_forms::#form)), ..ty }
}

pub(super) fn naming(name: &str, doc: Option<&str>) -> Naming {
    Naming { name: name.to_owned(), doc: doc.map(str::to_owned), aliases: Vec::new() }
}
