//! The front end for Rust items, and the bodies of the macros of `avro-ipc-macros`. Not a public interface.

mod attributes;
mod derive;
mod fields;
mod include;
mod service;
mod syntax;

use proc_macro2::TokenStream;
use syn::parse::{ParseStream, Parser};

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
/// `warn` gets each of the parser's warnings.
pub fn include(input: TokenStream, warn: impl FnMut(&str)) -> TokenStream {
    let expand = |input: ParseStream<'_>| include::expand(input, warn);
    expand.parse2(input).unwrap_or_else(syn::Error::into_compile_error)
}
