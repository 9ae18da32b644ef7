//! A channel's endpoints: choosing one for a call, and comparing them.

use std::time::Duration;

use tokio::time::Instant;

use super::member::{EjectionReason, Member, PING_TIMEOUT, Standing};
use super::observation::{Event, Observation};
use super::record::Tally;
use super::{Attempts, RetryReason};
use crate::Status;

/// The least time that new endpoints get to answer after the first of them has. Without it, that
/// one would get all the calls that were waiting.
const LEAST_GRACE: Duration = Duration::from_millis(50);
/// A dropped call is a failure if it had waited this many usual round trips, and at least this long.
/// That covers one that lost to its hedge, whose server would otherwise look idle.
const OVERDUE: (u32, Duration) = (2, Duration::from_millis(20));
/// Timers are no finer, so no server could be sure to answer in less.
const TIMER_RESOLUTION: Duration = Duration::from_millis(1);
/// The usual round trip follows quicker calls at once, and slower ones over this many calls.
const LATENCY_WINDOW: u32 = 64;
/// When each endpoint in service has failed this many calls in a row, the ejected are no worse.
const HOPELESS_STREAK: u32 = 3;

/// Where an attempt goes.
#[derive(Debug)]
pub enum Pick<T> {
    /// To this endpoint.
    Endpoint(Ticket<T>),
    /// Pick again at this time, or once a ping has finished or the set has changed.
    Wait(Instant),
    /// Nowhere: no endpoint is left for the call, or it may have no more attempts.
    None,
}

/// An attempt or a ping that is under way, to be handed to [`EndpointSet::finish`].
#[derive(Debug)]
#[must_use]
pub struct Ticket<T> {
    /// Where it goes.
    pub endpoint: T,
    /// Whether it decides if an ejected endpoint is taken back.
    pub is_trial: bool,
    purpose: Purpose,
    epoch: u32,
    began: Instant,
    deadline: Option<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Purpose {
    /// A call, with the index of the records for its kind.
    Call(usize),
    /// A caller's own ping, which says nothing of how calls fare.
    CallersPing,
    Probe,
}

const TWO_WAY: usize = 0;
const ONE_WAY: usize = 1;

/// The endpoints of a channel, with the load and the health of each.
#[derive(Debug)]
pub struct EndpointSet<T> {
    members: Vec<Member<T>>,
    /// Where the next search starts, so that equally loaded endpoints take turns.
    turn: usize,
    /// The two-way and the one-way calls that all endpoints have ended.
    totals: [Tally; 2],
    /// About the time that the quicker two-way calls take. A mean would let long calls excuse a
    /// server that lets all the short ones time out.
    usual_latency: Option<Duration>,
    /// Until when calls wait for new endpoints to answer, if no other was in service.
    warms_up_until: Option<Instant>,
    random: fn() -> f64,
}

impl<T: Clone + PartialEq> EndpointSet<T> {
    /// An empty set, which takes its jitter from `random`, from 0 to 1.
    pub fn new(random: fn() -> f64) -> Self {
        Self {
            members: Vec::new(),
            turn: (random() * 1024.0) as usize,
            totals: Default::default(),
            usual_latency: None,
            warms_up_until: None,
            random,
        }
    }

    /// The endpoints.
    pub fn endpoints(&self) -> impl Iterator<Item = &T> {
        self.members.iter().map(|member| &member.endpoint)
    }

    /// The endpoints that answer, are ready and are not ejected.
    pub fn in_service(&self) -> impl Iterator<Item = &T> {
        self.members.iter().filter(|member| member.is_in_service()).map(|member| &member.endpoint)
    }

    /// Whether an endpoint is known to be out of service.
    pub fn has_trouble(&self) -> bool {
        self.members.iter().any(|member| member.ejection_reason().is_some())
    }

    /// Replaces the endpoints, and returns those that have left. Those that stay keep their state.
    pub fn replace(&mut self, endpoints: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut old = std::mem::take(&mut self.members);
        for endpoint in endpoints {
            match old.iter().position(|member| member.endpoint == endpoint) {
                Some(at) => self.members.push(old.swap_remove(at)),
                None if self.position(&endpoint).is_some() => {}
                None => self.members.push(Member::new(endpoint)),
            }
        }
        if self.members.iter().all(|member| member.ejection.is_some()) {
            self.members.iter_mut().for_each(|member| member.take_back(None));
        }
        self.warms_up_until = None;
        old.into_iter().map(|member| member.endpoint).collect()
    }

    fn position(&self, endpoint: &T) -> Option<usize> {
        self.members.iter().position(|member| member.endpoint == *endpoint)
    }

    /// Why `endpoint` is ejected, if it is. A set's only endpoint never is.
    pub fn ejection(&self, endpoint: &T) -> Option<EjectionReason> {
        self.members[self.position(endpoint)?].ejection_reason().filter(|_| self.members.len() > 1)
    }

    /// The endpoints whose [`ejection`](Self::ejection) has changed since this was last called.
    pub fn take_changes(&mut self) -> Vec<T> {
        let has_choice = self.members.len() > 1;
        let changed = self.members.iter_mut().filter_map(|member| {
            let reason = member.ejection_reason().filter(|_| has_choice);
            (std::mem::replace(&mut member.reported, reason) != reason)
                .then(|| member.endpoint.clone())
        });
        changed.collect()
    }

    /// Chooses the endpoint for a call's next attempt. Also gives the pings that are due, each to be
    /// sent with [`PING_TIMEOUT`].
    pub fn pick(&mut self, now: Instant, call: &mut Attempts<'_, T>) -> (Pick<T>, Vec<Ticket<T>>) {
        let purpose = match call.request {
            request if request.is_ping() => Purpose::CallersPing,
            request if request.message().is_one_way() => Purpose::Call(ONE_WAY),
            _ => Purpose::Call(TWO_WAY),
        };
        let mut picked = None;
        let pick = match self.warm_up(now, call) {
            Some(until) => Pick::Wait(until),
            None => {
                let trial = self.due_for_trial(now, call, purpose);
                let chosen = trial.or_else(|| self.best(now, call, purpose));
                picked = chosen.filter(|&at| call.begin(now, &self.members[at].endpoint));
                picked.map_or(Pick::None, |at| {
                    let member = &mut self.members[at];
                    member.load += 1;
                    if let (Some(ejection), Some(_)) = (&mut member.ejection, trial) {
                        ejection.trial_began = Some(now);
                    }
                    let (is_trial, deadline) = (trial.is_some(), call.request.context().deadline());
                    Pick::Endpoint(Ticket {
                        is_trial,
                        deadline,
                        ..Ticket::new(now, member, purpose)
                    })
                })
            }
        };
        // A one-way call brings no word of its server.
        (pick, self.due_pings(now, picked.filter(|_| purpose == Purpose::Call(ONE_WAY))))
    }

    /// Until when the call is to wait for new endpoints to answer. It keeps half its time for a try
    /// at one that has not.
    fn warm_up(&mut self, now: Instant, call: &mut Attempts<'_, T>) -> Option<Instant> {
        let is_new = |member: &Member<T>| member.contact == Standing::New;
        if self.members.len() < 2 || !self.members.iter().any(is_new) {
            return None;
        }
        if self.members.iter().all(|member| member.standing(now) > Standing::Resting) {
            self.warms_up_until.get_or_insert(now + PING_TIMEOUT);
        }
        let until = self.warms_up_until?;
        let deadline = call.request.context().deadline();
        let halfway = deadline.map_or(until, |deadline| now + deadline.duration_since(now) / 2);
        let until = until.min(*call.waits_until.get_or_insert(halfway));
        (now < until && call.reason().is_none()).then_some(until)
    }

    fn due_for_trial(
        &self,
        now: Instant,
        call: &Attempts<'_, T>,
        purpose: Purpose,
    ) -> Option<usize> {
        let (Purpose::Call(kind), None) = (purpose, call.reason()) else { return None };
        self.members.iter().position(|member| {
            member.ejection.as_ref().is_some_and(|ejection| {
                member.contact == Standing::Serving
                    && !member.is_resting(now)
                    && ejection.wants_trial(now, kind, self.totals[kind], call.can_be_repeated())
            })
        })
    }

    /// The least loaded of the endpoints with the best standing.
    fn best(&mut self, now: Instant, call: &Attempts<'_, T>, purpose: Purpose) -> Option<usize> {
        self.turn = (self.turn + 1).checked_rem(self.members.len())?;
        // A call that cannot be in time would only take another server's time from calls that can.
        let answered_at = now + self.usual_latency.unwrap_or_default();
        if call.was_too_late
            && call.request.context().deadline().is_some_and(|at| at <= answered_at)
        {
            return None;
        }
        let is_choosy = call.is_choosy || call.reason() == Some(RetryReason::Hedge);
        let is_candidate = |&at: &usize| {
            let member = &self.members[at];
            !call.excluded.contains(&member.endpoint) && (!is_choosy || member.is_worth_a_try(now))
        };
        let most_load = self.members.iter().map(|member| member.load).max().unwrap_or(0);
        let rank = |&at: &usize| {
            let member = &self.members[at];
            let standing = member.standing(now);
            // Of those that are down, take the one that may be dialled soonest.
            let dial_at = member.ping_at.filter(|_| standing == Standing::Unreachable);
            let load = match purpose {
                Purpose::Call(kind) => {
                    member.records[kind].apparent_load(member.load, most_load, self.totals[kind])
                }
                _ => member.load,
            };
            (standing, dial_at, call.avoided.contains(&member.endpoint), load)
        };
        (self.turn..self.members.len()).chain(0..self.turn).filter(is_candidate).min_by_key(rank)
    }

    /// Pings go to the endpoints that are not known to serve, and to the one at `also`.
    fn due_pings(&mut self, now: Instant, also: Option<usize>) -> Vec<Ticket<T>> {
        if self.members.len() < 2 {
            return Vec::new();
        }
        let due = self.members.iter_mut().enumerate().filter_map(|(at, member)| {
            let is_wanted = member.contact != Standing::Serving || also == Some(at);
            (is_wanted && member.begin_ping(now)).then(|| Ticket::new(now, member, Purpose::Probe))
        });
        due.collect()
    }

    /// Notes how an attempt or a ping has ended.
    pub fn finish(&mut self, now: Instant, ticket: &Ticket<T>, seen: Observation) {
        let Some(at) = self.position(&ticket.endpoint) else { return };
        let is_probe = ticket.purpose == Purpose::Probe;
        let is_excused = !is_probe && self.is_excused(now, ticket, seen.event);
        let member = &mut self.members[at];
        let (is_current, contact) = (ticket.epoch == member.epoch, member.contact);
        if !is_probe {
            member.load = member.load.saturating_sub(1);
        }
        if let (Some(ejection), true) = (&mut member.ejection, ticket.is_trial) {
            ejection.trial_began = None;
        }
        if let Some(pause) = seen.retry_after {
            member.rest(now, pause);
        }
        if is_probe && seen.event == Event::Dropped {
            member.ping_at = None;
        } else if is_current && !is_excused {
            member.update_contact(now, seen, is_probe, self.random);
        }
        if contact == Standing::New && member.is_in_service() {
            let grace = (now - ticket.began).max(LEAST_GRACE);
            self.warms_up_until = self.warms_up_until.map(|until| until.min(now + grace));
        }
        let Purpose::Call(kind) = ticket.purpose else { return };
        let has_failed = match seen.event {
            _ if is_excused => return,
            Event::Served => false,
            Event::Failed { .. } => true,
            Event::TimedOut | Event::Dropped | Event::Lost
                if ticket.is_trial
                    || (is_current
                        && matches!(contact, Standing::Serving | Standing::NotReady)) =>
            {
                true
            }
            _ => return,
        };
        let is_mistake = !has_failed && seen.is_system_error;
        self.members[at].records[kind].note_mistake(is_mistake, self.totals[kind]);
        if kind == TWO_WAY && !has_failed && !is_mistake {
            let took = now - ticket.began;
            let usual = self.usual_latency.unwrap_or(took);
            let window = if took < usual { 2 } else { LATENCY_WINDOW };
            self.usual_latency = Some((usual * (window - 1) + took) / window);
        }
        let member = &mut self.members[at];
        match (&member.ejection, has_failed) {
            (None, _) => self.compare(now, at, kind, has_failed.then_some(seen.event)),
            (Some(_), true) if ticket.is_trial => {
                member.eject(now, (kind, self.totals[kind]), seen.event, self.random);
            }
            // A call that came here for want of a better endpoint is as good as a trial.
            (Some(_), false) if is_current || ticket.is_trial => member.take_back(Some(now)),
            (Some(_), _) => {}
        }
    }

    /// Whether the caller gave the call too little time for its end to say anything of the server.
    fn is_excused(&self, now: Instant, ticket: &Ticket<T>, event: Event) -> bool {
        let usual = self.usual_latency.unwrap_or_default();
        match event {
            Event::Dropped => now - ticket.began < (usual * OVERDUE.0).max(OVERDUE.1),
            Event::TimedOut | Event::Failed { status: Status::DeadlineExceeded, .. } => {
                ticket.deadline.is_some_and(|at| at <= ticket.began + usual + TIMER_RESOLUTION)
            }
            _ => false,
        }
    }

    /// Counts a call of the endpoint at `at`, and ejects that if it does worse than the others.
    fn compare(&mut self, now: Instant, at: usize, kind: usize, failure: Option<Event>) {
        let (mut others, mut rates, mut is_hopeless) = (0, 0.0, true);
        // While no endpoint is ready, those that are not share the calls.
        let is_any_ready = self.members.iter().any(Member::is_in_service);
        let takes_calls = |other: &Member<T>| match is_any_ready {
            true => other.is_in_service(),
            false => other.contact == Standing::NotReady && other.ejection.is_none(),
        };
        for (_, other) in
            self.members.iter().enumerate().filter(|(it, other)| *it != at && takes_calls(other))
        {
            others += 1;
            rates += other.records[kind].rate;
            is_hopeless &= other.records[kind].streak >= HOPELESS_STREAK;
        }
        let (member, total) = (&mut self.members[at], &mut self.totals[kind]);
        let usual_rate = rates / f64::from(others.max(1));
        let is_outlier = member.records[kind].add(failure.is_some(), total, usual_rate);
        match failure {
            Some(cause) if is_outlier && !is_hopeless => {
                member.eject(now, (kind, *total), cause, self.random);
            }
            Some(_) if is_hopeless && member.records[kind].streak >= HOPELESS_STREAK => {
                self.members.iter_mut().for_each(|member| member.take_back(Some(now)));
            }
            _ => {}
        }
    }
}

impl<T: Clone> Ticket<T> {
    fn new(now: Instant, member: &Member<T>, purpose: Purpose) -> Self {
        let (endpoint, epoch) = (member.endpoint.clone(), member.epoch);
        Self { endpoint, is_trial: false, purpose, epoch, began: now, deadline: None }
    }
}
