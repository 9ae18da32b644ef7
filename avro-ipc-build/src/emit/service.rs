//! A service: its client, its server skeleton, its `dyn` form, and the protocol that they share.

use proc_macro2::TokenStream;
use quote::quote;
use syn::Path;

use super::tokens::{allow_lints, codec, outcomes};
use super::{client, describe, dyn_service, server};
use crate::description::{Message, Origin, Returns, Service};
use crate::docs;

pub(crate) fn service_structs(service: &Service, runtime: &Path) -> TokenStream {
    let Service { naming, visibility, handlers, client, server, .. } = service;
    let (name, allow) = (docs::code(&naming.name), allow_lints());
    let client_docs =
        docs::markdown(&format!("Calls the messages of {name}. Clones share one channel."));
    let server_docs =
        docs::markdown(&format!("Serves {name} with an implementation of [`{handlers}`]."));
    let derive = quote!(#[derive(::std::clone::Clone, ::std::fmt::Debug)]);
    let dynamic = dyn_service::declaration(service, runtime);
    quote! {
        #client_docs #derive #allow
        #visibility struct #client { requestor: #runtime::Requestor }

        #server_docs #derive #allow
        #visibility struct #server { responder: #runtime::Responder }

        #dynamic
    }
}

pub(crate) fn service_impls(service: &Service) -> TokenStream {
    let body = match &service.origin {
        Origin::Embedded(source) => quote!(#source.protocol()),
        Origin::Described => described_protocol(service),
    };
    let (client, server) = (client::impls(service, &body), server::impls(service));
    let dynamic = dyn_service::impls(service);
    quote!(#client #server #dynamic)
}

fn described_protocol(service: &Service) -> TokenStream {
    let (name, details) = (&service.naming.name, describe::details(&service.naming));
    let namespace = name.rsplit_once('.').map(|(namespace, _)| namespace).into_iter();
    let rust_name = service.handlers.to_string();
    let messages = service.messages.iter().map(described_message);
    quote! {
        static PROTOCOL: __avro::LazyLock<__avro::Protocol> = __avro::LazyLock::new(|| {
            let mut types = __avro::Builder::new();
            #(types.set_default_namespace(#namespace);)*
            let builder = &mut types;
            let protocol = __avro::ProtocolDef::new(#name) #details #(.message(#messages))*;
            __avro::finish_protocol(types, protocol, #rust_name)
        });
        <__avro::Protocol as ::std::clone::Clone>::clone(&PROTOCOL)
    }
}

fn described_message(message: &Message) -> TokenStream {
    let (name, details) = (&message.naming.name, describe::details(&message.naming));
    let parameters = describe::fields(&message.parameters);
    let (response, error) = outcomes(message);
    let response = codec(&response, "describe");
    let one_way = matches!(message.returns, Returns::Nothing).then(|| quote!(.one_way()));
    let idempotent = message.idempotent.then(|| quote!(.idempotent()));
    quote! {
        __avro::with_errors::<#error>(
            __avro::MessageDef::new(#name, #parameters, #response(builder)) #details #one_way #idempotent,
            builder,
        )
    }
}
