//! Which of a connection's calls may start, and when.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio::time::Instant;

use super::{Answer, Costs, Job, Token};
use crate::Limits;
use crate::proto::memory::{Account, Charge, Usage};
use crate::proto::time::earliest;

/// With this much waiting to be written, no more calls start: the client is not keeping up.
const MAX_UNSENT: usize = 256 * 1024;
/// How far a connection is read beyond the calls that can start, in bytes on the wire and in calls.
/// Reading on is how it sees the calls' true times of arrival, and the end of the stream.
const READ_AHEAD: (usize, usize) = (256 * 1024, 4096);
/// The same in bytes for calls with a deadline, which would age unseen in the kernel's buffers. It
/// is several times what those hold.
const TIMED_READ_AHEAD: usize = 64 << 20;

/// What waits its turn on a connection.
#[derive(Debug)]
pub enum Work {
    /// A call to run.
    Call(Job),
    /// The answer to a ping, which tells the client that all its earlier calls have started.
    Ping(Answer),
}

/// The bounds on one connection's running calls.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Policy {
    /// How many may run at once.
    pub max_running: usize,
    /// How many bytes their requests may hold before the next has to wait.
    pub max_running_bytes: usize,
    /// How many closed connections may still be running a message before its calls have to wait.
    pub max_abandoned: usize,
}

impl From<&Limits> for Policy {
    fn from(limits: &Limits) -> Self {
        Self {
            max_running: limits.max_in_flight.max(1),
            max_running_bytes: limits.max_message_size,
            max_abandoned: limits.max_connections,
        }
    }
}

/// The answers of a connection that have not gone out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Backlog {
    /// The bytes that wait for the client to take them.
    pub unsent: usize,
    /// The call that finished answers wait for, as they do where replies go in order.
    pub awaited: Option<Token>,
}

/// What [`Admission::next`] says to do.
#[derive(Debug)]
pub enum Next<T> {
    /// Start this call. Until it is [`suspended`](Admission::suspended) or
    /// [`finished`](Admission::finished) no other starts, unless [`Started::is_parallel`].
    Start(T, Job, Started),
    /// Send this answer.
    Answer(T, Answer),
    /// This call has become too late: send [`Job::refuse_as_late`].
    Shed(T, Job),
    /// The next call burns CPU. Wait for the server to have a worker for it, and ask again.
    Turn,
    /// Nothing, until a call is pushed, suspends or finishes, or the backlog shrinks.
    Idle,
    /// Ask again after a pause: the next call waits for something that the whole server shares.
    Later,
}

/// A call that has started.
#[derive(Clone, Copy, Debug)]
pub struct Started {
    number: u64,
    message: usize,
    size: Size,
    wants_answer: bool,
    is_parallel: bool,
}

impl Started {
    /// The index of its message among all the server's, as [`Costs`] takes it.
    pub fn message(&self) -> usize {
        self.message
    }

    /// Whether its handler burns CPU, so that the next call may start on another thread.
    pub fn is_parallel(&self) -> bool {
        self.is_parallel
    }

    /// Whether it is one of the few calls that are timed closely.
    pub(crate) fn is_sampled(&self) -> bool {
        self.number % 8 == 1
    }

    /// Whether its caller waits for an answer.
    pub fn wants_answer(&self) -> bool {
        self.wants_answer
    }
}

/// Bytes on the wire, and in memory.
#[derive(Clone, Copy, Debug, Default)]
struct Size {
    wire: usize,
    /// The part of `wire` that has a deadline.
    timed: usize,
    memory: usize,
}

/// The sum of some calls' sizes, kept charged to the connection's account.
#[derive(Debug)]
struct Tally(Size, Charge);

impl Tally {
    #[inline]
    fn add(&mut self, size: Size) {
        self.0.wire += size.wire;
        self.0.timed += size.timed;
        self.0.memory += size.memory;
        self.1.set(self.0.memory);
    }

    #[inline]
    fn remove(&mut self, size: Size) {
        self.0.wire -= size.wire;
        self.0.timed -= size.timed;
        self.0.memory -= size.memory;
        self.1.set(self.0.memory);
    }
}

/// One connection's queue of calls, and the rules for starting them. `T` says where an answer goes.
///
/// Calls start in the order of their arrival. Each runs until it first waits before the next starts.
/// One whose answer would come after its deadline is shed instead.
#[derive(Debug)]
pub struct Admission<T> {
    policy: Policy,
    costs: Arc<Costs>,
    queue: VecDeque<(T, Work, Size)>,
    queued: Tally,
    /// No queued call becomes too late before this, but for the newest `unseen`.
    shed_at: Option<Instant>,
    unseen: usize,
    running: Tally,
    /// How many calls are running, and how many of each message that has any.
    count: usize,
    by_message: Vec<(usize, usize)>,
    started: u64,
    /// The call that has not yet waited, and so holds back the next.
    starting: Option<Started>,
    backlog: Backlog,
    is_closed: bool,
}

impl<T> Admission<T> {
    /// An empty queue, whose calls are charged to `account`.
    pub fn new(policy: Policy, costs: Arc<Costs>, account: &Arc<Account>) -> Self {
        Self {
            policy,
            costs,
            queue: VecDeque::new(),
            shed_at: None,
            unseen: 0,
            queued: Tally(Size::default(), account.charge(Usage::Queued)),
            running: Tally(Size::default(), account.charge(Usage::Running)),
            count: 0,
            by_message: Vec::new(),
            started: 0,
            starting: None,
            backlog: Backlog::default(),
            is_closed: false,
        }
    }

    /// Adds to the end of the queue.
    #[inline]
    pub fn push(&mut self, recipient: T, work: Work) {
        let size = match &work {
            Work::Call(job) => {
                let timed = job.request.context().deadline().map_or(0, |_| job.size());
                Size { wire: job.size(), timed, memory: job.memory() }
            }
            Work::Ping(answer) => Size { memory: answer.size(), ..Size::default() },
        };
        self.unseen += 1;
        self.queued.add(size);
        self.queue.push_back((recipient, work, size));
    }

    /// Whether the connection should be read further.
    #[inline]
    pub fn wants_input(&self) -> bool {
        let Size { wire, timed, .. } = self.queued.0;
        // A client that does not take its answers has no use for timely ones.
        let timed = if self.backlog.unsent < MAX_UNSENT { timed } else { 0 };
        let allowance = timed.min(TIMED_READ_AHEAD).min(self.policy.max_running_bytes);
        wire - allowance < READ_AHEAD.0 && self.queue.len() < READ_AHEAD.1
    }

    /// The calls and pings that wait.
    #[inline]
    pub fn queued(&self) -> usize {
        self.queue.len()
    }

    /// The calls that have started and not finished.
    #[inline]
    pub fn running(&self) -> usize {
        self.count
    }

    /// Whether [`next`](Self::next) would give anything but [`Next::Idle`].
    #[inline]
    pub fn can_proceed(&self) -> bool {
        let Some((_, work, _)) = self.queue.front() else { return false };
        self.starting.is_none()
            && match work {
                Work::Ping(_) => true,
                Work::Call(job) => {
                    self.count < self.policy.max_running
                        && self.running.0.wire < self.policy.max_running_bytes
                        && self.backlog.unsent < MAX_UNSENT
                        && !self.is_behind_another(job)
                }
            }
    }

    /// Whether the call's service is sequential, and is running an earlier call.
    #[inline]
    fn is_behind_another(&self, job: &Job) -> bool {
        job.sequential_slots()
            .is_some_and(|slots| self.by_message.iter().any(|(slot, _)| slots.contains(slot)))
    }

    /// Takes the oldest call or ping, if it can go on at `now`. `has_turn` says that a
    /// [`Next::Turn`] has been waited for since the last start.
    #[inline]
    pub fn next(&mut self, now: Instant, has_turn: bool) -> Next<T> {
        while self.can_proceed() {
            let is_late = self.is_late(&self.queue[0].1, now);
            let is_held =
                !is_late && matches!(&self.queue[0].1, Work::Call(job) if !self.has_resources(job));
            // Nobody can receive the answer, so waiting for the means to make it is pointless.
            let is_unwanted = |work: &Work| matches!(work, Work::Call(job) if job.wants_answer());
            if is_held && !(self.is_closed && is_unwanted(&self.queue[0].1)) {
                return Next::Later;
            }
            let needs_turn = matches!(&self.queue[0].1, Work::Call(job) if self.is_parallel(job));
            if needs_turn && !(has_turn || is_late || is_held) {
                return Next::Turn;
            }
            let Some((recipient, work, size)) = self.queue.pop_front() else { break };
            let next = match work {
                _ if is_held => None,
                Work::Ping(answer) => Some(Next::Answer(recipient, answer)),
                Work::Call(job) if is_late => Some(Next::Shed(recipient, job)),
                Work::Call(job) => {
                    let started = self.start(&job, size);
                    Some(Next::Start(recipient, job, started))
                }
            };
            self.queued.remove(size);
            if let Some(next) = next {
                return next;
            }
        }
        if self.queue.is_empty() && self.count == 0 && self.queue.capacity() > 256 {
            self.queue = VecDeque::new();
        }
        Next::Idle
    }

    /// When to call [`shed`](Self::shed), if any queued call has a deadline.
    #[inline]
    pub fn shed_at(&mut self) -> Option<Instant> {
        let seen = self.queue.len().saturating_sub(std::mem::take(&mut self.unseen));
        let latest_starts = self.queue.range(seen..).filter_map(|(_, work, _)| match work {
            Work::Call(job) => self.costs.latest_start(&job.request),
            Work::Ping(_) => None,
        });
        self.shed_at = earliest([self.shed_at.filter(|_| seen > 0), latest_starts.min()]);
        self.shed_at
    }

    /// Takes out the calls that are too late at `now`, wherever they are in the queue.
    pub fn shed(&mut self, now: Instant) -> Vec<(T, Job)> {
        let mut late = Vec::new();
        for _ in 0..self.queue.len() {
            match self.queue.pop_front() {
                Some((recipient, Work::Call(job), size))
                    if self.costs.is_late(&job.request, now) =>
                {
                    self.queued.remove(size);
                    late.push((recipient, job));
                }
                kept => self.queue.extend(kept),
            }
        }
        self.unseen = self.queue.len();
        late
    }

    #[inline]
    fn is_late(&self, work: &Work, now: Instant) -> bool {
        matches!(work, Work::Call(job) if self.costs.is_late(&job.request, now))
    }

    /// A one-way call goes alone however slow it is: its sender has no other way to order it.
    #[inline]
    fn is_parallel(&self, job: &Job) -> bool {
        job.wants_answer() && self.costs.is_slow(job.slot())
    }

    #[inline]
    fn has_resources(&self, job: &Job) -> bool {
        let (message, account) = (job.slot(), self.running.1.account());
        self.costs.abandoned(message).load(Relaxed) < self.policy.max_abandoned
            && (!job.wants_answer()
                || account.has_room_for_reply(self.costs.expected_reply(message)))
    }

    #[inline]
    fn start(&mut self, job: &Job, size: Size) -> Started {
        let (message, wants_answer) = (job.slot(), job.wants_answer());
        let is_parallel = self.is_parallel(job);
        self.started += 1;
        let started = Started { number: self.started, message, size, wants_answer, is_parallel };
        self.starting = Some(started).filter(|_| !is_parallel);
        self.count += 1;
        self.running.add(size);
        match self.by_message.iter_mut().find(|(known, _)| *known == message) {
            Some((_, count)) => *count += 1,
            None => {
                self.by_message.push((message, 1));
                if self.is_closed {
                    self.costs.abandoned(message).fetch_add(1, Relaxed);
                }
            }
        }
        started
    }

    /// Notes that a call waits for the first time, so that the next may start.
    #[inline]
    pub fn suspended(&mut self, call: Started) {
        self.starting.take_if(|starting| starting.number == call.number);
    }

    /// A number that changes with every call that starts.
    pub fn progress(&self) -> u64 {
        self.started
    }

    /// Lets the next call start, if a two-way handler is blocking its thread. Says whether one was.
    pub fn overtake(&mut self) -> bool {
        self.starting.take_if(|starting| starting.wants_answer).is_some()
    }

    /// Notes that a call has ended with `answer`.
    #[inline]
    pub fn finished(&mut self, call: Started, answer: &Answer) {
        self.suspended(call);
        self.count -= 1;
        self.running.remove(call.size);
        if call.wants_answer {
            self.costs.record_reply(call.message, answer.size());
        }
        let Some(at) = self.by_message.iter().position(|(known, _)| *known == call.message) else {
            return;
        };
        self.by_message[at].1 -= 1;
        if self.by_message[at].1 == 0 {
            self.by_message.swap_remove(at);
            if self.is_closed {
                self.costs.abandoned(call.message).fetch_sub(1, Relaxed);
            }
        }
    }

    /// The answers that have not gone out, as last noted.
    #[inline]
    pub fn backlog(&self) -> Backlog {
        self.backlog
    }

    /// Notes the answers that have not gone out.
    #[inline]
    pub fn set_backlog(&mut self, backlog: Backlog) {
        self.backlog = backlog;
    }

    /// Notes that the connection has closed. What is queued still runs.
    pub fn close(&mut self) {
        self.backlog = Backlog::default();
        if !std::mem::replace(&mut self.is_closed, true) {
            for (message, _) in &self.by_message {
                self.costs.abandoned(*message).fetch_add(1, Relaxed);
            }
        }
    }
}
