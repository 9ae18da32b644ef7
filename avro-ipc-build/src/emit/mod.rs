//! The one back end: turns descriptions into code.
//!
//! Implementations go in an unnamed constant, where `__avro` names the support module of `avro-ipc`. They spell out
//! every path, so that nothing in the user's scope can change their meaning.

mod client;
mod describe;
mod dyn_service;
mod record;
mod server;
mod service;
mod tokens;
mod types;
mod unions;

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
pub(crate) use service::{service_impls, service_structs};
use syn::Path;
use syn::spanned::Spanned;
pub(crate) use tokens::allow_lints;
use tokens::support;
pub(crate) use types::type_impls;
pub(crate) use unions::recognize_call;

/// Puts implementations in their scope.
pub(crate) fn scoped(runtime: &Path, items: &TokenStream) -> TokenStream {
    let allow = allow_lints();
    quote! {
        #allow
        #[allow(deprecated, unused_results, clippy::restriction)]
        const _: () = {
            use #runtime::private as __avro;
            #items
        };
    }
}

/// The return type that an `async fn` of a service's trait stands for.
pub(crate) fn handler_future(output: &TokenStream) -> TokenStream {
    quote!(impl ::std::future::Future<Output = #output> + ::std::marker::Send)
}

/// The supertraits of a service's trait.
pub(crate) fn handler_bounds() -> [TokenStream; 3] {
    [quote!(::std::marker::Send), quote!(::std::marker::Sync), quote!('static)]
}

/// The type in which a client gets the declared errors of a handler that fails with `error`.
pub(crate) fn declared_error(error: &syn::Type) -> TokenStream {
    let support = support();
    quote_spanned!(error.span()=> <#error as #support::Throws>::Declared)
}
