//! Small pieces of code that every part of the back end uses.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;

use crate::description::{Message, Returns, Ty, TypeDef};

/// Lints that names and shapes chosen in a protocol must not trip in the user's crate.
pub(crate) fn allow_lints() -> TokenStream {
    quote! {
        #[allow(nonstandard_style, unreachable_pub, unused, unused_qualifications)]
        #[allow(clippy::all, clippy::nursery, clippy::pedantic)]
    }
}

/// The path to a method of `ty`'s codec, placed so that a missing `Avro` is reported at the user's type.
pub(super) fn codec(ty: &Ty, method: &str) -> TokenStream {
    let codec = ty.codec();
    let method = format_ident!("{method}");
    let support = support();
    quote_spanned!(codec.span()=> <#codec as #support::Codec>::#method)
}

/// `__avro`, for use among tokens that have the user's span.
pub(super) fn support() -> Ident {
    format_ident!("__avro")
}

pub(super) fn number(value: usize) -> Literal {
    Literal::usize_unsuffixed(value)
}

/// Local variables for `count` fields.
pub(super) fn slots(count: usize) -> Vec<Ident> {
    (0..count).map(|position| format_ident!("field{position}")).collect()
}

/// The response type of a message, and the type that implements `Throws` for it.
pub(super) fn outcomes(message: &Message) -> (Ty, TokenStream) {
    match &message.returns {
        Returns::Nothing => (Ty::unit(), quote!(__avro::Infallible)),
        Returns::Value(response) => (response.clone(), quote!(__avro::Infallible)),
        Returns::Result { response, error, .. } => (response.clone(), error.clone()),
    }
}

/// The first line of an `impl` of the trait `implemented` for a type.
pub(super) fn header(def: &TypeDef, implemented: &TokenStream) -> TokenStream {
    let (ident, (parameters, arguments, bounds)) = (&def.ident, def.generics.split_for_impl());
    quote! {
        #[automatically_derived]
        impl #parameters #implemented for #ident #arguments #bounds
    }
}

/// The bodies of the methods of `Avro`, and any further items.
pub(super) struct Methods {
    pub(super) describe: TokenStream,
    pub(super) encode: TokenStream,
    pub(super) decode: TokenStream,
    pub(super) resolve: TokenStream,
    pub(super) more: TokenStream,
}
