//! What a server sends back for one message.

use std::sync::Arc;

use crate::codec::Encoder;
use crate::proto::reserved;
use crate::{Error, Limits, Metadata, Outcome, Reply};

/// What is settled about an answer before the handler runs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Envelope {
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
    pub(crate) fn is_silent(&self) -> bool {
        self.silent
    }

    #[inline]
    pub(crate) fn seal(self, body: Body) -> Answer {
        Answer { envelope: self, body }
    }
}

#[derive(Debug)]
pub(crate) enum Body {
    /// For a ping, or behind the handshake response NONE.
    Nothing,
    /// For a ping, after a one-way call was refused with this text.
    RefusalNotice(String),
    Reply(Reply),
    /// A system error.
    Failed(Metadata, String),
}

impl Body {
    pub(crate) fn failed(error: &Error) -> Self {
        Self::Failed(Metadata::new(), error.to_string())
    }

    /// Tells an avro-ipc client that it can take the call to another server.
    pub(crate) fn unrun() -> Self {
        let metadata = Metadata::from_iter([(reserved::UNRUN, b"")]);
        Self::Failed(metadata, "the server is shutting down".to_owned())
    }
}

/// What a server sends back for one message.
#[derive(Debug)]
pub struct Answer {
    pub(super) envelope: Envelope,
    pub(super) body: Body,
}

impl Answer {
    /// Whether nothing at all must be sent, as for a one-way call on an established connection.
    #[inline]
    pub fn is_silent(&self) -> bool {
        self.envelope.silent
    }

    /// Whether the connection need not even see it: it is silent, and reports no failure.
    #[inline]
    pub fn is_uneventful(&self) -> bool {
        self.is_silent() && !matches!(self.body, Body::Failed(..))
    }

    /// The bytes that it holds, near enough.
    #[inline]
    pub fn size(&self) -> usize {
        size_of::<Self>()
            + match &self.body {
                Body::Nothing => 0,
                Body::Reply(reply) => reply.size() + reply.metadata().heap_size(),
                Body::RefusalNotice(text) => text.len(),
                Body::Failed(metadata, text) => metadata.heap_size() + text.len(),
            }
    }

    /// Appends the message. A reply that is too large becomes a system error.
    #[inline]
    pub fn write(&self, out: &mut Encoder, limits: &Limits) {
        if let Some(handshake) = &self.envelope.handshake {
            out.append(handshake);
        }
        match &self.body {
            Body::Nothing => {}
            Body::RefusalNotice(text) => {
                Metadata::new().write(out, Some((reserved::REFUSED, text.as_bytes())));
                out.boolean(false);
            }
            Body::Reply(reply) => {
                let (start, before) = (out.mark(), out.len());
                reply.0.metadata.write(out, None);
                out.boolean(reply.0.outcome != Outcome::Success);
                reply.0.payload.write(out);
                if let Err(error) = limits.check_size("the reply", out.len() - before) {
                    out.truncate(start);
                    write_system_error(
                        out,
                        &Metadata::new(),
                        &error.text_for_peer(reply.message()),
                    );
                }
            }
            Body::Failed(metadata, text) => write_system_error(out, metadata, text),
        }
    }
}

fn write_system_error(out: &mut Encoder, metadata: &Metadata, text: &str) {
    metadata.write(out, None);
    out.boolean(true);
    out.long(0);
    out.string(text);
}
