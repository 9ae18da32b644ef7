//! Writing a call: a head of metadata and message name, and then the parameters.

use std::time::Duration;

use super::{TIMEOUT_KEY, timed_out, too_large};
use crate::codec::Encoder;
use crate::pairing::Part;
use crate::request::PING;
use crate::{Error, Limits, Request};

/// The head of a connection's last call without metadata. The next one mostly has the same.
#[derive(Default)]
pub struct LastHead {
    /// The message's index, and the time that the call had left.
    call: Option<(usize, Duration)>,
    encoded: Encoder,
}

impl LastHead {
    /// Copies the head if it is the same again, and otherwise has `write` make it.
    #[inline]
    pub(super) fn repeat_or(
        &mut self,
        request: &Request,
        left: Duration,
        out: &mut Encoder,
        write: impl Fn(&mut Encoder) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if !request.metadata().is_empty() {
            return write(out);
        }
        let call = Some((request.0.index, left));
        if self.call != call {
            self.call = None;
            self.encoded.clear();
            write(&mut self.encoded)?;
            self.call = call;
        }
        out.append(&self.encoded);
        Ok(())
    }
}

pub(super) fn write_head(
    request: &Request,
    left: Duration,
    out: &mut Encoder,
) -> Result<(), Error> {
    if left.is_zero() {
        return Err(timed_out("the call to be sent").unsent());
    }
    let (message, mut digits) = (request.message(), itoa::Buffer::new());
    // Nobody waits for a one-way call's handler, so the deadline means nothing to it.
    let timeout = (!message.is_one_way()).then(|| {
        let millis = left.as_secs() * 1000 + u64::from(left.subsec_millis());
        (TIMEOUT_KEY, digits.format(millis).as_bytes())
    });
    request.metadata().write(out, timeout);
    out.string(if request.0.index == PING { "" } else { message.name() });
    Ok(())
}

/// Ends a message that began at `start`.
#[inline]
pub(super) fn write_parameters(
    request: &Request,
    out: &mut Encoder,
    start: usize,
    limits: &Limits,
) -> Result<(), Error> {
    let written = request.0.payload.write(out, &request.0.pairing, request.0.index, Part::Request);
    written.map_err(Error::unsent)?;
    match out.len() - start {
        size if size > limits.max_message_size => {
            Err(too_large("the request", size, limits.max_message_size).unsent())
        }
        _ => Ok(()),
    }
}
