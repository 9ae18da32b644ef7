//! The front end for Rust items, and the bodies of the macros of `avro-ipc-macros`. Not a public interface.

mod attributes;
mod conditions;
mod derive;
mod fields;
mod include;
mod service;
mod siblings;
mod syntax;

use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::parse::{ParseStream, Parser};

use self::siblings::Clash;

/// Expands `#[derive(Avro)]`. The code refers to the crate `runtime`, unless the item names another.
pub fn derive(item: TokenStream, runtime: &str) -> TokenStream {
    syn::parse2(item)
        .and_then(|item| derive::expand(&item, runtime))
        .unwrap_or_else(syn::Error::into_compile_error)
}

/// Expands `#[service]`.
pub fn service(arguments: TokenStream, item: TokenStream) -> TokenStream {
    service::expand(arguments, item).unwrap_or_else(syn::Error::into_compile_error)
}

/// Expands `include_protocol!`, whose input starts with the path of its crate, optionally `types_only`, and a comma.
/// `source` is the file that holds the call, if that is known. `warn` gets each of the parser's warnings.
pub fn include(
    mut input: TokenStream,
    source: Option<&Path>,
    warn: impl FnMut(&str),
) -> TokenStream {
    let expand = |input: ParseStream<'_>| include::expand(input, warn);
    match source.and_then(|source| siblings::find_clash(source, &input)) {
        None => expand.parse2(input).unwrap_or_else(syn::Error::into_compile_error),
        Some(Clash::Later) => TokenStream::new(),
        Some(Clash::First { error, more_arguments }) => {
            let last = input.clone().into_iter().last();
            let has_comma = matches!(last, Some(TokenTree::Punct(it)) if it.as_char() == ',');
            input.extend((!has_comma).then(|| quote!(,)).into_iter().chain([more_arguments]));
            let (error, code) =
                (error.into_compile_error(), expand.parse2(input).unwrap_or_default());
            quote!(#error #code)
        }
    }
}
