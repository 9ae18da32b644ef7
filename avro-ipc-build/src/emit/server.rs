//! The server skeleton: reads a request's parameters, runs its handler and writes the reply.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::record;
use super::tokens::{number, outcomes, slots};
use crate::description::{Message, Returns, Service};

pub(super) fn impls(service: &Service) -> TokenStream {
    let Service { handlers, client, server, messages, .. } = service;
    let from_service = from_service(service);
    let arms = messages.iter().enumerate().map(|(index, message)| {
        let (index, answer) = (number(index), answer(handlers, message));
        quote!(#index => __avro::Box::pin(async move { #answer }),)
    });
    quote! {
        impl #server {
            /// A server that answers with `service`: an implementation of the service's trait, one in an `Arc`
            /// or a `Box`, or the service's `dyn` form in either.
            #[must_use]
            pub fn new<__S, __Form>(service: __S) -> Self
            where
                Self: __avro::FromService<__S, __Form>,
            {
                __avro::FromService::from_service(service)
            }

            /// Like [`new`](Self::new), for a service in an `Arc`.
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

        #from_service
    }
}

fn from_service(Service { handlers, server, dynamic, .. }: &Service) -> TokenStream {
    let generic = quote!(<__T: #handlers>);
    let local = quote!(Self::from_arc(__avro::Into::<__avro::Arc<__T>>::into(service)));
    let erased =
        quote!(#dynamic::__into_server(__avro::Into::<__avro::Arc<dyn #dynamic>>::into(service)));
    let forms = [
        (Some(&generic), quote!(__T), quote!(Owned), &local),
        (Some(&generic), quote!(__avro::Arc<__T>), quote!(Pointer), &local),
        (Some(&generic), quote!(__avro::Box<__T>), quote!(Pointer), &local),
        (None, quote!(__avro::Arc<dyn #dynamic>), quote!(Erased), &erased),
        (None, quote!(__avro::Box<dyn #dynamic>), quote!(Erased), &erased),
    ];
    let impls = forms.map(|(generic, service, form, body)| {
        quote! {
            impl #generic __avro::FromService<#service, __avro::#form> for #server {
                #[inline]
                fn from_service(service: #service) -> Self { #body }
            }
        }
    });
    quote!(#(#impls)*)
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
