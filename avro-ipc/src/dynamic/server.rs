//! A server that needs no generated code.

use std::sync::Arc;

use super::{Record, Value};
use crate::schema::{Message, Protocol};
use crate::{CallError, Context, Request, Responder, SystemError};

/// Answers every message of a protocol with one async closure. Serve it as you would a generated
/// server.
#[derive(Clone, Debug)]
pub struct DynamicServer(Responder);

impl DynamicServer {
    /// A server that hands each call to `handler`.
    ///
    /// What the handler returns is [fitted](Value::fit) to the message's response; for a one-way
    /// message that is `Null`. A value that does not fit fails the call with a system error.
    pub fn new<H, F>(protocol: Protocol, handler: H) -> Self
    where
        H: Fn(Invocation) -> F + Send + Sync + 'static,
        F: Future<Output = Result<Value, HandlerError>> + Send + 'static,
    {
        let handler = Arc::new(handler);
        Self(Responder::new(protocol, move |mut request| {
            let handler = handler.clone();
            Box::pin(async move {
                let parameters = request.parameters().await?;
                match handler(Invocation { request: request.clone(), parameters }).await {
                    Ok(response) => request.respond(&response),
                    Err(HandlerError::Declared(error)) => request.raise(&error),
                    Err(HandlerError::System(error)) => request.fail(error),
                }
            })
        }))
    }

    /// Wraps the handler in a tower layer.
    pub fn layer(self, layer: impl crate::layer::RpcLayer) -> Responder {
        self.0.layer(layer)
    }
}

impl From<DynamicServer> for Responder {
    fn from(server: DynamicServer) -> Self {
        server.0
    }
}

/// One call, as the handler of a [`DynamicServer`] gets it.
#[derive(Debug)]
pub struct Invocation {
    request: Request,
    parameters: Value,
}

impl Invocation {
    /// The message that was called, as the server's protocol has it.
    pub fn message(&self) -> &Message {
        self.request.message()
    }

    /// The parameters, as a record that has been resolved to the server's protocol.
    pub fn parameters(&self) -> &Value {
        &self.parameters
    }

    /// Takes the parameters.
    pub fn into_parameters(self) -> Value {
        self.parameters
    }

    /// The call's metadata, deadline, peer and extensions.
    pub fn context(&self) -> &Context {
        self.request.context()
    }
}

/// How the handler of a [`DynamicServer`] fails. `?` turns any error into a system error, which is
/// logged and reaches the client as a fixed text.
#[derive(Debug)]
#[non_exhaustive]
pub enum HandlerError {
    /// An error that the message declares, as a value of its union of errors.
    Declared(Value),
    /// Any other failure.
    System(SystemError),
}

impl HandlerError {
    /// The declared error with this full or short name.
    pub fn declared(name: &str, fields: Value) -> Self {
        Self::Declared(Value::object([(name, fields)]))
    }

    /// Passes on the error of a [`DynamicClient`](super::DynamicClient)'s call. A declared one stays
    /// declared if this message declares it too. Anything else becomes a system error, as with `?`.
    pub fn rethrow(error: CallError<Record>) -> Self {
        match error {
            // The full name keeps it from fitting an error of another namespace.
            CallError::Declared(error) => Self::declared(error.name(), error.clone().into()),
            CallError::Failed(error) => error.into(),
        }
    }
}

impl<E: Into<SystemError>> From<E> for HandlerError {
    fn from(error: E) -> Self {
        Self::System(error.into())
    }
}
