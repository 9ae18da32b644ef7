//! Code that builds schemas, with a `builder` in scope.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{GenericParam, Generics};

use super::tokens::codec;
use crate::description::{Naming, Origin, Record, TypeDef};

/// The `TypeId` of a named type, whose `NamedDef` is `definition`.
pub(super) fn named_type(def: &TypeDef, definition: impl FnOnce() -> TokenStream) -> TokenStream {
    let name = &def.naming.name;
    match &def.origin {
        Origin::Embedded(source) => quote!(#source.describe(builder, #name)),
        Origin::Described => named(&def.naming, &def.generics, &definition()),
    }
}

pub(super) fn named(naming: &Naming, generics: &Generics, definition: &TokenStream) -> TokenStream {
    let (name, details) = (name(&naming.name, generics), details(naming));
    quote! {
        let name = #name;
        __avro::named::<Self>(builder, &name, |builder| #definition #details)
    }
}

/// A `String` that holds `name`, followed by those of the generic arguments.
pub(super) fn name(name: &str, generics: &Generics) -> TokenStream {
    let arguments = generics.params.iter().filter_map(|parameter| match parameter {
        GenericParam::Type(syn::TypeParam { ident, .. }) => {
            Some(quote!(<#ident as __avro::Avro>::label(builder)))
        }
        GenericParam::Const(syn::ConstParam { ident, .. }) => {
            Some(quote!(::std::string::ToString::to_string(&#ident)))
        }
        GenericParam::Lifetime(_) => None,
    });
    quote!(__avro::generic_name(#name, &[#(#arguments),*]))
}

/// The `NamedDef` of a record.
pub(super) fn record(record: &Record) -> TokenStream {
    let fields = fields(record);
    if record.is_error {
        quote!(__avro::NamedDef::error(#fields))
    } else {
        quote!(__avro::NamedDef::record(#fields))
    }
}

/// A list of `FieldDef`s.
pub(super) fn fields(record: &Record) -> TokenStream {
    let fields = record.fields.iter().map(|field| {
        let (name, encoding) = (&field.naming.name, field.ty.codec());
        let (describe, details) = (codec(&field.ty, "describe"), details(&field.naming));
        let details = match &field.default {
            Some(default) => {
                quote!(__avro::default_json::<#encoding>(__field #details, #name, || #default))
            }
            None => quote!(__field #details),
        };
        quote!(__avro::add_field(&mut fields, #name, #describe(builder), |__field| #details);)
    });
    quote!({
        let mut fields = __avro::Vec::new();
        #(#fields)*
        fields
    })
}

/// Method calls that add documentation and aliases to a definition.
pub(super) fn details(naming: &Naming) -> TokenStream {
    let (doc, aliases) = (naming.doc.iter(), &naming.aliases);
    quote!(#(.doc(#doc))* #(.alias(#aliases))*)
}
