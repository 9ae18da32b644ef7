//! What is known of one endpoint: whether it answers, and whether it is ejected for failing.

use std::time::Duration;

use tokio::time::Instant;

use super::Doubling;
use super::observation::{Event, Observation};
use super::record::{Record, Tally};

/// How long an endpoint has to answer a ping, connecting included.
pub const PING_TIMEOUT: Duration = Duration::from_secs(2);
/// The time between pings of an endpoint that is not ready, or gets only one-way calls.
const PING_INTERVAL: Duration = Duration::from_millis(500);
/// Pings that may find their connection closing or slow to open before the endpoint is unreachable.
const MAX_DISPLACED_PINGS: u32 = 3;
const EJECTION: Doubling =
    Doubling { first: Duration::from_secs(1), longest: Duration::from_secs(30) };
/// After this long back in service, an endpoint's earlier ejections no longer lengthen the next.
const FORGIVEN_AFTER: Duration = Duration::from_secs(60);
/// The calls that go elsewhere before one is risked on a trial, so that trials fail few of them.
const CALLS_PER_TRIAL: u64 = 500;
/// The same on a quiet channel, once the longest pause is over.
const FEWEST_CALLS_PER_TRIAL: u64 = 20;
/// What a failure elsewhere counts for among those, since there is then less to lose.
const FAILURE_WEIGHT: u64 = 20;
/// The longest that a server's retry-after keeps calls away.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(10);

/// Why an endpoint gets no calls while others can take them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EjectionReason {
    /// It fails calls far more often than the others.
    Failing,
    /// It cannot be reached, or does not answer pings.
    Unreachable,
    /// It says that it is not ready, or is draining.
    NotReady,
}

impl EjectionReason {
    /// Its name in logs and metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Failing => "failing",
            Self::Unreachable => "unreachable",
            Self::NotReady => "not_ready",
        }
    }
}

/// How fit an endpoint is for a call, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    Serving,
    /// A call has timed out or lost its connection, and no ping has been answered since.
    Suspect,
    /// It has asked for a pause with a retry-after.
    Resting,
    NotReady,
    /// It has yet to answer anything.
    New,
    Ejected,
    /// Its last ping timed out.
    Silent,
    Unreachable,
}

#[derive(Debug)]
pub(super) struct Member<T> {
    pub(super) endpoint: T,
    /// Calls in flight.
    pub(super) load: usize,
    /// For two-way and one-way calls. Apart, since a one-way call succeeds at a server that fails it.
    pub(super) records: [Record; 2],
    /// Its standing, leaving aside an ejection and a retry-after.
    pub(super) contact: Standing,
    /// Counts the changes of `contact`. A call that began before the last is old news, so one pause
    /// or one lost connection is one failure, however many calls it hits.
    pub(super) epoch: u32,
    /// When it is to be pinged, if it then needs to be. `None` is at once.
    pub(super) ping_at: Option<Instant>,
    failed_pings: u32,
    rests_until: Option<Instant>,
    pub(super) ejection: Option<Ejection>,
    /// How often it has been ejected lately, and when it was last taken back.
    past: (u32, Option<Instant>),
    pub(super) reported: Option<EjectionReason>,
}

#[derive(Debug)]
pub(super) struct Ejection {
    since: Instant,
    until: Instant,
    /// Which of the records it is for, and the total of such calls then.
    kind: usize,
    total: Tally,
    /// The failure that decided it.
    cause: Event,
    /// When the trial that is under way began.
    pub(super) trial_began: Option<Instant>,
}

impl Ejection {
    /// Whether a call of this `kind` is to be the trial. `total` is the tally of such calls.
    pub(super) fn wants_trial(
        &self,
        now: Instant,
        kind: usize,
        total: Tally,
        can_be_repeated: bool,
    ) -> bool {
        // A call that is meant to take long must not keep the endpoint out all that time.
        let is_on_trial = self.trial_began.is_some_and(|at| now < at + EJECTION.longest);
        if is_on_trial || now < self.until {
            return false;
        }
        let is_affordable = || {
            // A call that times out has no time left for another attempt.
            let is_free =
                can_be_repeated && !matches!(self.cause, Event::TimedOut | Event::Dropped);
            let Tally { calls, failures } = total.minus(self.total);
            is_free
                || self.is_for_refusing()
                || calls + FAILURE_WEIGHT * failures >= CALLS_PER_TRIAL
        };
        let is_overdue = now >= self.since + EJECTION.longest
            && (kind != self.kind || total.minus(self.total).calls >= FEWEST_CALLS_PER_TRIAL);
        is_overdue || (kind == self.kind && is_affordable())
    }

    /// A call that such a server refuses has lost nothing.
    fn is_for_refusing(&self) -> bool {
        matches!(self.cause, Event::Failed { is_refusal: true, .. })
    }
}

impl<T> Member<T> {
    pub(super) fn new(endpoint: T) -> Self {
        Self {
            endpoint,
            load: 0,
            records: Default::default(),
            contact: Standing::New,
            epoch: 0,
            ping_at: None,
            failed_pings: 0,
            rests_until: None,
            ejection: None,
            past: (0, None),
            reported: None,
        }
    }

    pub(super) fn standing(&self, now: Instant) -> Standing {
        match self.ejection {
            Some(_) => self.contact.max(Standing::Ejected),
            None if self.is_resting(now) => self.contact.max(Standing::Resting),
            None => self.contact,
        }
    }

    pub(super) fn is_resting(&self, now: Instant) -> bool {
        self.rests_until.is_some_and(|until| now < until)
    }

    /// Whether it answers, is ready and is not ejected.
    pub(super) fn is_in_service(&self) -> bool {
        self.contact == Standing::Serving && self.ejection.is_none()
    }

    /// Whether a call that another server has turned down is likely to get a prompt answer here.
    pub(super) fn is_worth_a_try(&self, now: Instant) -> bool {
        self.contact <= Standing::Suspect
            && !self.is_resting(now)
            && self.ejection.as_ref().is_none_or(Ejection::is_for_refusing)
    }

    pub(super) fn ejection_reason(&self) -> Option<EjectionReason> {
        match self.contact {
            _ if self.ejection.is_some() => Some(EjectionReason::Failing),
            Standing::Silent | Standing::Unreachable => Some(EjectionReason::Unreachable),
            Standing::NotReady => Some(EjectionReason::NotReady),
            _ => None,
        }
    }

    /// Says whether to ping it now. No other ping is due while that one may be under way.
    pub(super) fn begin_ping(&mut self, now: Instant) -> bool {
        let is_due = self.ping_at.is_none_or(|at| at <= now);
        if is_due {
            self.ping_at = Some(now + PING_TIMEOUT + PING_INTERVAL);
        }
        is_due
    }

    /// Notes what a call or a ping of the current epoch has shown of whether the server answers.
    pub(super) fn update_contact(
        &mut self,
        now: Instant,
        seen: Observation,
        is_ping: bool,
        random: fn() -> f64,
    ) {
        let was_answering = matches!(self.contact, Standing::Serving | Standing::NotReady);
        let contact = match (seen.is_ready, seen.event) {
            (Some(true), _) => Standing::Serving,
            (Some(false), _) => Standing::NotReady,
            (_, Event::Unreachable) => Standing::Unreachable,
            // The server is there, and calls will show whether it is of use.
            (_, Event::Served | Event::Failed { .. } | Event::Rejected) if is_ping => {
                Standing::Serving
            }
            (_, Event::Served | Event::Failed { .. } | Event::Rejected) => return,
            (_, Event::TimedOut) if is_ping => Standing::Silent,
            (_, Event::Displaced) if is_ping && self.failed_pings < MAX_DISPLACED_PINGS => {
                self.contact.max(Standing::Suspect)
            }
            (_, Event::Lost | Event::Displaced) if is_ping => Standing::Unreachable,
            _ if was_answering => self.contact.max(Standing::Suspect),
            _ => return,
        };
        if contact != self.contact {
            (self.contact, self.epoch) = (contact, self.epoch.wrapping_add(1));
        }
        if seen.is_ready.is_some() || contact == Standing::Serving {
            (self.failed_pings, self.ping_at) = (0, Some(now + PING_INTERVAL));
        } else if is_ping || contact == Standing::Unreachable {
            self.ping_at = Some(now + Doubling::RECONNECT.pause(self.failed_pings, random()));
            self.failed_pings = self.failed_pings.saturating_add(1);
        } else {
            self.ping_at = None;
        }
    }

    pub(super) fn rest(&mut self, now: Instant, pause: Duration) {
        self.rests_until = Some(now + pause.min(MAX_RETRY_AFTER));
    }

    /// Ejects it, or ejects it anew after a failed trial. A ping comes before the next trial.
    pub(super) fn eject(
        &mut self,
        now: Instant,
        (kind, total): (usize, Tally),
        cause: Event,
        random: fn() -> f64,
    ) {
        let (earlier, taken_back_at) = std::mem::take(&mut self.past);
        let is_forgiven = taken_back_at.is_some_and(|at| now >= at + FORGIVEN_AFTER);
        let earlier = if is_forgiven { 0 } else { earlier };
        let until = now + EJECTION.pause(earlier, random());
        self.past.0 = earlier.saturating_add(1);
        self.ejection = Some(Ejection { since: now, until, kind, total, cause, trial_began: None });
        self.contact = self.contact.max(Standing::Suspect);
        (self.epoch, self.ping_at) = (self.epoch.wrapping_add(1), Some(until));
    }

    pub(super) fn take_back(&mut self, now: Option<Instant>) {
        if self.ejection.take().is_some() {
            (self.records, self.past.1, self.ping_at) = (Default::default(), now, None);
        }
    }
}
