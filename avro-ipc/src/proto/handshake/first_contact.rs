//! How a server that routes by name answers a handshake, in a way that each library can follow.
//!
//! A client's first handshake has only a hash, so the NONE that asks for its text is sent before
//! its service is known. Libraries differ in what they make of a wrong protocol there:
//!
//! | Library | NONE with another service's protocol | NONE with a text and no hash |
//! |---|---|---|
//! | Java | Takes the correction in CLIENT | Fails |
//! | Python | Fails on CLIENT, since its request had its text | Takes its own protocol for the server's |
//! | avsc | Fails at once, for the messages that are missing | Ignores the text |
//! | avro-ipc | Takes the correction, but a probe stops there | Ignores the text |

use std::sync::Arc;

use super::records::{HandshakeRequest, Match};
use super::service::{Service, Services};
use crate::codec::Encoder;
use crate::message::Pairing;
use crate::proto::server::Head;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Library {
    AvroIpc,
    Java,
    /// Python or avsc, whose requests look alike.
    Other,
}

/// A handshake's response.
pub(super) struct Response {
    pub(super) matched: Match,
    pub(super) bytes: Arc<Encoder>,
    /// Whether the client is left to believe that the server speaks the client's own protocol.
    pub(super) is_in_clients_protocol: bool,
}

impl Response {
    #[inline]
    pub(super) fn of(service: &Service, matched: Match) -> Self {
        Self::new(matched, service.response(matched))
    }

    fn new(matched: Match, bytes: Arc<Encoder>) -> Self {
        Self { matched, bytes, is_in_clients_protocol: false }
    }
}

/// A handshake that cannot get the usual response, with the beginning of the call behind it.
pub(super) struct FirstContact<'a> {
    request: &'a HandshakeRequest<'a>,
    library: Library,
    /// Empty for a ping.
    message: &'a str,
    is_stateless: bool,
}

impl<'a> FirstContact<'a> {
    pub(super) fn new(
        request: &'a HandshakeRequest<'a>,
        head: Option<Head<'a>>,
        is_stateless: bool,
    ) -> Self {
        let message = head.as_ref().and_then(|it| str::from_utf8(it.name).ok()).unwrap_or_default();
        // Only Java sends a map of metadata even when it is empty. A plugin can add our entries to
        // its calls, but not to its pings.
        let library = match (head.is_some_and(|it| it.is_avro_ipc()), request.metadata.is_some()) {
            (true, false) => Library::AvroIpc,
            (true, true) if message.is_empty() => Library::AvroIpc,
            (_, true) => Library::Java,
            (false, false) => Library::Other,
        };
        Self { request, library, message, is_stateless }
    }

    /// Asks for the client's text.
    pub(super) fn ask(&self, services: &Services) -> Response {
        let mut likely = services.served.iter().filter(|it| it.has_message(self.message));
        match (self.library, likely.next(), likely.next()) {
            (Library::Java, first, _) => {
                Response::of(first.unwrap_or(&services.served[0]), Match::None)
            }
            // Any other service lacks the message, so a wrong guess can only end in a system error.
            (Library::Other, Some(only), None) => Response::of(only, Match::None),
            _ => {
                let (unknown, text) = (&services.unknown, services.unknown.offer.protocol.text());
                Response::new(Match::None, unknown.encode(Match::None, Some(text), None))
            }
        }
    }

    /// Answers a client of `service` that has sent its text, and expects another protocol.
    ///
    /// Python gets BOTH, and a reply that it can read under what it expects. Its next handshake has
    /// no text, and is corrected by CLIENT.
    pub(super) fn correct(&self, service: &Service) -> Response {
        let may_be_python =
            self.library == Library::Other && self.is_stateless && !self.message.is_empty();
        let expects_its_own = self.request.server_hash == self.request.client_hash;
        if may_be_python && (expects_its_own || !service.has_message(self.message)) {
            return Response { is_in_clients_protocol: true, ..Response::of(service, Match::Both) };
        }
        Response::of(service, Match::Client)
    }

    /// Lets in a client that has no service, so that its call can fail with a text that it shows.
    /// `None` if the handshake itself is to be refused.
    pub(super) fn let_fail(&self, unknown: &Service, pairing: &Pairing) -> Option<Response> {
        if self.library == Library::AvroIpc {
            return None;
        }
        Some(match (self.library, self.request.client_protocol) {
            // Java reads no reply to a message that the server's protocol lacks.
            (Library::Java, text @ Some(_)) => {
                let its_own = unknown.encode(Match::Client, text, Some(pairing.peer_hash));
                Response::new(Match::Client, its_own)
            }
            _ => Response::of(unknown, Match::Both),
        })
    }
}
