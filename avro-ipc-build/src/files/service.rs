//! A protocol's messages as a service, and the trait that its handlers implement.

use avro_ipc_schema::{self as schema, Protocol};
use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{Path, parse_quote};

use super::lower::{Lowering, Place, naming};
use super::source_ident;
use crate::description::{Body, Message, Origin, Returns, Service};
use crate::names::{self, Scope};
use crate::{docs, emit};

impl Lowering<'_> {
    pub(super) fn service(&mut self, protocol: &Protocol) -> Service {
        let name = names::camel(protocol.name());
        let stem = name.trim_end_matches('_');
        let handlers = self.scope.claim_first(&[name.clone(), format!("{stem}Service")]);
        let [client, server] = ["Client", "Server"].map(|role| {
            self.scope.claim_first(&[format!("{stem}{role}"), format!("{stem}Service{role}")])
        });
        let methods = Scope::reserving(&names::CLIENT_METHODS)
            .claim_all(protocol.messages().iter().map(schema::Message::name), names::snake);
        let messages = protocol.messages().iter().zip(methods);
        Service {
            naming: naming(protocol.full_name(), protocol.doc()),
            origin: Origin::Embedded(source_ident(self.input)),
            visibility: parse_quote!(pub),
            dynamic: names::ident(&format!("Dyn{stem}")),
            handlers,
            client,
            server,
            messages: messages
                .map(|(message, method)| self.message(message, method, stem))
                .collect(),
        }
    }

    /// Drops the services that have no messages, and settles the names of the others' `dyn` forms. Those names choose
    /// last, so that they take none from a type of any input.
    pub(super) fn finish_services(&mut self, services: &mut Vec<Service>) {
        services.retain(|service| !service.messages.is_empty());
        for Service { dynamic, .. } in services {
            *dynamic = self.scope.claim_first(&[dynamic.to_string(), format!("{dynamic}Service")]);
        }
    }

    fn message(&mut self, message: &schema::Message, method: Ident, service: &str) -> Message {
        let name = message.name();
        let mut docs =
            docs::or_else(message.doc(), || format!("The message {}.", docs::code(name)));
        for parameter in message.parameters().fields().filter(|parameter| parameter.doc().is_some())
        {
            docs.extend(docs::markdown(&format!("\n{}:", docs::code(parameter.name()))));
            docs.extend(docs::or_else(parameter.doc(), String::new));
        }
        Message {
            naming: naming(name, None),
            client_method: method.clone(),
            method,
            docs,
            takes_context: true,
            parameters: self.record(message.parameters(), name, None, Scope::reserving(&["cx"])),
            returns: self.returns(message, service),
            idempotent: message.is_idempotent(),
        }
    }

    fn returns(&mut self, message: &schema::Message, service: &str) -> Returns {
        if message.is_one_way() {
            return Returns::Nothing;
        }
        let (runtime, name) = (self.runtime, message.name());
        let place = Place { name: &names::camel(&format!("{name} response")), holder: None };
        let response = self.ty(message.response().root(), place);
        if message.declared_errors().len() == 0 {
            let (error, declared) =
                (quote!(#runtime::SystemError), quote!(::std::convert::Infallible));
            return Returns::Result { response, error, declared };
        }
        let wanted = [format!("{name} error"), format!("{service} {name} error")]
            .map(|words| names::camel(&words));
        let ident = self.scope.claim_first(&wanted);
        self.thrown.extend(message.declared_errors().map(|error| self.catalog.position(error)));
        let mut variants = Scope::default();
        let system = Some(variants.claim("System"));
        let declared = self.branches(message.declared_errors(), place, &mut variants);
        self.define(ident.clone(), naming(name, None), Body::Errors { declared, system });
        Returns::Result { response, error: quote!(#ident), declared: quote!(#ident) }
    }
}

pub(super) fn handlers_trait(service: &Service, runtime: &Path) -> TokenStream {
    let Service { naming, handlers, messages, .. } = service;
    let methods = messages.iter().map(|Message { method, docs, parameters, returns, .. }| {
        let (names, types): (Vec<_>, Vec<_>) =
            parameters.fields.iter().map(|field| (&field.member, &field.ty.rust)).unzip();
        let output = match returns {
            Returns::Result { response, error, .. } => {
                let response = &response.rust;
                quote!(::std::result::Result<#response, #error>)
            }
            Returns::Value(response) => response.rust.clone(),
            Returns::Nothing => quote!(()),
        };
        let future = emit::handler_future(&output);
        quote!(#docs fn #method(&self, cx: &#runtime::Context, #(#names: #types),*) -> #future;)
    });
    let docs = docs::or_else(naming.doc.as_deref(), || {
        format!("The handlers of {}.", docs::code(&naming.name))
    });
    let (allow, bounds) = (emit::allow_lints(), emit::handler_bounds());
    quote! {
        #docs
        #[doc = ""]
        #[doc = " Implement each method as an `async fn`."]
        #allow
        pub trait #handlers: #(#bounds)+* { #(#methods)* }
    }
}
