//! The structs and enums that a protocol file gives.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};

use super::Options;
use super::serde::{Keys, Serde};
use crate::description::{Body, Branch, Payload, Record, Symbol, Ty, TypeDef};
use crate::{docs, emit};

const PLAIN: [&str; 3] = ["clone::Clone", "fmt::Debug", "cmp::PartialEq"];
const HASHABLE: [&str; 2] = ["cmp::Eq", "hash::Hash"];
const ORDERED: [&str; 3] = ["marker::Copy", "cmp::PartialOrd", "cmp::Ord"];

pub(super) fn definition(def: &TypeDef, options: &mut Options) -> TokenStream {
    let (ident, name) = (&def.ident, docs::code(&def.naming.name));
    let serde = Serde::new(def, options);
    let serde = serde.as_ref();
    let newtype = |inner: &Ty| {
        let (form, rust) =
            (serde.and_then(|serde| serde.contents_attribute(0, inner)), &inner.rust);
        quote!(pub struct #ident(#form pub #rust);)
    };
    let (summary, item) = match &def.body {
        Body::Record(record) => {
            let fields = fields(def, record, serde, options);
            let keyword = if record.is_error { "error" } else { "record" };
            (format!("The {keyword} {name}."), quote!(pub struct #ident { #fields }))
        }
        Body::Enum { symbols, default } => {
            let variants = symbol_variants(symbols, *default, options);
            (format!("The enum {name}."), quote!(pub enum #ident { #variants }))
        }
        Body::Fixed { inner, .. } => (format!("The fixed {name}."), newtype(inner)),
        Body::Transparent(inner) => (format!("The schema {name}."), newtype(inner)),
        Body::Union(branches) => {
            let variants =
                (0..).zip(branches).map(|(position, branch)| variant(position, branch, serde));
            ("A union.".to_owned(), quote!(pub enum #ident { #(#variants,)* }))
        }
        Body::Errors { declared, system } => {
            let (variants, runtime) =
                (declared.iter().map(|branch| variant(0, branch, None)), &options.runtime);
            let item = quote! {
                pub enum #ident {
                    #(#variants,)*
                    #[doc = " An error that the message does not declare. Clients get it as `CallError::Failed`."]
                    #system(#runtime::SystemError),
                }
            };
            (
                format!(
                    "The errors of the message {name}. `?` and `into` convert any error to it."
                ),
                item,
            )
        }
    };
    let (docs, allow) = (docs::or_else(def.naming.doc.as_deref(), || summary), emit::allow_lints());
    if let Body::Errors { .. } = def.body {
        return quote!(#docs #[derive(::std::fmt::Debug)] #allow #item);
    }
    let (derives, import) = (derives(def, options), serde.map(Serde::import));
    let attributes = match serde {
        Some(serde) => serde.type_attributes(),
        None => {
            ["*", &def.naming.name].map(|target| options.attributes(target)).into_iter().collect()
        }
    };
    quote!(#import #docs #derives #attributes #allow #item)
}

fn derives(def: &TypeDef, options: &Options) -> TokenStream {
    let mut standard = PLAIN.to_vec();
    match &def.body {
        Body::Enum { default, .. } => {
            standard.extend(
                HASHABLE.into_iter().chain(ORDERED).chain(default.map(|_| "default::Default")),
            );
        }
        Body::Fixed { inner, .. } if is_byte_array(inner) => {
            standard.extend(HASHABLE.into_iter().chain(ORDERED))
        }
        Body::Fixed { .. } => standard.extend(HASHABLE),
        _ => {}
    }
    let standard: Vec<_> = standard.iter().filter_map(|path| path.split_once("::")).collect();
    let mut present: Vec<_> = standard.iter().map(|(_, name)| (*name).to_owned()).collect();
    present.extend(
        matches!(&def.body, Body::Record(record) if has_default(record))
            .then(|| "Default".to_owned()),
    );
    let mut derives: Vec<_> = standard
        .iter()
        .map(|(module, name)| (format_ident!("{module}"), format_ident!("{name}")))
        .map(|(module, name)| quote!(::std::#module::#name))
        .collect();
    let is_new = |path: &&syn::Path| {
        path.segments.last().is_some_and(|last| !present.contains(&last.ident.to_string()))
    };
    derives.extend(options.derives.iter().filter(is_new).map(ToTokens::to_token_stream));
    quote!(#[derive(#(#derives),*)])
}

/// Whether the record gets a `Default`.
pub(super) fn has_default(record: &Record) -> bool {
    record.fields.iter().all(|field| field.default.is_some())
}

fn is_byte_array(ty: &Ty) -> bool {
    matches!(syn::parse2(ty.rust.clone()), Ok(syn::Type::Array(_)))
}

fn fields(
    def: &TypeDef,
    record: &Record,
    serde: Option<&Serde<'_>>,
    options: &mut Options,
) -> TokenStream {
    let fields = record.fields.iter().enumerate().map(|(position, field)| {
        let (name, member, rust) = (&field.naming.name, &field.member, &field.ty.rust);
        let docs = docs::or_else(field.naming.doc.as_deref(), || {
            format!("The field {}.", docs::code(name))
        });
        let own = options.attributes(&format!("{}.{name}", def.naming.name));
        let serde = serde.map(|serde| serde.field_attributes(position, field, &Keys::of(&own)));
        quote!(#docs #serde #own pub #member: #rust,)
    });
    fields.collect()
}

fn symbol_variants(symbols: &[Symbol], default: Option<usize>, options: &Options) -> TokenStream {
    let variants = symbols.iter().enumerate().map(|(position, Symbol { name, ident })| {
        let (docs, rename) = (
            docs::markdown(&format!("The symbol {}.", docs::code(name))),
            serde_rename(name, options),
        );
        let default = (default == Some(position)).then(|| quote!(#[default]));
        quote!(#docs #rename #default #ident,)
    });
    variants.collect()
}

fn serde_rename(name: &str, options: &Options) -> Option<TokenStream> {
    options.serde.then(|| quote!(#[serde(rename = #name)]))
}

fn variant(position: usize, branch: &Branch, serde: Option<&Serde<'_>>) -> TokenStream {
    let Branch { naming, ident, payload } = branch;
    let docs = docs::markdown(&format!("The branch {}.", docs::code(&naming.name)));
    match payload {
        Payload::Value(ty) => {
            let (form, rust) =
                (serde.and_then(|serde| serde.contents_attribute(position, ty)), &ty.rust);
            quote!(#docs #ident(#form #rust))
        }
        _ => quote!(#docs #ident),
    }
}
