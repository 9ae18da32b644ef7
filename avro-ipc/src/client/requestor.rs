//! The client's side of a protocol, which generated and dynamic clients wrap.

use std::fmt;
use std::sync::Arc;

use avro_ipc_schema::Protocol;

use crate::codec::{DataError, Encoder};
use crate::message::{Pairing, Payload, RequestParts};
use crate::{Call, CallError, Channel, Error, ErrorKind, Metadata, Reply};

/// The client's side of a protocol: it encodes calls and sends them into a [`Channel`].
///
/// Generated clients wrap one, and give it out through `AsRef`. Cloning is cheap.
#[derive(Clone)]
pub struct Requestor {
    local: Arc<Pairing>,
    channel: Channel,
}

impl Requestor {
    /// A requestor that speaks `protocol` over `channel`.
    pub fn new(protocol: Protocol, channel: Channel) -> Self {
        let local = Arc::new(Pairing::with_itself(&protocol, channel.limits()));
        Self { local, channel }
    }

    /// The protocol that this side speaks.
    pub fn protocol(&self) -> &Protocol {
        &self.local.own
    }

    /// The channel that calls go into.
    pub fn channel(&self) -> &Channel {
        &self.channel
    }

    /// Makes a round trip that runs no handler, and returns the server's protocol.
    ///
    /// # Errors
    /// Fails if the server cannot be reached or refuses the handshake.
    pub async fn ping(&self) -> Result<Protocol, Error> {
        Ok(self.channel.ping(self.protocol()).await?.0.pairing.peer.clone())
    }

    /// Pings the server, and returns the metadata of its handshake.
    ///
    /// # Errors
    /// Fails if the server cannot be reached or refuses the handshake.
    pub async fn handshake_metadata(&self) -> Result<Metadata, Error> {
        Ok(self.channel.ping(self.protocol()).await?.0.metadata)
    }

    /// Closes the channel; see [`Channel::close`].
    ///
    /// # Errors
    /// Fails unless the server is known to have taken every one-way call.
    pub async fn close(&self) -> Result<(), Error> {
        self.channel.close().await
    }

    /// Prepares a call of the protocol's message at index `message`.
    ///
    /// `encode` runs at once and writes the parameters in order. `read` decodes the reply,
    /// usually with [`Reply::read`].
    #[inline]
    pub fn call<T, E>(
        &self,
        message: usize,
        encode: impl FnOnce(&mut Encoder) -> Result<(), DataError>,
        read: fn(&Reply) -> Result<T, CallError<E>>,
    ) -> Call<T, E> {
        let Some(known) = self.protocol().messages().get(message) else {
            let text = format!("the protocol has no message at index {message}");
            return Call::failed(Error::new(ErrorKind::Invalid, text));
        };
        match Payload::encode(&self.local, encode) {
            Ok(payload) => {
                let request = RequestParts::new(self.local.clone(), message, payload).into();
                Call::new(self.channel.clone(), request, read)
            }
            Err(error) => {
                let context = format!("cannot write the parameters of {:?}", known.name());
                Call::failed(Error::from_data(context, error))
            }
        }
    }
}

impl fmt::Debug for Requestor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Requestor").field(&self.protocol().full_name()).finish()
    }
}
