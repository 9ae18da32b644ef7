//! The one back end: turns descriptions into code.
//!
//! Implementations go in an unnamed constant, where `__avro` names the support module of `avro-ipc`. They spell out
//! every path, so that nothing in the user's scope can change their meaning.

mod client;
mod describe;
mod record;
mod server;
mod service;
mod types;
mod unions;

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote, quote_spanned};
pub(crate) use service::{service_impls, service_structs};
use syn::Path;
use syn::spanned::Spanned;
pub(crate) use types::type_impls;

use crate::description::Ty;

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

/// Lints that names and shapes chosen in a protocol must not trip in the user's crate.
pub(crate) fn allow_lints() -> TokenStream {
    quote! {
        #[allow(nonstandard_style, unreachable_pub, unused, unused_qualifications)]
        #[allow(clippy::all, clippy::nursery, clippy::pedantic)]
    }
}

/// The path to a method of `ty`'s codec, placed so that a missing `Avro` is reported at the user's type.
fn codec(ty: &Ty, method: &str) -> TokenStream {
    let codec = ty.codec();
    let method = format_ident!("{method}");
    let support = support();
    quote_spanned!(codec.span()=> <#codec as #support::Codec>::#method)
}

/// `__avro`, for use among tokens that have the user's span.
fn support() -> Ident {
    format_ident!("__avro")
}

fn number(value: usize) -> Literal {
    Literal::usize_unsuffixed(value)
}

/// Local variables for `count` fields.
fn slots(count: usize) -> Vec<Ident> {
    (0..count).map(|position| format_ident!("field{position}")).collect()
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
