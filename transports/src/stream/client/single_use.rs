//! Calls to a server that takes one message on each connection, with a handshake before it.

use std::io;

use avro_ipc::codec::Encoder;
use avro_ipc::proto::framing::{Deframer, Framing};
use avro_ipc::proto::time::{instant_after, timed_out};
use avro_ipc::schema::Protocol;
use avro_ipc::{Error, Reply, Request};
use tokio::time::Instant;

use super::{StreamTransceiver, closed, round_trip};
use crate::lock;
use crate::net::dialer::kind_of;

impl StreamTransceiver {
    /// Shows that the server answers. A socket that was opened and left unused would hold up a server
    /// of one thread, and make it throw when it was closed.
    pub(super) async fn ping_alone(&self) -> Result<(), Error> {
        let any = Protocol::parse(r#"{"protocol":"Ping"}"#).expect("the ping protocol is valid");
        let limits = &self.dialer.limits;
        let patience = limits.connect_timeout.saturating_add(limits.handshake_timeout);
        self.call_alone(Request::ping(&any, instant_after(Instant::now(), patience)))
            .await
            .map(drop)
    }

    /// Makes a call on sockets of its own. A one-way call returns once it has been answered.
    pub(super) async fn call_alone(&self, request: Request) -> Result<Reply, Error> {
        let _call = self.waiting.enter(&request);
        if lock(&self.state).is_closed {
            return Err(closed());
        }
        let mut is_sent = false;
        let result = request.context().until_deadline(self.exchange(&request, &mut is_sent)).await;
        result.unwrap_or_else(|| match is_sent {
            true => Err(timed_out("a reply")),
            false => Err(timed_out(&format!("a connection to {}", self.dialer.address())).unsent()),
        })
    }

    async fn exchange(&self, request: &Request, is_sent: &mut bool) -> Result<Reply, Error> {
        let _permit = self.single_use_sockets.acquire().await;
        let mut attempt = self.handshake.attempt(request.protocol());
        loop {
            // This fails before a socket is opened for nothing. The message is written anew
            // afterwards, with the time that is then left.
            let write = || {
                let mut message = Encoder::default();
                let call = |out: &mut _| attempt.write_call(request, Instant::now(), out);
                Framing::Plain.try_frame(&mut message, 0, call).map(|()| message)
            };
            write()?;
            let mut socket = self.dialer.dial().await?.socket;
            let message = write()?.into();
            let mut deframer =
                Deframer::new(Framing::Plain, &self.dialer.limits, self.budget.account())
                    .checking_protocol();
            *is_sent = !attempt.only_asks(request);
            let answer = round_trip(
                &mut socket,
                &mut deframer,
                &mut Vec::new(),
                message,
                Deframer::read_size,
            )
            .await
            .map_err(|cause| self.lost(cause, *is_sent))?;
            self.dialer.backoff.succeed();
            let answer = answer.refusal.map_or(Ok(answer.bytes), Err)?;
            if let Some(reply) = attempt.read_reply(request, &answer)? {
                return Ok(reply);
            }
            *is_sent = false;
        }
    }

    fn lost(&self, cause: io::Error, is_sent: bool) -> Error {
        if !is_sent {
            return self.dialer.unreachable(super::explain(cause, ""));
        }
        let context = format!("the connection to {} was lost", self.dialer.address());
        Error::caused_by(kind_of(&cause), context, cause)
    }
}
