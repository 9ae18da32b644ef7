//! What a server sends back for one message.

use std::sync::Arc;

use crate::codec::Encoder;
use crate::message::Verdict;
use crate::proto::dialect::Quirk;
use crate::proto::reserved;
use crate::telemetry::Subject;
use crate::{Error, Limits, Metadata, Outcome, Reply, Status};

/// What is settled about an answer before the handler runs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Envelope {
    handshake: Option<Arc<Encoder>>,
    silent: bool,
    /// Whether the caller is known to be an avro-ipc client.
    pub(super) is_avro_ipc: bool,
    /// Whether to tell the caller that the server is not ready.
    pub(super) is_not_ready: bool,
    /// Whether the caller takes its own protocol for the server's, so that the reply must follow it.
    pub(crate) is_in_clients_protocol: bool,
    pub(super) quirk: Quirk,
}

impl Envelope {
    pub(super) fn with_handshake(response: Arc<Encoder>, is_in_clients_protocol: bool) -> Self {
        Self { handshake: Some(response), is_in_clients_protocol, ..Self::default() }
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
    /// For a ping, after a one-way call has failed.
    RefusalNotice(Box<Failure>),
    Reply(Reply),
    Failed(Box<Failure>),
}

/// A system error, as its client is to see it.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) metadata: Metadata,
    pub(crate) verdict: Verdict,
    text: String,
    /// Whether the client is to send no more calls on this connection.
    is_last: bool,
}

impl Failure {
    pub(crate) fn new(verdict: Verdict, text: String) -> Box<Self> {
        Box::new(Self { metadata: Metadata::new(), verdict, text, is_last: false })
    }

    /// As much of `error` as a client may see.
    pub(crate) fn of(error: &Error) -> Box<Self> {
        let (verdict, text) = error.disclose();
        Self::new(verdict, text)
    }
}

impl Body {
    /// For a message that the server turns away by itself, and so may say why.
    pub(crate) fn refused(error: &Error) -> Self {
        Self::Failed(Failure::of(&error.clone().for_peer().unsent()))
    }

    /// For a handshake that is refused. A client tells this from a handshake's response by the
    /// empty metadata at its start, so it has no status.
    pub(crate) fn bare(error: &Error) -> Self {
        Self::Failed(Failure::new(Verdict::NONE, error.to_string()))
    }

    /// Tells an avro-ipc client that it can take the call to another server.
    pub(crate) fn unrun() -> Self {
        let verdict = Verdict::of(Status::Unavailable);
        let mut failure = Failure::new(verdict, "the server is shutting down".to_owned());
        failure.is_last = true;
        Self::Failed(failure)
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

    /// Whether it holds a response or a declared error, which takes a whole run of a handler.
    #[inline]
    pub fn is_result(&self) -> bool {
        matches!(&self.body, Body::Reply(reply) if reply.outcome() != Outcome::SystemError)
    }

    /// The bytes that it holds, near enough.
    #[inline]
    pub fn size(&self) -> usize {
        size_of::<Self>()
            + match &self.body {
                Body::Nothing => 0,
                Body::Reply(reply) => reply.size() + reply.metadata().heap_size(),
                Body::RefusalNotice(failure) | Body::Failed(failure) => {
                    size_of::<Failure>() + failure.metadata.heap_size() + failure.text.len()
                }
            }
    }

    /// Appends the message. A reply that is too large becomes a system error.
    #[inline]
    pub fn write(&self, out: &mut Encoder, limits: &Limits) {
        if let Some(handshake) = &self.envelope.handshake {
            out.append(handshake);
        }
        let not_ready = flag(self.envelope.is_not_ready, reserved::NOT_READY);
        let quirk = self.envelope.quirk;
        let id = quirk.entry();
        let told = |verdict: Verdict| match verdict.is_chosen || self.envelope.is_avro_ipc {
            true => verdict,
            false => Verdict::NONE,
        };
        match &self.body {
            Body::Nothing if not_ready.is_none() && id.is_none() => {}
            Body::Nothing => {
                Metadata::new().write(out, &[not_ready, id]);
                out.boolean(false);
            }
            Body::RefusalNotice(failure) => {
                let notice = Some((reserved::REFUSED, failure.text.as_bytes()));
                write_verdict(
                    out,
                    &Metadata::new(),
                    told(failure.verdict),
                    [not_ready, id, notice],
                );
                out.boolean(false);
            }
            Body::Reply(reply) => {
                let (start, before) = (out.mark(), out.len());
                if reply.0.outcome == Outcome::SystemError {
                    write_verdict(
                        out,
                        &reply.0.metadata,
                        told(reply.0.verdict),
                        [not_ready, id, None],
                    );
                } else {
                    reply.0.metadata.write(out, &[not_ready, id]);
                }
                out.boolean(reply.0.outcome != Outcome::Success);
                match quirk {
                    Quirk::Errors(errors) if reply.0.outcome != Outcome::Success => {
                        errors.write_for_ruby(&reply.0.payload.bytes(), out);
                    }
                    _ => reply.0.payload.write(out),
                }
                if let Err(error) = limits.check_size("the reply", out.len() - before) {
                    out.truncate(start);
                    Subject::call(&reply.0.pairing.own, reply.0.index, None).failed(&error);
                    let failure = Failure::of(&error);
                    write_system_error(out, &failure, told(failure.verdict), not_ready, quirk);
                }
            }
            Body::Failed(failure) => {
                write_system_error(out, failure, told(failure.verdict), not_ready, quirk)
            }
        }
    }
}

/// An entry of metadata that may be left out.
type Entry<'a> = Option<(&'a [u8], &'a [u8])>;

#[inline]
fn flag(is_set: bool, key: &[u8]) -> Entry<'_> {
    is_set.then_some((key, b""))
}

fn write_system_error(
    out: &mut Encoder,
    failure: &Failure,
    verdict: Verdict,
    not_ready: Entry<'_>,
    quirk: Quirk,
) {
    let more = [not_ready, quirk.entry(), flag(failure.is_last, reserved::UNRUN)];
    write_verdict(out, &failure.metadata, verdict, more);
    out.boolean(true);
    out.long(quirk.error_branch(0));
    out.string(&failure.text);
}

/// `Unknown` is left out, so a plain system error has the same bytes as Java's.
#[cold]
fn write_verdict(out: &mut Encoder, metadata: &Metadata, verdict: Verdict, more: [Entry<'_>; 3]) {
    let (mut code, mut millis) = (itoa::Buffer::new(), itoa::Buffer::new());
    let status = (verdict.status != Status::Unknown)
        .then(|| (reserved::STATUS, code.format(verdict.status.code()).as_bytes()));
    let retry_after =
        verdict.retry_after.map(|pause| (reserved::RETRY_AFTER, millis.format(pause).as_bytes()));
    let not_started = flag(verdict.is_refusal, reserved::NOT_STARTED);
    metadata.write(out, &[status, retry_after, not_started, more[0], more[1], more[2]]);
}
