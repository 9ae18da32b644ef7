//! Apache Avro for Ruby.
//!
//! | It differs | So |
//! |---|---|
//! | Every message has a handshake, also on a socket | A server looks for the client's hash at the start of each |
//! | A ping, or a message that it lacks, crashes its server | A client asks for the protocol as a [`STRANGER`], and checks each call against it |
//! | It cannot parse a protocol without a namespace | A client sends an empty one |
//! | Where a message declares errors, their union lacks the leading `string` | Both sides renumber the [`Errors`] |

use std::borrow::Cow;

use avro_ipc_schema::{Message, Protocol};
use bytes::Bytes;

use crate::Peer;
use crate::codec::{DecodeLimits, Decoder, Encoder};

/// A client hash that is never sent with a text. The server answers NONE and its protocol, and reads
/// no further.
pub(crate) const STRANGER: [u8; 16] = *b"avro-ipc-unknown";

/// What a caller is told in place of an error that the server could not write.
const LOST_ERROR: &str =
    "the handler failed, and Ruby cannot send the reason on a message that declares errors";

/// What to add to the error for a failure that is typical of Ruby's server.
pub(crate) const HINT: &str = "as Ruby's does, which needs ?peer=ruby in the URL";

/// The text of `protocol` in a form that Ruby can parse.
pub(crate) fn readable_text(protocol: &Protocol) -> Cow<'_, str> {
    match protocol.namespace() {
        Some(_) => protocol.text().into(),
        None => protocol.text().replacen('{', r#"{"namespace":"","#, 1).into(),
    }
}

/// Whether `text` declares errors, and has the form in which Ruby prints it: no spaces, and errors by
/// their full names. A file that is sent as it was written can have that form too, so this is never
/// the only evidence.
pub(crate) fn has_printed(text: &str, protocol: &Protocol) -> bool {
    let messages = protocol.messages();
    let Some(throwing) = messages.iter().find(|it| it.declared_errors().len() > 0) else {
        return false;
    };
    let (name, namespace) = (protocol.name(), protocol.namespace().unwrap_or_default());
    let names = Vec::from_iter(throwing.declared_errors().map(|it| it.label())).join(r#"",""#);
    text.starts_with(&format!(r#"{{"protocol":"{name}","namespace":"{namespace}","types":["#))
        && text.contains(&format!(r#""errors":["{names}"]"#))
        && !messages.iter().any(Message::is_one_way)
}

/// Whether an HTTP request came from Ruby's standard library, on which its Avro client is built.
pub(crate) fn is_user_agent_of(peer: &Peer) -> bool {
    let agent = peer.http_headers().and_then(|headers| headers.get(http::header::USER_AGENT));
    agent.is_some_and(|agent| agent == "Ruby")
}

/// The errors of a message that declares some, which Ruby numbers from 0.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Errors {
    declared: u32,
}

impl Errors {
    pub(crate) fn of(message: &Message) -> Option<Self> {
        let declared = message.declared_errors().len() as u32;
        (declared > 0).then_some(Self { declared })
    }

    /// A system error has no number. It gets one past the last, on which Ruby's reader raises an
    /// exception, since any other would pass for a declared error with false fields.
    pub(crate) fn branch_for_ruby(self, branch: i64) -> i64 {
        if branch == 0 { self.declared.into() } else { branch - 1 }
    }

    /// Appends `error`, which has the standard numbering, in Ruby's.
    #[cold]
    pub(crate) fn write_for_ruby(self, error: &Bytes, out: &mut Encoder) {
        renumber(error, out, |branch| self.branch_for_ruby(branch));
    }

    /// An error that Ruby has sent, in the standard numbering.
    #[cold]
    pub(crate) fn read_from_ruby(self, error: &Bytes) -> Bytes {
        let mut out = Encoder::default();
        if error.is_empty() {
            out.long(0);
            out.string(LOST_ERROR);
        } else {
            renumber(
                error,
                &mut out,
                |branch| if branch < 0 { branch } else { branch.saturating_add(1) },
            );
        }
        out.into_bytes()
    }
}

/// An error without a readable branch is left as it is, for its reader to refuse.
fn renumber(error: &Bytes, out: &mut Encoder, change: impl FnOnce(i64) -> i64) {
    let mut input = Decoder::new(error, DecodeLimits::default());
    let Ok(branch) = input.long() else { return out.raw_shared(error) };
    out.long(change(branch));
    out.raw_shared(&error.slice(input.position()..));
}
