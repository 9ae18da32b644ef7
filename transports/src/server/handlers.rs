//! Running one connection's handlers: in place if they are quick, and as tasks if not.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use avro_ipc::wire::{Answer, Job, Running};
use tokio::time::Instant;

use super::Shared;
use crate::lock;

/// Quick calls of one message are timed together, so most cost no reading of the clock.
const CALLS_PER_TIMING: u32 = 8;
/// How long one connection's handlers may keep the worker before others get their turn.
const TURN: Duration = Duration::from_millis(1);

/// What the connection needs to know of a call when its answer comes.
#[derive(Clone, Copy)]
pub(super) struct Ticket {
    pub(super) serial: u32,
    pub(super) size: usize,
}

pub(super) struct Handlers {
    shared: Arc<Shared>,
    mailbox: Arc<Mutex<Mailbox>>,
    running: usize,
    running_bytes: usize,
    /// Whether slow calls may be waiting for a worker. No other call may start before them.
    has_queued: bool,
    timing: Option<Timing>,
    /// The time that handlers have taken in place during the current poll.
    spent: Duration,
}

#[derive(Default)]
struct Mailbox {
    /// Each task takes the oldest, so calls start in order however the tasks are scheduled.
    queued: VecDeque<(Ticket, Job)>,
    finished: Vec<(Ticket, Answer)>,
    connection: Option<Waker>,
}

struct Timing {
    message: usize,
    calls: u32,
    since: Instant,
}

impl Handlers {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            mailbox: Arc::default(),
            running: 0,
            running_bytes: 0,
            has_queued: false,
            timing: None,
            spent: Duration::ZERO,
        }
    }

    /// The calls that are queued or suspended.
    #[inline]
    pub(super) fn running(&self) -> usize {
        self.running
    }

    /// The size of those calls' requests.
    #[inline]
    pub(super) fn running_bytes(&self) -> usize {
        self.running_bytes
    }

    /// Whether calls have gone to other workers and not all of them have been taken up.
    #[inline]
    pub(super) fn has_queued(&self) -> bool {
        self.has_queued
    }

    pub(super) fn begin_turn(&mut self) {
        self.spent = Duration::ZERO;
    }

    #[inline]
    pub(super) fn is_turn_over(&self) -> bool {
        self.spent >= TURN
    }

    /// Whether `job` can start now without overtaking an earlier call.
    #[inline]
    pub(super) fn can_start(&self, job: &Job) -> bool {
        !self.has_queued || self.is_for_a_worker(job)
    }

    /// A one-way call stays in place however slow it is: its sender has no other way to order it.
    #[inline]
    fn is_for_a_worker(&self, job: &Job) -> bool {
        job.wants_answer() && self.shared.pace.is_slow(job.message_index())
    }

    /// Starts a call, and gives its answer if the handler finishes without suspending.
    #[inline]
    pub(super) fn start(
        &mut self,
        job: Job,
        ticket: Ticket,
        cx: &mut Context<'_>,
    ) -> Option<Answer> {
        if self.is_for_a_worker(&job) || self.has_queued {
            self.queue(job, ticket);
        } else {
            self.time(job.message_index());
            let mut running = job.start(&self.shared.handshake);
            if let Poll::Ready(answer) = Pin::new(&mut running).poll(cx) {
                return Some(answer);
            }
            tokio::spawn(finish(running, ticket, self.mailbox.clone()));
        }
        self.running += 1;
        self.running_bytes += ticket.size;
        None
    }

    fn queue(&mut self, job: Job, ticket: Ticket) {
        self.stop_timing();
        self.has_queued = true;
        lock(&self.mailbox).queued.push_back((ticket, job));
        tokio::spawn(run_oldest(self.shared.clone(), self.mailbox.clone()));
    }

    #[inline]
    fn time(&mut self, message: usize) {
        match &mut self.timing {
            Some(timing)
                if timing.message == message
                    && timing.calls < CALLS_PER_TIMING
                    && !self.shared.pace.is_suspect(message) =>
            {
                timing.calls += 1;
            }
            _ => {
                let since = self.stop_timing().unwrap_or_else(Instant::now);
                self.timing = Some(Timing { message, calls: 1, since });
            }
        }
    }

    /// Call it after a run of [`start`](Self::start)s, before doing anything else.
    pub(super) fn stop_timing(&mut self) -> Option<Instant> {
        let Timing { message, calls, since } = self.timing.take()?;
        let now = Instant::now();
        self.shared.pace.record(message, calls, now - since);
        self.spent += now - since;
        Some(now)
    }

    /// Takes the answers of the calls that have finished, and has `cx` woken for the next.
    pub(super) fn collect(&mut self, cx: &mut Context<'_>) -> Vec<(Ticket, Answer)> {
        if self.running == 0 {
            return Vec::new();
        }
        let mut mailbox = lock(&self.mailbox);
        mailbox.connection = Some(cx.waker().clone());
        self.has_queued = !mailbox.queued.is_empty();
        let finished = std::mem::take(&mut mailbox.finished);
        self.running -= finished.len();
        self.running_bytes -= finished.iter().map(|(ticket, _)| ticket.size).sum::<usize>();
        finished
    }
}

async fn run_oldest(shared: Arc<Shared>, mailbox: Arc<Mutex<Mailbox>>) {
    let (oldest, connection) = {
        let mut mailbox = lock(&mailbox);
        let oldest = mailbox.queued.pop_front();
        (oldest, if mailbox.queued.is_empty() { mailbox.connection.take() } else { None })
    };
    let Some((ticket, job)) = oldest else { return };
    connection.into_iter().for_each(Waker::wake);
    let (message, since) = (job.message_index(), Instant::now());
    let mut running = job.start(&shared.handshake);
    let first = poll_fn(|cx| Poll::Ready(Pin::new(&mut running).poll(cx))).await;
    shared.pace.record(message, 1, since.elapsed());
    match first {
        Poll::Ready(answer) => post(&mailbox, ticket, answer),
        Poll::Pending => finish(running, ticket, mailbox).await,
    }
}

async fn finish(running: Running, ticket: Ticket, mailbox: Arc<Mutex<Mailbox>>) {
    post(&mailbox, ticket, running.await);
}

fn post(mailbox: &Mutex<Mailbox>, ticket: Ticket, answer: Answer) {
    let connection = {
        let mut mailbox = lock(mailbox);
        mailbox.finished.push((ticket, answer));
        mailbox.connection.take()
    };
    connection.into_iter().for_each(Waker::wake);
}
