//! The typed client: one method for each message.

use proc_macro2::TokenStream;
use quote::quote;

use super::tokens::{codec, number, outcomes};
use crate::description::{Field, Message, Passing, Returns, Service, Ty};

/// `protocol` is the body of the function that gives the service's protocol.
pub(super) fn impls(service: &Service, protocol: &TokenStream) -> TokenStream {
    let client = &service.client;
    let methods =
        service.messages.iter().enumerate().map(|(index, message)| method(index, message));
    // If the protocol has a message called `close`, it gets the method. `as_ref().close()` still closes.
    let is_free = service.messages.iter().all(|message| message.client_method != "close");
    let close = is_free.then(|| {
        quote! {
            /// Closes the channel, and returns once the server has taken all that was sent.
            ///
            /// # Errors
            /// Fails unless the server is known to have taken every one-way call.
            pub async fn close(&self) -> __avro::Result<(), __avro::Error> {
                self.requestor.close().await
            }
        }
    });
    quote! {
        impl #client {
            /// A client that sends its calls through `channel`.
            #[must_use]
            pub fn new(channel: __avro::Channel) -> Self {
                Self { requestor: __avro::Requestor::new(Self::protocol(), channel) }
            }

            /// The protocol that the client speaks.
            #[must_use]
            pub fn protocol() -> __avro::Protocol { #protocol }

            #(#methods)*

            #close
        }

        #[automatically_derived]
        impl __avro::From<__avro::Requestor> for #client {
            /// # Panics
            /// If the requestor was made with another protocol than the client's.
            #[track_caller]
            fn from(requestor: __avro::Requestor) -> Self {
                Self { requestor: __avro::same_protocol(requestor, &Self::protocol()) }
            }
        }

        #[automatically_derived]
        impl __avro::AsRef<__avro::Requestor> for #client {
            fn as_ref(&self) -> &__avro::Requestor { &self.requestor }
        }
    }
}

fn method(index: usize, message: &Message) -> TokenStream {
    let Message { client_method, docs, parameters, .. } = message;
    let (response, error) = outcomes(message);
    let (index, response_codec, response) = (number(index), response.codec(), &response.rust);
    let declared = match &message.returns {
        Returns::Result { declared, .. } => declared,
        _ => &error,
    };
    let (arguments, writes): (Vec<_>, Vec<_>) = parameters.fields.iter().map(parameter).unzip();
    quote! {
        #docs
        pub fn #client_method(&self, #(#arguments),*) -> __avro::Call<#response, #declared> {
            let __encode = |__out: &mut __avro::Encoder| {
                __out.enter()?;
                #(#writes)*
                __out.leave();
                __avro::Ok(())
            };
            self.requestor.call(#index, __encode, __avro::read_reply::<#response_codec, #error>)
        }
    }
}

/// The parameter in the method's signature, and the statement that writes it.
fn parameter(Field { naming, member, ty, .. }: &Field) -> (TokenStream, TokenStream) {
    let (name, rust) = (&naming.name, &ty.rust);
    let (taken, write) = match &ty.passing {
        Passing::Borrowed => {
            let encode = codec(ty, "encode");
            (
                quote!(impl __avro::Borrow<#rust>),
                quote!(#encode(__avro::Borrow::<#rust>::borrow(&#member), __out)),
            )
        }
        _ => passed(ty, &quote!(#member)),
    };
    (quote!(#member: #taken), quote!(#write.map_err(|error| error.in_field(#name))?;))
}

/// The type in which `value` is passed, and an expression that writes it.
fn passed(ty: &Ty, value: &TokenStream) -> (TokenStream, TokenStream) {
    let (rust, encode) = (&ty.rust, codec(ty, "encode"));
    match &ty.passing {
        Passing::ByValue => (rust.clone(), quote!(#encode(&#value, __out))),
        Passing::Borrowed => (quote!(&#rust), quote!(#encode(#value, __out))),
        Passing::Str => (quote!(&str), quote!(__avro::Result::<()>::Ok(__out.string(#value)))),
        Passing::ByteSlice => {
            (quote!(&[u8]), quote!(__avro::Result::<()>::Ok(__out.bytes(#value))))
        }
        Passing::Slice(item) => {
            let (rust, encode) = (&item.rust, codec(item, "encode"));
            (quote!(&[#rust]), quote!(__out.array(#value, #encode)))
        }
        Passing::Optional { inner, null_last } => {
            let null = if *null_last { codec(inner, "BRANCH_COUNT") } else { quote!(0) };
            let first = number((!null_last).into());
            let (taken, mut write) = passed(inner, value);
            write = match inner.passing {
                // The type may be a union, whose branches then follow the null.
                Passing::Borrowed if inner.marker.is_none() => {
                    quote!(__avro::Avro::encode_branch(#value, __out, #first))
                }
                _ => quote!({ __out.count(#first); #write }),
            };
            let write = quote! {
                match #value {
                    __avro::None => <() as __avro::Codec>::encode_at(#null, &(), __out),
                    __avro::Some(#value) => #write,
                }
            };
            (quote!(__avro::Option<#taken>), write)
        }
    }
}

/// An expression that passes an owned parameter to the client's method.
pub(super) fn argument(Field { member, ty, .. }: &Field) -> TokenStream {
    match ty.passing {
        Passing::ByValue => quote!(#member),
        _ => lent(ty, &quote!(&#member)),
    }
}

/// Turns a `reference` to an owned value into the type that [`passed`] gives.
fn lent(ty: &Ty, reference: &TokenStream) -> TokenStream {
    match &ty.passing {
        Passing::ByValue => quote!(::std::clone::Clone::clone(#reference)),
        Passing::Borrowed => reference.clone(),
        Passing::Str => quote!(__avro::String::as_str(#reference)),
        Passing::ByteSlice | Passing::Slice(_) => quote!(__avro::Vec::as_slice(#reference)),
        Passing::Optional { inner, .. } => {
            let inner = lent(inner, &quote!(value));
            quote!(__avro::Option::as_ref(#reference).map(|value| #inner))
        }
    }
}
