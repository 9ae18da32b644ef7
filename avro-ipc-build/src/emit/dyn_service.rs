//! The `dyn` form of a service, which stands for a local implementation or a client.
//!
//! The trait's own methods are hidden and numbered, and users call inherent methods of the `dyn` type. If the trait had
//! the messages' names, every direct call of a handler would be ambiguous between the two traits.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::Path;
use syn::spanned::Spanned;

use super::tokens::{allow_lints, number, outcomes};
use super::{client, handler_bounds};
use crate::description::{Message, Origin, Returns, Service};
use crate::docs;

pub(super) fn declaration(service: &Service, runtime: &Path) -> TokenStream {
    let Service { visibility, handlers, client, server, dynamic, messages, .. } = service;
    let docs = docs::markdown(&format!(
        "Any implementation of [`{handlers}`], or a [`{client}`], as in `Arc<dyn {dynamic}>`.\n\n\
         Its methods fail as a client's do. Do not implement it: a mock implements [`{handlers}`]."
    ));
    let (support, allow, bounds) = (quote!(#runtime::private), allow_lints(), handler_bounds());
    let methods = messages.iter().enumerate().map(|(index, message)| {
        let signature = signature(service, message, &hidden(index), &support);
        quote!(#[doc(hidden)] #signature;)
    });
    quote! {
        #docs #allow
        #[allow(deprecated)]
        #visibility trait #dynamic: #(#bounds)+* {
            #(#methods)*
            #[doc(hidden)]
            fn __into_server(self: #support::Arc<Self>) -> #server;
        }
    }
}

pub(super) fn impls(service: &Service) -> TokenStream {
    let Service { handlers, client, server, dynamic, messages, .. } = service;
    let (mut public, mut local, mut remote) = (Vec::new(), Vec::new(), Vec::new());
    for (index, message) in messages.iter().enumerate() {
        let Message { client_method, docs, parameters, .. } = message;
        let (cx, method, support) = (context(message), hidden(index), quote!(__avro));
        let (outer, inner) = (
            signature(service, message, client_method, &support),
            signature(service, message, &method, &support),
        );
        let names = parameters.fields.iter().map(|field| &field.member);
        public.push(quote!(#docs #[inline] pub #outer { self.#method(#cx, #(#names),*) }));
        let run = run_handler(service, index, message);
        local.push(quote!(#inner { #run }));
        let arguments = parameters.fields.iter().map(client::argument);
        remote.push(quote! {
            #[inline]
            #inner { __avro::Box::pin(Self::#client_method(self, #(#arguments),*).within(#cx)) }
        });
    }
    let name = dynamic.to_string();
    quote! {
        impl dyn #dynamic { #(#public)* }

        #[automatically_derived]
        impl<__T: #handlers> #dynamic for __T {
            #(#local)*
            fn __into_server(self: __avro::Arc<Self>) -> #server { #server::from_arc(self) }
        }

        #[automatically_derived]
        impl #dynamic for #client {
            #(#remote)*
            #[inline]
            fn __into_server(self: __avro::Arc<Self>) -> #server {
                #server { responder: __avro::proxy(&self.requestor) }
            }
        }

        #[automatically_derived]
        impl __avro::fmt::Debug for dyn #dynamic {
            fn fmt(&self, f: &mut __avro::fmt::Formatter<'_>) -> __avro::fmt::Result { f.write_str(#name) }
        }
    }
}

fn hidden(index: usize) -> Ident {
    format_ident!("__message_{index}")
}

/// The name of the context. A method of a trait may have a parameter of its own that is called `cx`.
fn context(message: &Message) -> Ident {
    let mut names = message.parameters.fields.iter().map(|field| field.member.to_token_stream());
    format_ident!("{}", if names.any(|name| name.to_string() == "cx") { "__cx" } else { "cx" })
}

/// `support` is the path of the support module, which has no short name outside the implementations' scope.
fn signature(
    service: &Service,
    message: &Message,
    name: &Ident,
    support: &TokenStream,
) -> TokenStream {
    let (cx, response) = (context(message), outcomes(message).0.rust);
    let declared = match (&message.returns, &service.origin) {
        (Returns::Result { declared, .. }, Origin::Embedded(_)) => declared.clone(),
        (Returns::Result { error, .. }, Origin::Described) => {
            quote_spanned!(error.span()=> <#error as #support::Throws>::Declared)
        }
        _ => quote!(#support::Infallible),
    };
    let (names, types): (Vec<_>, Vec<_>) =
        message.parameters.fields.iter().map(|field| (&field.member, &field.ty.rust)).unzip();
    quote! {
        fn #name<'a>(&'a self, #cx: &'a #support::Context, #(#names: #types),*)
            -> #support::DynCall<'a, #response, #declared>
    }
}

fn run_handler(
    Service { handlers, client, .. }: &Service,
    index: usize,
    message: &Message,
) -> TokenStream {
    let (method, index) = (&message.method, number(index));
    let cx = message.takes_context.then(|| context(message)).into_iter();
    let names = message.parameters.fields.iter().map(|field| &field.member);
    let handler = quote!(<__T as #handlers>::#method(self, #(#cx,)* #(#names),*));
    match message.returns {
        Returns::Result { .. } => quote!(__avro::call_handler(#client::protocol, #index, #handler)),
        _ => quote!(__avro::call_infallible_handler(#handler)),
    }
}
