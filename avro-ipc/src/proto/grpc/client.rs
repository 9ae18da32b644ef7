//! A client's side: a call as a gRPC request, and the response as its reply.

use bytes::Bytes;
use http::header::TE;
use http::{HeaderMap, HeaderValue};
use tokio::time::Instant;

use super::handshake::{self, Handshake};
use super::status::{self, Notes};
use super::{PREFIX_SIZE, announce, frame, health, metadata, path, timeout};
use crate::codec::Encoder;
use crate::message::Payload;
use crate::proto::client::Remote;
use crate::proto::handshake::Attempt;
use crate::proto::time::timed_out;
use crate::{Error, ErrorKind, Limits, Metadata, Outcome, Reply, Request, Status};

/// The error flag and the branch with which a system error begins.
pub(super) const SYSTEM_ERROR: [u8; 2] = [1, 0];

/// Adds a call's headers, with the time that it has left at `now`, and gives its path and its
/// body. A ping is a health check.
///
/// # Errors
/// Fails if the request or its metadata is too large, or if it is out of time.
pub fn write_call(
    attempt: &Attempt<'_>,
    request: &Request,
    now: Instant,
    headers: &mut HeaderMap,
    limits: &Limits,
) -> Result<(String, Encoder), Error> {
    match request.context().deadline().map(|deadline| deadline.saturating_duration_since(now)) {
        Some(left) if left.is_zero() => return Err(timed_out("the call to be sent").unsent()),
        // Nobody waits for a one-way call's handler, so the deadline means nothing to it.
        Some(left) if !request.message().is_one_way() => timeout::write(headers, left),
        _ => {}
    }
    announce(headers);
    headers.insert(TE, HeaderValue::from_static("trailers"));
    metadata::write(headers, request.metadata()).map_err(Error::unsent)?;
    let mut ping = Encoder::with_capacity(64);
    attempt.write_ping(&mut ping);
    let ping = ping.into_vec();
    let handshake = Handshake::of_request(&ping)
        .map_err(|error| Error::from_data("cannot write the handshake", error).unsent())?;
    let body = frame(|out| {
        request.0.payload.write(out);
        out.raw(handshake.attach(headers));
    });
    limits.check_size("the request", body.len() - PREFIX_SIZE).map_err(Error::unsent)?;
    let path = match request.is_ping() {
        true => health::PATH.to_owned(),
        false => path::write(request.protocol(), request.message().name()),
    };
    Ok((path, body))
}

/// Reads the response to [`write_call`]: its headers and trailers together, and its message if it
/// has one. `None` means that the server ran nothing and the call must be written again.
///
/// A server that answers without a handshake is taken to speak our own protocol.
///
/// # Errors
/// Fails if the handshake does, if the response is malformed, or if a ping gets a bad status.
pub fn read_reply(
    attempt: &mut Attempt<'_>,
    request: &Request,
    headers: &HeaderMap,
    mut message: Option<Bytes>,
    limits: &Limits,
) -> Result<Option<Reply>, Error> {
    let mut notes = Notes::read_grpc(headers).ok_or_else(|| {
        Error::new(ErrorKind::Connection, "the response ended without a gRPC status")
    })?;
    let handshake = handshake::detach(headers, message.as_mut())?;
    let mut result = message.unwrap_or_default();
    if request.is_ping() && handshake.is_none() {
        notes = read_health(&notes, headers, &result)?;
    }
    match notes.status {
        // Our server sends the error as a message too, if its text is too long for a header.
        Some(status) if !result.starts_with(&SYSTEM_ERROR) => {
            let mut error = Encoder::new();
            error.raw(&SYSTEM_ERROR);
            error.string(&status::text(headers, status));
            result = error.into_bytes();
        }
        None if request.is_ping() || (result.is_empty() && request.message().is_one_way()) => {
            result = Bytes::from_static(&[0]);
        }
        None if result.is_empty() => {
            return Err(Error::new(ErrorKind::Malformed, "the server sent OK and no response"));
        }
        _ => {}
    }
    // The value is left out of this Avro message and put in afterwards, to save a copy of it.
    let mut head = Encoder::with_capacity(64);
    head.raw(handshake.as_deref().unwrap_or_default());
    notes.write_avro(&mut head, &metadata::read(headers)?);
    head.raw(&result[..result.len().min(SYSTEM_ERROR.len())]);
    let mut reply = match handshake {
        Some(_) => attempt.read_reply(request, &head.into_bytes())?,
        None => Some(assumed(request, limits).read_reply(request, head.into_bytes())?),
    };
    let has_no_value = |reply: &Reply| {
        request.is_ping() || (request.message().is_one_way() && reply.outcome() == Outcome::Success)
    };
    if let Some(reply) = reply.as_mut().filter(|reply| !has_no_value(reply)) {
        reply.0.payload = Payload::Received(result.slice(1..));
    }
    Ok(reply)
}

/// What another library's answer to a health check says. A server that lacks the service has
/// still answered, and so counts as ready.
fn read_health(notes: &Notes, headers: &HeaderMap, message: &[u8]) -> Result<Notes, Error> {
    let mut answer = Notes::default();
    answer.is_not_ready = match notes.verdict() {
        None => !health::read_response(message)?,
        Some(verdict) if verdict.status == Status::Unimplemented => false,
        Some(verdict) => {
            return Err(Error::remote(&status::text(headers, verdict.status), verdict));
        }
    };
    Ok(answer)
}

/// A server of the request's own protocol. Only a request that is passed on pairs it with another.
fn assumed(request: &Request, limits: &Limits) -> Remote {
    let pairing = &request.0.pairing;
    match pairing.own.md5() == pairing.peer.md5() {
        true => Remote::new(pairing.clone(), Metadata::new()),
        false => Remote::without_handshake(&pairing.own, limits),
    }
}
