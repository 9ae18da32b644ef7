//! Standard traits for generated types that cannot be derived.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::Catalog;
use super::declare::has_default;
use crate::description::{Body, Branch, Passing, Payload, Record, Symbol, Ty, TypeDef};

pub(super) fn impls(TypeDef { ident, body, .. }: &TypeDef, catalog: &Catalog<'_>) -> TokenStream {
    match body {
        Body::Record(record) => {
            let default = has_default(record).then(|| default(ident, record));
            let display = record.is_error.then(|| display(ident, &show_error(record)));
            let error = record.is_error.then(|| quote!(impl ::std::error::Error for #ident {}));
            quote!(#default #display #error)
        }
        Body::Enum { symbols, .. } => symbol_names(ident, symbols),
        Body::Union(branches) => {
            // A mapped type may be an alias of another branch's type, and the two `From` impls would conflict.
            // Times of day in two units can be one type too.
            let types: Vec<_> = values(branches).map(|(_, ty)| ty.rust.to_string()).collect();
            let is_alone = |ty: &Ty| {
                let rust = ty.rust.to_string();
                types.iter().filter(|other| **other == rust).count() == 1
            };
            let own =
                values(branches).filter(|(_, ty)| !catalog.is_stand_in(&ty.rust) && is_alone(ty));
            own.map(|(variant, ty)| from(ident, &ty.rust, &quote!(Self::#variant(value)))).collect()
        }
        Body::Errors { declared, system: Some(system) } => errors(ident, declared, system),
        Body::Fixed { inner, .. } | Body::Transparent(inner) => {
            from(ident, &inner.rust, &quote!(Self(value)))
        }
        Body::Errors { system: None, .. } => quote!(),
    }
}

fn values(branches: &[Branch]) -> impl Iterator<Item = (&Ident, &Ty)> {
    branches.iter().filter_map(|branch| match &branch.payload {
        Payload::Value(ty) => Some((&branch.ident, ty)),
        _ => None,
    })
}

fn default(ident: &Ident, record: &Record) -> TokenStream {
    let (members, values): (Vec<_>, Vec<_>) =
        record.fields.iter().map(|field| (&field.member, &field.default)).unzip();
    quote! {
        impl __avro::Default for #ident {
            fn default() -> Self { Self { #(#members: #values),* } }
        }
    }
}

/// Either way of showing an error escapes the peer's text.
fn show_error(record: &Record) -> TokenStream {
    let field = record.fields.iter().find(|field| field.naming.name == "message");
    let message = match field.map(|field| (&field.member, &field.ty.passing)) {
        Some((member, Passing::Str)) => quote!(__avro::Some(&self.#member)),
        Some((member, Passing::Optional { inner, .. }))
            if matches!(inner.passing, Passing::Str) =>
        {
            quote!(self.#member.as_deref())
        }
        _ => quote!(__avro::None),
    };
    quote!(__avro::show_error(self, #message, f))
}

fn display(ident: &Ident, body: &TokenStream) -> TokenStream {
    quote! {
        impl __avro::fmt::Display for #ident {
            fn fmt(&self, f: &mut __avro::fmt::Formatter<'_>) -> __avro::fmt::Result { #body }
        }
    }
}

fn from(ident: &Ident, source: &TokenStream, body: &TokenStream) -> TokenStream {
    quote! {
        impl __avro::From<#source> for #ident {
            fn from(value: #source) -> Self { #body }
        }
    }
}

fn symbol_names(ident: &Ident, symbols: &[Symbol]) -> TokenStream {
    let (variants, names): (Vec<_>, Vec<_>) =
        symbols.iter().map(|symbol| (&symbol.ident, &symbol.name)).unzip();
    let display = display(ident, &quote!(f.pad(self.symbol())));
    quote! {
        impl #ident {
            /// The symbol as the schema spells it.
            #[must_use]
            pub const fn symbol(self) -> &'static str {
                match self { #(Self::#variants => #names,)* }
            }

            /// The variant for a symbol as the schema spells it.
            #[must_use]
            pub fn from_symbol(symbol: &str) -> __avro::Option<Self> {
                match symbol {
                    #(#names => __avro::Some(Self::#variants),)*
                    _ => __avro::None,
                }
            }
        }
        #display
    }
}

fn errors(ident: &Ident, declared: &[Branch], system: &Ident) -> TokenStream {
    let (variants, types): (Vec<_>, Vec<_>) =
        values(declared).map(|(variant, ty)| (variant, &ty.rust)).unzip();
    let display = display(
        ident,
        &quote! {
            match self {
                #(Self::#variants(error) => __avro::fmt::Display::fmt(error, f),)*
                Self::#system(error) => __avro::fmt::Display::fmt(error, f),
            }
        },
    );
    quote! {
        impl<__E: __avro::Into<__avro::SystemError>> __avro::From<__E> for #ident {
            fn from(error: __E) -> Self {
                let error: __avro::SystemError = __avro::Into::into(error);
                #(let error = match error.downcast::<#types>() {
                    __avro::Ok(declared) => return Self::#variants(declared),
                    __avro::Err(error) => error,
                };)*
                __avro::catch::<Self, __E>(error)
            }
        }
        #display
    }
}
