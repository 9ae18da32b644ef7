//! The `Avro` implementation of each kind of type.

use proc_macro2::TokenStream;
use quote::quote;

use super::tokens::{Methods, codec, header, number};
use super::{describe, record, tokens, unions};
use crate::description::{Body, Record, Symbol, Ty, TypeDef};

pub(crate) fn type_impls(def: &TypeDef) -> TokenStream {
    let Methods { describe, encode, decode, resolve, more } = match &def.body {
        Body::Record(record) => record_methods(def, record),
        Body::Enum { symbols, default } => enum_methods(def, symbols, *default),
        Body::Fixed { inner, size } => {
            let describe = describe::named_type(def, || quote!(__avro::NamedDef::fixed(#size)));
            Methods { describe, ..forwarding_methods(inner) }
        }
        Body::Transparent(inner) => {
            Methods { more: forwarded_branches(inner), ..forwarding_methods(inner) }
        }
        Body::Union(branches) => unions::methods(def, branches),
        Body::Errors { declared, system } => return unions::throws(def, declared, system.as_ref()),
    };
    let header = header(def, &quote!(__avro::Avro));
    // Every unit of compilation that uses an inline function compiles its own copy.
    let is_large = matches!(&def.body, Body::Record(record) if !record::is_small(record));
    let inline = (!is_large).then(|| quote!(#[inline]));
    let is_error = matches!(def.body, Body::Record(Record { is_error: true, .. }));
    let error_header =
        is_error.then(|| tokens::header(def, &quote!(__avro::ErrorRecord))).into_iter();
    quote! {
        #header {
            fn describe(builder: &mut __avro::Builder) -> __avro::TypeId { #describe }
            #inline
            fn encode(&self, out: &mut __avro::Encoder) -> __avro::Result { #encode }
            #inline
            fn decode(input: &mut __avro::Decoder<'_>) -> __avro::Result<Self> { #decode }
            #inline
            fn resolve(input: &mut __avro::Decoder<'_>, step: __avro::Step<'_>) -> __avro::Result<Self> { #resolve }
            #more
        }
        #(#error_header {})*
    }
}

fn record_methods(def: &TypeDef, record: &Record) -> Methods {
    let this = Some(&quote!(Self));
    let members = record.fields.iter().map(|field| &field.member);

    Methods {
        describe: describe::named_type(def, || describe::record(record)),
        encode: record::encode(record, members.map(|member| quote!(&self.#member))),
        decode: record::decode(record, this),
        resolve: record::resolve(record, this),
        more: quote!(),
    }
}

fn enum_methods(def: &TypeDef, symbols: &[Symbol], default: Option<usize>) -> Methods {
    let count = number(symbols.len());
    let idents: Vec<_> = symbols.iter().map(|symbol| &symbol.ident).collect();
    let positions: Vec<_> = (0..symbols.len()).map(number).collect();
    let read = |position: TokenStream| {
        quote! {
            match #position? {
                #(#positions => __avro::Ok(Self::#idents),)*
                _ => __avro::Err(__avro::wrong_plan()),
            }
        }
    };
    Methods {
        describe: describe::named_type(def, || {
            let names = symbols.iter().map(|symbol| &symbol.name);
            let default = default.map(|position| &symbols[position].name);
            let default =
                default.map_or_else(|| quote!(__avro::None), |name| quote!(__avro::Some(#name)));
            quote!(__avro::NamedDef::enumeration([#(#names),*], #default))
        }),
        encode: quote! {
            out.count(match *self { #(Self::#idents => #positions,)* });
            __avro::Ok(())
        },
        decode: read(quote!(input.symbol(#count))),
        resolve: read(quote!(input.resolve_symbol(step, #count))),
        more: quote!(),
    }
}

fn forwarding_methods(inner: &Ty) -> Methods {
    let (describe, encode, read) =
        (codec(inner, "describe"), codec(inner, "encode"), codec(inner, "read"));
    Methods {
        describe: quote!(#describe(builder)),
        encode: quote!(#encode(&self.0, out)),
        decode: quote!(#read(input, __avro::None).map(Self)),
        resolve: quote!(#read(input, __avro::Some(step)).map(Self)),
        more: quote!(),
    }
}

/// Lets an `Option` see through a newtype to the union inside.
fn forwarded_branches(inner: &Ty) -> TokenStream {
    if inner.marker.is_some() {
        return quote!();
    }
    let rust = &inner.rust;
    let inner = quote!(<#rust as __avro::Avro>);
    let label = quote!(#inner::label(builder));
    unions::branch_items(&unions::BranchItems {
        count: quote!(#inner::BRANCHES),
        null_index: quote!(#inner::NULL_INDEX),
        label,
        encode: quote!(#inner::encode_branch(&self.0, out, first)),
        read: quote!(#inner::read_branch(input, index, step).map(Self)),
    })
}
