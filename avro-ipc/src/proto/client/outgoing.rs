//! Writing a call: its metadata, the message's name and the parameters.

use tokio::time::Instant;

use crate::codec::Encoder;
use crate::proto::reserved;
use crate::proto::time::timed_out;
use crate::{Error, Limits, Metadata, Request};

/// Writes a call with the time that it has left at `now`, as the end of a message begun at `start`.
#[inline]
pub(crate) fn write_call(
    request: &Request,
    now: Instant,
    out: &mut Encoder,
    start: usize,
    is_stateless: bool,
    limits: &Limits,
) -> Result<(), Error> {
    // Without a timeout or a connection, nothing else would show that the caller reads statuses.
    let has_timeout = || request.context().deadline().is_some() && !request.message().is_one_way();
    let notices = (is_stateless && !has_timeout()).then_some((reserved::NOTICES, &[][..]));
    write_call_with(request, now, out, start, notices, limits)
}

/// Like [`write_call`], with one more `entry` in the metadata.
#[inline]
pub(super) fn write_call_with(
    request: &Request,
    now: Instant,
    out: &mut Encoder,
    start: usize,
    entry: Option<(&[u8], &[u8])>,
    limits: &Limits,
) -> Result<(), Error> {
    let left = request.context().deadline().map(|deadline| deadline.saturating_duration_since(now));
    if left.is_some_and(|left| left.is_zero()) {
        return Err(timed_out("the call to be sent").unsent());
    }
    let (message, mut digits) = (request.message(), itoa::Buffer::new());
    // Nobody waits for a one-way call's handler, so the deadline means nothing to it.
    let timeout = left.filter(|_| !message.is_one_way()).map(|left| {
        let millis = left.as_secs() * 1000 + u64::from(left.subsec_millis());
        (reserved::TIMEOUT, digits.format(millis).as_bytes())
    });
    request.metadata().write(out, &[timeout, entry]);
    out.string(if request.is_ping() { "" } else { message.name() });
    request.0.payload.write(out);
    limits.check_size("the request", out.len() - start).map_err(Error::unsent)
}

/// Writes a ping, which is a call of the message with the empty name.
pub(crate) fn write_ping(out: &mut Encoder, entry: Option<(&[u8], &[u8])>) {
    Metadata::new().write(out, &[entry]);
    out.string("");
}
