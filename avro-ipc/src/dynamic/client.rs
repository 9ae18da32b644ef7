//! A client that needs no generated code.

use super::{Record, Value};
use crate::quote::quote;
use crate::quote::suggest;
use crate::schema::{Message, Protocol};
use crate::{Call, Channel, Error, ErrorKind, Reply, Requestor, Status};

/// Calls any message by name, with [`Value`]s. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct DynamicClient(Requestor);

impl DynamicClient {
    /// A client that speaks `protocol`. The server may have another version of it.
    pub fn new(protocol: Protocol, channel: Channel) -> Self {
        Self(Requestor::new(protocol, channel))
    }

    /// A client that speaks the server's own protocol, which it learns by handshake.
    ///
    /// # Errors
    /// If the server cannot be reached, or does not tell its protocol.
    pub async fn discover(channel: Channel) -> Result<Self, Error> {
        Ok(Self::new(channel.remote_protocol().await?, channel))
    }

    /// The protocol that this side speaks.
    pub fn protocol(&self) -> &Protocol {
        self.0.protocol()
    }

    /// Closes the channel; see [`Channel::close`].
    ///
    /// # Errors
    /// Fails unless the server is known to have taken every one-way call.
    pub async fn close(&self) -> Result<(), Error> {
        self.0.close().await
    }

    /// Prepares a call. `parameters` is a map or record that is [fitted](Value::fit) to the
    /// message's request, so those with defaults may be left out. A one-way message gives `Null`.
    ///
    /// An unknown message, or parameters that do not fit, fail the call before anything is sent.
    pub fn call(&self, message: &str, parameters: &Value) -> Call<Value, Record> {
        match locate(self.protocol(), message) {
            Ok((index, message)) => {
                self.0.call(index, |out| parameters.write(out, message.request()), Reply::response)
            }
            Err(error) => Call::failed(error),
        }
    }
}

impl From<Requestor> for DynamicClient {
    fn from(requestor: Requestor) -> Self {
        Self(requestor)
    }
}

impl AsRef<Requestor> for DynamicClient {
    fn as_ref(&self) -> &Requestor {
        &self.0
    }
}

/// The message called `name`, for a name that a person typed.
///
/// # Errors
/// If there is none. The error suggests the nearest name.
pub fn find_message<'p>(protocol: &'p Protocol, name: &str) -> Result<&'p Message, Error> {
    locate(protocol, name).map(|(_, message)| message)
}

fn locate<'p>(protocol: &'p Protocol, name: &str) -> Result<(usize, &'p Message), Error> {
    let index = protocol.message_index(name).ok_or_else(|| {
        let hint = suggest(name, protocol.messages().iter().map(Message::name));
        let text = format!("{} has no message {}; {hint}", protocol.full_name(), quote(name));
        Error::new(ErrorKind::Invalid, text).classed(Status::Unimplemented)
    })?;
    Ok((index, &protocol.messages()[index]))
}
