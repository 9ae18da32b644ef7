//! The server skeleton: reads a request's parameters, runs its handler and writes the reply.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::record;
use super::tokens::{number, outcomes, slots};
use crate::description::{Message, Returns, Service};

pub(super) fn impls(Service { handlers, client, server, messages, .. }: &Service) -> TokenStream {
    let arms = messages.iter().enumerate().map(|(index, message)| {
        let (index, answer) = (number(index), answer(handlers, message));
        quote!(#index => __avro::Box::pin(async move { #answer }),)
    });
    quote! {
        impl #server {
            /// A server that answers with `service`.
            #[must_use]
            pub fn new(service: impl #handlers) -> Self {
                Self::from_arc(__avro::Arc::new(service))
            }

            /// Like [`new`](Self::new), for a service that you keep a reference to.
            #[must_use]
            pub fn from_arc(service: __avro::Arc<impl #handlers>) -> Self {
                let dispatch = move |mut request: __avro::Request| -> __avro::ReplyFuture {
                    let service = <__avro::Arc<_> as ::std::clone::Clone>::clone(&service);
                    match request.message_index() {
                        #(#arms)*
                        _ => __avro::no_such_message(&request),
                    }
                };
                Self { responder: __avro::Responder::new(Self::protocol(), dispatch) }
            }

            /// The protocol that the server speaks.
            #[must_use]
            pub fn protocol() -> __avro::Protocol {
                #client::protocol()
            }

            /// Wraps the handlers in a tower layer.
            #[must_use]
            pub fn layer(self, layer: impl __avro::RpcLayer) -> __avro::Responder {
                self.responder.layer(layer)
            }
        }

        #[automatically_derived]
        impl __avro::From<#server> for __avro::Responder {
            fn from(server: #server) -> Self { server.responder }
        }
    }
}

fn answer(handlers: &Ident, message: &Message) -> TokenStream {
    let Message { method, parameters, .. } = message;
    let slots = slots(parameters.fields.len());
    let read = record::read(parameters, None, &quote!(__avro::first_step(plan)));
    let context = message.takes_context.then(|| quote!(request.context(),));
    let mut result = quote!(<_ as #handlers>::#method(&*service, #context #(#slots),*).await);
    if !matches!(message.returns, Returns::Result { .. }) {
        result = quote!(__avro::Ok(#result));
    }
    let (response, error) = outcomes(message);
    let response = response.codec();
    quote! {
        let (#(#slots,)*) = request.read(|input, plan| #read).await?;
        let result = #result;
        __avro::respond::<#response, #error>(request, result)
    }
}
