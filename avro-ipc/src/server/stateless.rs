//! A connection of a transport on which each message carries its own handshake, as over HTTP.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::oneshot;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Dispatcher;
use super::dispatcher::Recipient;
use crate::message::Verdict;
use crate::proto::memory::{Account, Charge, Usage};
use crate::proto::server::{Accepted, Answer, Body, Failure, Job, Session, Work};
use crate::{Error, Peer, Status};

#[cfg(feature = "grpc")]
mod grpc;

/// A connection on which each message carries its own handshake, and gets one answer.
///
/// Dropping it tells the handlers that their caller has gone.
#[derive(Debug)]
pub struct StatelessConnection {
    dispatcher: Dispatcher,
    gone: Option<CancellationToken>,
    has_handshakes: bool,
}

impl StatelessConnection {
    pub(super) fn new(dispatcher: Dispatcher) -> Self {
        Self { dispatcher, gone: Some(CancellationToken::new()), has_handshakes: true }
    }

    /// For a transport that cannot see its connections, and makes one of these for each message.
    /// Dropping it then says nothing about the caller.
    #[must_use]
    pub fn detached(mut self) -> Self {
        self.gone = None;
        self
    }

    /// For a transport whose messages carry no handshake. Its clients are taken to speak the
    /// server's own protocol, so a router of several services refuses their calls.
    #[must_use]
    pub fn without_handshake(mut self) -> Self {
        self.has_handshakes = false;
        self
    }

    /// The account to charge for the messages that are arriving.
    pub fn account(&self) -> &Arc<Account> {
        self.dispatcher.account()
    }

    /// The dispatcher, which outlives the connection for as long as a handler runs.
    pub fn dispatcher(&self) -> &Dispatcher {
        &self.dispatcher
    }

    /// Answers a message from `peer`. Keep the charge until the answer has been sent.
    ///
    /// If this future is dropped, a handler that has started is told, and runs on.
    pub async fn answer(&self, peer: Peer, message: Bytes) -> (Answer, Charge) {
        self.answer_since(Instant::now(), peer, message).await
    }

    /// Like [`answer`](Self::answer), for a message that began to arrive at `began_at`. Its
    /// timeout counts from then.
    pub async fn answer_since(
        &self,
        began_at: Instant,
        peer: Peer,
        message: Bytes,
    ) -> (Answer, Charge) {
        self.answer_with(began_at, peer, message, |_| Ok(())).await
    }

    /// If the message is a call, `prepare` may change it or refuse it before it is queued.
    async fn answer_with(
        &self,
        began_at: Instant,
        peer: Peer,
        message: Bytes,
        prepare: impl FnOnce(&mut Job) -> Result<(), Error>,
    ) -> (Answer, Charge) {
        let handshake = self.dispatcher.acceptor().0.handshake.clone();
        let limits = self.dispatcher.acceptor().limits();
        let peer = self.dispatcher.acceptor().introduce(peer.renewed(self.gone.clone()));
        let mut session = Session::new(handshake, peer, self.account().clone()).stateless();
        if !self.has_handshakes {
            session = session.without_handshake();
        }
        let now = Instant::now();
        let answer = match session.accept(message, now) {
            Accepted::Call(mut job) => match prepare(&mut job)
                .and_then(|()| limits.check_size("the request", job.request().size()))
            {
                Err(error) => job.refuse(&error),
                Ok(()) => {
                    job.backdate(now - began_at);
                    let (envelope, (sender, receiver)) = (job.envelope.clone(), oneshot::channel());
                    self.dispatcher.enqueue([(Recipient::Caller(sender), Work::Call(job))]);
                    let mut unanswered = Unanswered(Some(session));
                    let answered = receiver.await;
                    unanswered.0.take();
                    if let Ok(answered) = answered {
                        return answered;
                    }
                    let verdict = Verdict::of(Status::Unavailable);
                    envelope.seal(Body::Failed(Failure::new(verdict, "the server stopped".into())))
                }
            },
            Accepted::Ping(answer) | Accepted::Answer(answer) | Accepted::Refused(answer) => answer,
        };
        let charge = self.account().charge_for(Usage::Replies, answer.size());
        (answer, charge)
    }
}

impl Drop for StatelessConnection {
    fn drop(&mut self) {
        self.gone.iter().for_each(CancellationToken::cancel);
        self.dispatcher.close();
    }
}

/// Tells a handler that its call was abandoned, unless the session is taken out first.
struct Unanswered(Option<Session>);

impl Drop for Unanswered {
    fn drop(&mut self) {
        self.0.iter().for_each(Session::cancel);
    }
}
