//! The attempts at one call: whether there is another, and what the caller gets in the end.

use std::time::Duration;

use tokio::time::Instant;

use super::RetryBudget;
use super::observation::{Event, Observation};
use crate::proto::time::Recheck;
use crate::{Error, ErrorKind, Outcome, Reply, Request, Status};

/// How often in a row a call may find its connection closing, or lose it, before it pauses between tries.
const DISPLACEMENTS_WITHOUT_PAUSE: u32 = 3;
/// Tries in a row that may fail within [`AT_ONCE`]. A transceiver that does so is not moving to a
/// new connection, which takes time.
const MAX_DISPLACED_AT_ONCE: u32 = 8;
const AT_ONCE: Duration = Duration::from_micros(100);

/// Why a call gets another attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RetryReason {
    /// It was never written. Only this one is free.
    Unsent,
    /// A server refused it before it ran.
    Refused,
    /// It is idempotent, and its connection was lost.
    ConnectionLost,
    /// It is idempotent, and failed as the trial of an ejected server.
    FailedTrial,
    /// It is idempotent, and its answer is slow to come.
    Hedge,
}

impl RetryReason {
    /// Its name in logs and metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unsent => "unsent",
            Self::Refused => "refused",
            Self::ConnectionLost => "connection_lost",
            Self::FailedTrial => "failed_trial",
            Self::Hedge => "hedge",
        }
    }
}

/// What follows an attempt.
#[derive(Debug)]
pub enum Step {
    /// The caller gets this, and any other attempt is dropped.
    Done(Result<Reply, Error>),
    /// Another attempt, after this pause.
    Again(Duration),
    /// No other attempt. When none is under way, the caller gets the [`failure`](Attempts::failure).
    GiveUp,
}

/// The attempts at one call, at endpoints of type `T`.
#[derive(Debug)]
pub struct Attempts<'a, T> {
    pub(super) request: &'a Request,
    budget: &'a RetryBudget,
    /// Why the next or the latest attempt is made, unless it is the first.
    reason: Option<RetryReason>,
    /// The endpoint of the latest attempt, and when that began.
    latest: Option<(T, Instant)>,
    /// Those of the attempts that may have reached a server.
    sent: u32,
    /// Endpoints that the call goes to only if no other is as good.
    pub(super) avoided: Vec<T>,
    /// Endpoints that the call does not go to.
    pub(super) excluded: Vec<T>,
    /// Whether what the call has already is better than a try at a server that is in doubt.
    pub(super) is_choosy: bool,
    /// Whether a server has refused it as too late.
    pub(super) was_too_late: bool,
    /// Until when the call waits for new endpoints to answer, once it has had to.
    pub(super) waits_until: Option<Instant>,
    displaced: u32,
    displaced_at_once: u32,
    pauses: Recheck,
    /// The failure to report so far, and whether it may have run and whether it is a refusal.
    failure: Option<(Result<Reply, Error>, (bool, bool))>,
}

impl<'a, T: Clone + PartialEq> Attempts<'a, T> {
    /// A call that has had no attempt.
    pub fn new(request: &'a Request, budget: &'a RetryBudget) -> Self {
        Self {
            request,
            budget,
            reason: None,
            latest: None,
            sent: 0,
            avoided: Vec::new(),
            excluded: Vec::new(),
            is_choosy: false,
            was_too_late: false,
            waits_until: None,
            displaced: 0,
            displaced_at_once: 0,
            pauses: Recheck::default(),
            failure: None,
        }
    }

    /// The call.
    pub fn request(&self) -> &'a Request {
        self.request
    }

    /// Why the latest attempt is made, unless it is the first.
    pub fn reason(&self) -> Option<RetryReason> {
        self.reason
    }

    /// How long an attempt may go unanswered before it is hedged, if this call ever is.
    pub fn hedge_after(&self) -> Option<Duration> {
        let may_hedge = |_: &Duration| {
            self.request.is_idempotent()
                && !self.request.message().is_one_way()
                && !self.request.is_ping()
        };
        self.budget.settings.hedge_after.filter(may_hedge)
    }

    /// Makes the next attempt a hedge.
    pub fn hedge(&mut self) {
        self.excluded.extend(self.latest.take().map(|(endpoint, _)| endpoint));
        self.reason = Some(RetryReason::Hedge);
    }

    /// Whether the call could still be sent again if the next attempt ran and failed.
    pub(super) fn can_be_repeated(&self) -> bool {
        self.request.is_idempotent()
            && self.sent + 1 < self.budget.settings.attempts
            && self.budget.can_pay()
    }

    /// Notes an attempt at `endpoint`, and says whether the settings and the budget allow it.
    /// [`EndpointSet::pick`](super::EndpointSet::pick) calls it.
    pub fn begin(&mut self, now: Instant, endpoint: &T) -> bool {
        let is_free = matches!(self.reason, None | Some(RetryReason::Unsent));
        if self.sent >= self.budget.settings.attempts || !(is_free || self.budget.withdraw()) {
            return false;
        }
        self.sent += 1;
        self.latest = Some((endpoint.clone(), now));
        true
    }

    /// Notes how the attempt at `endpoint` ended. `is_trial` comes from its ticket.
    pub fn on_result(
        &mut self,
        now: Instant,
        endpoint: &T,
        is_trial: bool,
        result: Result<Reply, Error>,
    ) -> Step {
        let error = match &result {
            Ok(reply) if reply.outcome() != Outcome::SystemError => {
                self.budget.deposit();
                return Step::Done(result);
            }
            Ok(reply) => reply.system_error(),
            Err(error) => Some(error.clone()),
        };
        let Some(error) = error else { return Step::Done(result) };
        let (event, may_have_run) = (Observation::of(&result).event, error.may_have_been_sent());
        if event == Event::Served && may_have_run {
            return Step::Done(result);
        }
        // An error that says the call did not run must not hide an attempt that may have.
        let weight = (may_have_run, error.is_refusal());
        if self.failure.as_ref().is_none_or(|(_, kept)| weight >= *kept) {
            self.failure = Some((result, weight));
        }
        let reason = self.reason_to_retry(&error, event, is_trial);
        if reason == Some(RetryReason::Unsent) {
            self.sent -= 1;
        }
        // A server is worth another try only on a new connection.
        if matches!(event, Event::Lost | Event::Displaced) {
            self.avoided.retain(|avoided| avoided != endpoint);
            self.avoided.push(endpoint.clone());
        } else {
            self.excluded.push(endpoint.clone());
            self.is_choosy |= !matches!(event, Event::Unreachable | Event::TimedOut);
        }
        let deadline = self.request.context().deadline();
        let left = deadline.map_or(Duration::MAX, |deadline| deadline.duration_since(now));
        if reason.is_none() || left.is_zero() {
            return Step::GiveUp;
        }
        self.reason = reason;
        self.was_too_late |= error.is_refusal() && error.status() == Status::DeadlineExceeded;
        match event {
            Event::Displaced => self.pace(now).map_or(Step::GiveUp, |it| Step::Again(it.min(left))),
            Event::Lost if self.sent > DISPLACEMENTS_WITHOUT_PAUSE => {
                Step::Again(self.pauses.next_pause().min(left))
            }
            _ => Step::Again(Duration::ZERO),
        }
    }

    fn reason_to_retry(&self, error: &Error, event: Event, is_trial: bool) -> Option<RetryReason> {
        if error.is_refusal() {
            let may_do_better = matches!(
                error.status(),
                Status::ResourceExhausted
                    | Status::Unavailable
                    | Status::DeadlineExceeded
                    | Status::Unimplemented
            );
            return may_do_better.then_some(RetryReason::Refused);
        }
        if !error.may_have_been_sent() {
            let is_hopeless = matches!(error.kind(), ErrorKind::TooLarge | ErrorKind::Invalid);
            return (!is_hopeless).then_some(RetryReason::Unsent);
        }
        match event {
            _ if !self.request.is_idempotent() => None,
            Event::Lost => Some(RetryReason::ConnectionLost),
            Event::Failed { .. } if is_trial => Some(RetryReason::FailedTrial),
            _ => None,
        }
    }

    /// The pause before a call that found its connection closing tries another, if it does.
    fn pace(&mut self, now: Instant) -> Option<Duration> {
        let was_at_once = self.latest.as_ref().is_some_and(|(_, began)| now - *began < AT_ONCE);
        self.displaced += 1;
        self.displaced_at_once = if was_at_once { self.displaced_at_once + 1 } else { 0 };
        (self.displaced_at_once < MAX_DISPLACED_AT_ONCE).then(|| {
            match self.displaced > DISPLACEMENTS_WITHOUT_PAUSE {
                true => self.pauses.next_pause(),
                false => Duration::ZERO,
            }
        })
    }

    /// What the caller gets when no attempt is left: the last failure after which the call may
    /// have run, or else the last refusal, or else the last error. `None` if there was no attempt.
    pub fn failure(self) -> Option<Result<Reply, Error>> {
        self.failure.map(|(result, _)| result)
    }
}
