//! What a server sends back for one message.

use std::sync::Arc;

use avro_ipc_schema::Message;

use super::{UNRUN_KEY, too_large};
use crate::codec::Encoder;
use crate::pairing::Part;
use crate::{Error, Limits, Metadata, Outcome, Reply};

/// All that a client learns of an error whose text was not chosen for it.
const PRIVATE_ERROR: &str = "internal server error";

/// Logs a call's failure, and returns the text that its client may see.
#[cold]
pub(crate) fn text_for_peer(error: &Error, message: &Message) -> String {
    let method = message.name();
    if !error.is_for_peer() {
        tracing::error!(target: "avro_ipc", { rpc.method = method, %error }, "a call failed");
        return PRIVATE_ERROR.to_owned();
    }
    tracing::warn!(target: "avro_ipc", { rpc.method = method, %error }, "refused a call");
    error.text_as_given()
}

/// What is settled about an answer before the handler runs.
#[derive(Clone, Default)]
pub(super) struct Envelope {
    handshake: Option<Arc<Encoder>>,
    silent: bool,
}

impl Envelope {
    pub(super) fn with_handshake(response: Arc<Encoder>) -> Self {
        Self { handshake: Some(response), silent: false }
    }

    /// A one-way call is answered only if it carries a handshake.
    #[inline]
    pub(super) fn set_one_way(&mut self, one_way: bool) {
        self.silent = one_way && self.handshake.is_none();
    }

    #[inline]
    pub(super) fn is_silent(&self) -> bool {
        self.silent
    }

    #[inline]
    pub(super) fn seal(self, body: Body) -> Answer {
        Answer { envelope: self, body }
    }
}

pub(super) enum Body {
    /// For a ping, or behind NONE.
    Nothing,
    Reply(Reply),
    /// A system error with this text.
    Failed(String),
    /// The server is stopping and did not run the call.
    Unrun,
}

/// What a server sends back for one message.
pub struct Answer {
    pub(super) envelope: Envelope,
    body: Body,
}

impl Answer {
    /// Whether nothing at all must be sent, as for a one-way call on an established connection.
    #[inline]
    pub fn is_silent(&self) -> bool {
        self.envelope.silent
    }

    /// Appends the message. A reply that cannot be sent becomes a system error.
    #[inline]
    pub fn write(&self, out: &mut Encoder, limits: &Limits) {
        if let Some(handshake) = &self.envelope.handshake {
            out.append(handshake);
        }
        match &self.body {
            Body::Nothing => {}
            Body::Reply(reply) => {
                let start = out.mark();
                if let Err(error) = write_reply(reply, out, limits) {
                    out.truncate(start);
                    write_system_error(out, None, &text_for_peer(&error, reply.message()));
                }
            }
            Body::Failed(text) => write_system_error(out, None, text),
            Body::Unrun => {
                write_system_error(out, Some((UNRUN_KEY, b"")), "the server is shutting down");
            }
        }
    }
}

#[inline]
fn write_reply(reply: &Reply, out: &mut Encoder, limits: &Limits) -> Result<(), Error> {
    let start = out.len();
    let failed = reply.0.outcome != Outcome::Success;
    reply.0.metadata.write(out, None);
    out.boolean(failed);
    let part = if failed { Part::Errors } else { Part::Response };
    reply.0.payload.write(out, &reply.0.pairing, reply.0.index, part)?;
    match out.len() - start {
        size if size > limits.max_message_size => {
            Err(too_large("the reply", size, limits.max_message_size))
        }
        _ => Ok(()),
    }
}

fn write_system_error(out: &mut Encoder, entry: Option<(&str, &[u8])>, text: &str) {
    Metadata::new().write(out, entry);
    out.boolean(true);
    out.long(0);
    out.string(text);
}
