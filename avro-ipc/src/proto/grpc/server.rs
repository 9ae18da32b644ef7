//! A server's side: a gRPC request as a call, and its answer as the response.

use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;

use super::client::SYSTEM_ERROR;
use super::handshake::{self, Handshake};
use super::status::{MAX_TEXT, Notes};
use super::{announce, frame, health, metadata, path, timeout};
use crate::codec::{Decoder, Encoder};
use crate::message::{Payload, Verdict};
use crate::proto::handshake::Offer;
use crate::proto::reserved;
use crate::proto::server::{Answer, Job};
use crate::quote::quote;
use crate::{Error, ErrorKind, Health, Limits, Metadata, Status};

/// What a request asks for, as far as its head shows.
#[derive(Debug)]
pub struct Route {
    /// Empty for a health check, which from our own client is a ping.
    message: String,
    client: Client,
}

#[derive(Debug)]
enum Client {
    /// It sends a handshake. On a router, that must choose the same service as the path.
    AvroIpc {
        service: Option<usize>,
    },
    /// It is taken to speak the server's protocol that has this hash.
    Other {
        hash: [u8; 16],
    },
    HealthProbe,
}

impl Route {
    /// Finds the service among `offers`. Only a client that resolves may call it by another name.
    pub(crate) fn find<'a>(
        path: &str,
        headers: &HeaderMap,
        offers: impl Iterator<Item = &'a Offer> + Clone,
        checks_names: bool,
    ) -> Result<Self, Error> {
        let has_handshake = handshake::is_attached(headers);
        if path == health::PATH {
            let client =
                if has_handshake { Client::AvroIpc { service: None } } else { Client::HealthProbe };
            return Ok(Self { message: String::new(), client });
        }
        let (name, message) = path::read(path).ok_or_else(|| {
            unimplemented(format!("the path {} is not /<protocol>/<message>", quote(path)))
        })?;
        let client = match (find_service(&name, offers.clone()), has_handshake) {
            (_, true) if !checks_names => Client::AvroIpc { service: None },
            (Some((service, _)), true) => Client::AvroIpc { service: Some(service) },
            (Some((_, offer)), false) => Client::Other { hash: offer.protocol.md5() },
            (None, _) => return Err(not_served(&name, offers)),
        };
        Ok(Self { message: message.into_owned(), client })
    }

    /// The response, if the request is another library's health check.
    pub(crate) fn check_health<'a>(
        &self,
        message: &[u8],
        offers: impl Iterator<Item = &'a Offer> + Clone,
        state: &Health,
    ) -> Result<Option<Response>, Error> {
        if !matches!(self.client, Client::HealthProbe) {
            return Ok(None);
        }
        let name = health::read_request(message)?;
        if !name.is_empty() && find_service(name, offers.clone()).is_none() {
            return Err(not_served(name, offers).classed(Status::NotFound));
        }
        let body = frame(|out| out.raw(&health::response(state.is_ready())));
        Ok(Some(Response::new(HeaderMap::new(), Some(body), &Notes::default(), "")))
    }

    /// The Avro message for the request, up to its parameters. Those are left in `message`.
    pub(crate) fn head(&self, headers: &HeaderMap, message: &mut Bytes) -> Result<Bytes, Error> {
        let mut head = Encoder::with_capacity(256);
        if let Client::Other { hash } = self.client {
            handshake::write_assumed(&mut head, hash);
        } else {
            let bytes = handshake::detach(headers, Some(message))?.unwrap_or_default();
            let handshake = Handshake::of_request(&bytes)
                .map_err(|error| Error::from_data("cannot read the client's handshake", error))?;
            // Bytes behind the handshake are dropped, or they could name another message than the path.
            head.raw(handshake.bytes);
        }
        let mut digits = itoa::Buffer::new();
        let timeout =
            timeout::read(headers)?.map(|it| (reserved::TIMEOUT, digits.format(it).as_bytes()));
        // Every gRPC client understands statuses.
        metadata::read(headers)?.write(&mut head, &[timeout, Some((reserved::NOTICES, &[]))]);
        head.string(&self.message);
        Ok(head.into_bytes())
    }

    /// Gives the call that was read from the [`head`](Self::head) its parameters.
    pub(crate) fn complete(&self, job: &mut Job, parameters: Bytes) -> Result<(), Error> {
        let call = job.request.parts_mut();
        call.payload = Payload::Received(parameters);
        // A one-way call runs however late it is.
        call.context.deadline.take_if(|_| call.context.is_one_way);
        match (&self.client, &mut call.context.peer) {
            // A proxy may have let the request in by its path.
            (Client::AvroIpc { service: Some(service) }, _)
                if *service != call.pairing.place.service =>
            {
                let chosen = quote(call.pairing.own.full_name());
                let text =
                    format!("the handshake is for {chosen}, and the path for another service");
                return Err(Error::new(ErrorKind::Invalid, text));
            }
            // Its protocol was only assumed. The copy shares the cancellation, which is made first.
            (Client::Other { .. }, Some(peer)) => {
                peer.gone();
                Arc::make_mut(peer).pairing = None;
            }
            _ => {}
        }
        Ok(())
    }

    /// The response that carries `answer`.
    pub(crate) fn respond(&self, answer: &Answer, is_one_way: bool, limits: &Limits) -> Response {
        let (mut message, mut chunks) = (Encoder::with_capacity(512), Vec::new());
        answer.write(&mut message, limits);
        message.into_chunks(|chunk| chunks.push(chunk));
        self.translate(chunks, is_one_way, limits).unwrap_or_else(|error| {
            tracing::warn!(target: "avro_ipc", %error, "cannot send a reply over gRPC");
            Response::failure(&error)
        })
    }

    /// Only a value is ever cut into chunks, so the first one has all that comes before it.
    fn translate(
        &self,
        mut chunks: Vec<Bytes>,
        is_one_way: bool,
        limits: &Limits,
    ) -> Result<Response, Error> {
        let first = chunks.first().cloned().unwrap_or_default();
        let (handshake, mut headers) = (Handshake::of_response(&first)?, HeaderMap::new());
        let is_avro_ipc = matches!(self.client, Client::AvroIpc { .. });
        let appendix = if is_avro_ipc { handshake.attach(&mut headers) } else { &[] };
        if !handshake.is_accepted {
            let verdict = Verdict { is_refusal: true, ..Verdict::of(Status::FailedPrecondition) };
            let (body, text) = (frame(|out| out.raw(appendix)), "the handshake is not complete");
            return Ok(Response::new(headers, Some(body), &Notes::failure(verdict), text));
        }
        let mut input = Decoder::from_slice(&first[handshake.bytes.len()..], limits.decode());
        // Most answers to a ping end with the handshake.
        let (metadata, notes) = match input.remaining() {
            0 => (Metadata::new(), Notes::default()),
            _ => Notes::read_avro(&mut input)?,
        };
        metadata::write(&mut headers, &metadata)?;
        chunks[0] = first.slice(first.len() - input.remaining()..);
        let mut text = String::new();
        if notes.status.is_some() {
            let error = chunks.concat();
            let error = error.strip_prefix(&SYSTEM_ERROR).unwrap_or_default();
            text = Decoder::from_slice(error, limits.decode()).str().unwrap_or_default().to_owned();
            // Proxies retry only a response that is nothing but headers.
            if appendix.is_empty() && (text.len() <= MAX_TEXT || !is_avro_ipc) {
                return Ok(Response::new(headers, None, &notes, &text));
            }
        } else if self.message.is_empty() {
            chunks = vec![Bytes::copy_from_slice(&health::response(!notes.is_not_ready))];
        } else if is_one_way && chunks[0].first() == Some(&0) {
            chunks.clear();
        }
        // Java waits for ever if OK comes without a message, so even a one-way call gets an empty one.
        let body = frame(|out| {
            chunks.iter().for_each(|chunk| out.raw_shared(chunk));
            out.raw(appendix);
        });
        Ok(Response::new(headers, Some(body), &notes, &text))
    }
}

fn find_service<'a>(
    name: &str,
    offers: impl Iterator<Item = &'a Offer>,
) -> Option<(usize, &'a Offer)> {
    offers.enumerate().find(|(_, offer)| offer.names().any(|own| path::names(name, own)))
}

fn not_served<'a>(name: &str, offers: impl Iterator<Item = &'a Offer>) -> Error {
    let served = Vec::from_iter(offers.map(|offer| offer.protocol.full_name())).join(", ");
    let (start, name) = (reserved::NOT_SERVED, quote(name));
    unimplemented(format!("{start}the protocol {name}; this server has {served}"))
}

fn unimplemented(text: String) -> Error {
    Error::new(ErrorKind::Incompatible, text).classed(Status::Unimplemented)
}

/// A gRPC response. Its HTTP status is always 200.
#[derive(Debug)]
pub struct Response {
    /// The headers. They hold the status if there is no body.
    pub headers: HeaderMap,
    /// One message behind its prefix, and the trailers.
    pub body: Option<(Encoder, HeaderMap)>,
}

impl Response {
    fn new(mut headers: HeaderMap, message: Option<Encoder>, notes: &Notes, text: &str) -> Self {
        announce(&mut headers);
        let mut body = message.map(|message| (message, HeaderMap::new()));
        notes.write_grpc(body.as_mut().map_or(&mut headers, |(_, trailers)| trailers), text);
        Self { headers, body }
    }

    /// Turns away a request that has not run, with the status and the text of `error`.
    pub fn refusal(error: &Error) -> Self {
        Self::failure(&error.clone().unsent())
    }

    fn failure(error: &Error) -> Self {
        let (verdict, text) = error.clone().for_peer().disclose();
        Self::new(HeaderMap::new(), None, &Notes::failure(verdict), &text)
    }

    /// The bytes that it holds, near enough.
    pub fn size(&self) -> usize {
        let headers = self.headers.iter().map(|(name, value)| name.as_str().len() + value.len());
        headers.sum::<usize>() + self.body.as_ref().map_or(0, |(message, _)| message.len())
    }
}
