//! One connection of a server: reading calls, starting them, and writing their answers.

use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};

use avro_ipc::Peer;
use avro_ipc::wire::{Accepted, Answer, Job, Session};
use tokio::io::AsyncWriteExt;
use tokio::task::coop;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::handlers::{Handlers, Ticket};
use super::port::is_hang_up;
use super::replies::Replies;
use super::{GRACE, Shared};
use crate::framing::{Frame, Framing, Inbox};
use crate::socket::{Socket, close_gently, give_way};

/// Reads in one poll, after which other connections get their turn.
const READS_PER_POLL: usize = 4;
/// Calls in half a batch from which a write of their own is worth its cost.
const SPLIT_FROM: usize = 24;

pub(super) struct Connection {
    shared: Arc<Shared>,
    socket: Socket,
    inbox: Inbox,
    session: Session,
    handlers: Handlers,
    replies: Replies,
    /// A call that must let earlier ones start first.
    held: Option<Box<(Job, Ticket)>>,
    input: Input,
    /// Whether the inbox is known to hold no whole message.
    starved: bool,
    /// When the last read returned, which is when its calls count as having arrived.
    read_at: Instant,
    /// Whether other handlers have had a turn to add to the current batch.
    yielded: bool,
    /// Whether the server is stopping, so that new two-way calls are sent elsewhere.
    declining: bool,
    failure: Option<io::Error>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Input {
    /// There may be more to read.
    Flowing,
    /// Everything that has arrived has been started.
    CaughtUp,
    Ended,
}

impl Connection {
    pub(super) fn new(socket: Socket, framing: Framing, peer: Peer, shared: Arc<Shared>) -> Self {
        Self {
            socket,
            inbox: Inbox::new(framing, shared.handshake.limits(), Some(shared.allowance.share())),
            session: Session::new(shared.handshake.clone(), peer),
            handlers: Handlers::new(shared.clone()),
            replies: Replies::new(framing),
            held: None,
            input: Input::Flowing,
            starved: true,
            read_at: Instant::now(),
            yielded: false,
            declining: false,
            failure: None,
            shared,
        }
    }

    /// Serves until the client is done, or the server stops and the connection has drained.
    pub(super) async fn run(&mut self, stop: &CancellationToken) {
        if stop.run_until_cancelled(self.until(|_| false)).await.is_none() {
            Box::pin(self.drain()).await;
        }
    }

    async fn drain(&mut self) {
        // What has arrived is run. A client that never pauses is cut off halfway to the limit.
        let patience = self.shared.handshake.limits().drain_timeout / 2;
        let _ = timeout(patience, self.until(|this| this.input != Input::Flowing)).await;
        if !self.session.is_established() {
            return;
        }
        // Calls still on their way are declined, so that their callers know they did not run.
        self.declining = true;
        self.until(|this| this.replies.is_settled()).await;
        let _ = timeout(GRACE, self.until(|_| false)).await;
        self.until(|this| this.replies.is_settled()).await;
        self.replies.close();
        let _ = timeout(GRACE, self.socket.shutdown()).await;
        // The senders of one-way calls think them delivered, so they are run until none come.
        let mut progress = None;
        while self.input != Input::Ended
            && (progress.replace(self.inbox.progress()) != Some(self.inbox.progress())
                || self.input == Input::Flowing)
        {
            let _ = timeout(GRACE, self.until(|_| false)).await;
        }
    }

    /// Closes the socket and waits for the handlers. `notice` is for a client of another protocol.
    pub(super) async fn close(self, notice: impl FnOnce() -> String) -> io::Result<()> {
        let Self { mut socket, inbox, session, mut handlers, failure, .. } = self;
        let established = session.is_established();
        drop((inbox, session));
        match &failure {
            Some(error) if error.kind() == io::ErrorKind::InvalidData => {
                if !established {
                    let _ = socket.write_all(notice().as_bytes()).await;
                }
                close_gently(&mut socket).await;
            }
            _ => drop(timeout(GRACE, socket.shutdown()).await),
        }
        drop(socket);
        poll_fn(|cx| {
            handlers.collect(cx);
            if handlers.running() == 0 { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
        failure.filter(|error| !is_hang_up(error)).map_or(Ok(()), Err)
    }

    /// Works until `condition` holds, or there is nothing more to read or write. Cancel safe.
    fn until(&mut self, condition: impl Fn(&Self) -> bool) -> impl Future<Output = ()> {
        poll_fn(move |cx| {
            self.work(cx);
            let over = self.input == Input::Ended && self.replies.is_settled();
            if over || condition(self) { Poll::Ready(()) } else { Poll::Pending }
        })
    }

    /// Does all that can be done now, within a bound, and arranges to be woken for the rest.
    fn work(&mut self, cx: &mut Context<'_>) {
        self.collect(cx);
        // Tokio runs a woken task next, which would mean one write per answer. Going to the back
        // of its queue once lets the handlers that are ready add theirs.
        let more_may_come = self.handlers.running() > 0 && !self.handlers.has_queued();
        if self.replies.has_batch() && more_may_come && !std::mem::replace(&mut self.yielded, true)
        {
            return cx.waker().wake_by_ref();
        }
        self.yielded = false;
        self.handlers.begin_turn();
        for _ in 0..READS_PER_POLL {
            self.start_calls(cx);
            self.collect(cx);
            self.send(cx);
            if self.input == Input::Ended {
                return;
            }
            self.input = Input::Flowing;
            // Without room there is still one read, which shows whether the client has left.
            if self.held.is_none() && (self.starved || !self.inbox.is_midway()) {
                if self.read(cx).is_pending() {
                    // Tokio also holds back a read from a task that has used up its turn, and then wakes it.
                    if !coop::has_budget_remaining() {
                        return;
                    }
                    self.input = Input::CaughtUp;
                    if self.replies.is_settled() {
                        self.inbox.watch(cx);
                    }
                    return;
                }
            } else if !self.has_room() {
                // A finished handler or a writable socket wakes us.
                return self.inbox.pause();
            }
            if self.handlers.is_turn_over() {
                break;
            }
        }
        give_way(cx);
    }

    fn collect(&mut self, cx: &mut Context<'_>) {
        for (ticket, answer) in self.handlers.collect(cx) {
            self.answer(ticket.serial, answer);
        }
    }

    #[inline]
    fn has_room(&self) -> bool {
        let limits = self.shared.handshake.limits();
        self.handlers.running().max(self.replies.owed()) < limits.max_in_flight
            && self.handlers.running_bytes() < limits.max_message_size
            && !self.replies.is_full()
            && self.held.as_ref().is_none_or(|held| self.handlers.can_start(&held.0))
    }

    /// Starts the calls that have been read, as far as there is room.
    fn start_calls(&mut self, cx: &mut Context<'_>) {
        if let Some(held) = self.held.take() {
            self.start(held.0, held.1, cx);
        }
        let (mut halfway, mut started) = (Some(self.inbox.unparsed() / 2), 0);
        while !self.starved
            && self.input != Input::Ended
            && self.held.is_none()
            && self.has_room()
            && !self.handlers.is_turn_over()
        {
            match self.inbox.next() {
                Ok(Some(frame)) => self.accept(frame, cx),
                Ok(None) => self.starved = true,
                Err(error) => self.end_input(Some(error)),
            }
            started += 1;
            // Were a large batch answered whole, client and server would take turns to be idle.
            if halfway.take_if(|halfway| self.inbox.unparsed() <= *halfway).is_some()
                && started >= SPLIT_FROM
            {
                self.handlers.stop_timing();
                self.send(cx);
            }
        }
        self.handlers.stop_timing();
    }

    #[inline]
    fn accept(&mut self, Frame { serial, bytes, refusal }: Frame, cx: &mut Context<'_>) {
        let size = bytes.len();
        let accepted = match refusal {
            None => self.session.accept(bytes, self.read_at),
            Some(refusal) => self.session.refuse(bytes, &refusal),
        };
        let answer = match accepted {
            Accepted::Call(job) if self.declining && job.wants_answer() => job.decline(),
            Accepted::Call(job) => {
                let serial = if job.wants_answer() { self.replies.promise(serial) } else { serial };
                return self.start(job, Ticket { serial, size }, cx);
            }
            Accepted::Answer(answer) => answer,
            Accepted::Refused(answer) => {
                self.end_input(None);
                answer
            }
        };
        if !answer.is_silent() {
            let serial = self.replies.promise(serial);
            self.answer(serial, answer);
        }
    }

    #[inline]
    fn start(&mut self, job: Job, ticket: Ticket, cx: &mut Context<'_>) {
        if !self.handlers.can_start(&job) {
            self.held = Some(Box::new((job, ticket)));
        } else if let Some(answer) = self.handlers.start(job, ticket, cx) {
            self.answer(ticket.serial, answer);
        }
    }

    #[inline]
    fn answer(&mut self, serial: u32, answer: Answer) {
        self.replies.push(serial, answer, self.shared.handshake.limits());
    }

    fn send(&mut self, cx: &mut Context<'_>) {
        let Poll::Ready(Err(error)) = self.replies.poll_send(cx, &mut self.socket) else { return };
        self.replies.close();
        self.session.cancel();
        // A client that has left may have sent one-way calls first, and they are still to be read.
        if !is_hang_up(&error) {
            self.end_input(Some(error));
        }
    }

    fn read(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.inbox.poll_read(cx, &mut self.socket).map(|read| match read {
            Ok(1..) => (self.starved, self.read_at) = (false, Instant::now()),
            ended => self.end_input(ended.err()),
        })
    }

    /// The answers that are owed are still written: a client may close only its sending half.
    fn end_input(&mut self, failure: Option<io::Error>) {
        self.input = Input::Ended;
        self.failure = self.failure.take().or(failure);
        self.session.cancel();
    }
}
