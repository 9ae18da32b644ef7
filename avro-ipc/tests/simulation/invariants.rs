//! The guarantees of `docs/production.md`, `docs/overload.md` and `docs/balancing.md`, as
//! checks of a run's history.

use std::time::Duration;

use avro_ipc::ErrorKind;
use avro_ipc::proto::balance::EjectionReason;

use crate::history::{CallRecord, History};
use crate::network::Fault;
use crate::scenario::{CallPlan, Handler, Scenario, Symptom, TAKEN_BACK_WITHIN};
use crate::service;

/// How soon a handler must learn of a hang-up that has reached its host.
const CANCELLED_WITHIN: Duration = Duration::from_millis(500);
/// The share of a lone bad server's two-way calls that it may get, in percent of all.
const FEW_CALLS: usize = 4;
/// The share of an overloaded server's time that goes into calls which succeed, at least.
const USEFUL_SHARE: f64 = 0.85;

/// One call, as it was planned and as it went.
struct Call<'a> {
    scenario: &'a Scenario,
    history: &'a History,
    plan: &'a CallPlan,
    record: &'a CallRecord,
}

type Invariant = (&'static str, fn(&Call<'_>) -> bool);

const INVARIANTS: [Invariant; 15] = [
    ("a call runs at most once", |call| call.record.runs.len() <= 1),
    ("a call gets its own reply or an error", |call| match &call.record.result {
        Some(Ok(reply)) => call.plan.is_one_way || *reply == service::reply(call.plan),
        Some(Err(error)) if error.kind() == ErrorKind::Remote => call.has_met_trouble(),
        Some(Err(error)) => matches!(error.kind(), ErrorKind::Timeout | ErrorKind::Connection),
        None => true,
    }),
    ("a call that failed as unsent does not run", |call| {
        !call.has_run() || call.error().is_none_or(|error| error.may_have_been_sent())
    }),
    ("a call ends by its deadline, and times out no sooner unless it is shed", |call| {
        let has_timed_out = call
            .error()
            .is_some_and(|error| error.kind() == ErrorKind::Timeout && !error.is_refusal());
        let (ended_at, deadline) = (call.record.ended_at, call.plan.deadline);
        if has_timed_out { ended_at == deadline } else { ended_at <= deadline }
    }),
    ("a call that has expired or is dropped is not written", |call| {
        call.record
            .written_at
            .is_none_or(|at| at < call.plan.deadline && at <= call.record.ended_at)
    }),
    ("no two-way handler starts after its deadline", |call| {
        // A server cannot know how long the call was on its way.
        let way = call.record.written_at.zip(call.record.taken_at);
        let on_its_way = way.map_or(Duration::ZERO, |(from, to)| to.saturating_sub(from));
        let unseen = if call.scenario.is_overloaded { Duration::ZERO } else { on_its_way };
        call.plan.is_one_way || call.record.runs.iter().all(|&at| at < call.plan.deadline + unseen)
    }),
    ("a call that was shed has not run", |call| !(call.record.is_shed && call.has_run())),
    ("a one-way call is never shed", |call| !(call.record.is_shed && call.plan.is_one_way)),
    ("a one-way call that returned Ok runs", |call| {
        !call.is_sent_one_way() || call.has_run() || call.may_be_lost()
    }),
    ("no call in flight loses its connection, even in a shutdown", |call| {
        let error = call.error().filter(|error| error.kind() == ErrorKind::Connection);
        error.is_none_or(|error| !error.may_have_been_sent()) || call.may_be_lost()
    }),
    ("a stopping server tells its client to go away", |call| {
        let connection = call.record.connection.map(|id| &call.history.connections[id]);
        connection.is_none_or(|connection| !connection.has_ended_unannounced) || call.may_be_lost()
    }),
    ("close says Ok only if every one-way call was taken", |call| {
        let Some((closed_at, Ok(()))) = call.history.closes[call.plan.client] else { return true };
        !call.is_sent_one_way()
            || (call.has_run() && call.record.taken_at.is_some_and(|at| at <= closed_at))
    }),
    ("close says Ok if nothing is in its way", |call| {
        let Call { scenario, history, plan, .. } = call;
        !matches!(history.closes[plan.client], Some((_, Err(_))))
            || scenario.clients[plan.client].path.fault.is_some()
            || scenario.calls.iter().any(|call| call.handler == Handler::LongPoll)
            || has_drain_run_out(scenario, history)
    }),
    ("a handler is cancelled when its client leaves", |call| {
        let (Some(cancelled_at), Some(left_at)) = (call.record.cancelled_at, call.hung_up_at())
        else {
            return true;
        };
        cancelled_at <= left_at.max(call.record.runs[0]) + CANCELLED_WITHIN
    }),
    ("a handler is not cancelled while its client is there", |call| {
        let Some(cancelled_at) = call.record.cancelled_at else { return true };
        call.hung_up_at().is_some_and(|left_at| left_at <= cancelled_at)
            || call.scenario.shutdown_at.is_some_and(|at| at <= cancelled_at)
            || call.may_be_lost()
    }),
];

pub(crate) fn check(scenario: &Scenario, history: &History) -> Result<(), String> {
    for (plan, record) in scenario.calls.iter().zip(&history.calls) {
        let call = Call { scenario, history, plan, record };
        if let Some((broken, _)) = INVARIANTS.iter().find(|(_, holds)| !holds(&call)) {
            return Err(format!("call {} breaks \"{broken}\"", plan.id));
        }
    }
    for (id, connection) in history.connections.iter().enumerate() {
        let mut submitted = connection.submitted.iter();
        if !connection.started.iter().all(|call| submitted.any(|next| next == call)) {
            return Err(format!("the calls of connection {id} start out of order"));
        }
        if connection.most_running > scenario.server_limits.max_in_flight {
            return Err(format!("connection {id} runs more calls than max_in_flight"));
        }
    }
    check_balancing(scenario, history)?;
    check_overload(scenario, history)
}

fn check_balancing(scenario: &Scenario, history: &History) -> Result<(), String> {
    let two_ways = || scenario.calls.iter().zip(&history.calls).filter(|(it, _)| !it.is_one_way);
    let attempts = || two_ways().flat_map(|(_, record)| record.attempts.iter().copied());
    let troubles = || scenario.servers.iter().flatten();
    let Some(healed_at) = troubles().map(|trouble| trouble.until).max() else { return Ok(()) };
    for (server, trouble) in scenario.servers.iter().enumerate() {
        let ejections = || history.ejections.iter().filter(|(_, it, _)| *it == server);
        let Some(trouble) = trouble else {
            if ejections().any(|(.., reason)| *reason == Some(EjectionReason::Failing)) {
                return Err(format!("server {server} is ejected, though nothing is wrong with it"));
            }
            continue;
        };
        let all = two_ways().filter(|(plan, _)| trouble.covers(plan.starts_at)).count();
        let got = attempts().filter(|&(to, at)| to == server && trouble.covers(at)).count();
        if troubles().count() == 1 && 100 * got > FEW_CALLS * all {
            return Err(format!("server {server} gets {got} of {all} calls while it is bad"));
        }
        let due_at = healed_at + TAKEN_BACK_WITHIN;
        let is_out =
            ejections().next_back().is_some_and(|(at, _, it)| it.is_some() || *at > due_at);
        if is_out || !attempts().any(|(to, at)| to == server && at > healed_at) {
            return Err(format!("server {server} is not taken back"));
        }
    }
    let is_harmless = |symptom| matches!(symptom, Symptom::Refuses | Symptom::NotReady);
    let has_failed = two_ways().any(|(_, record)| matches!(record.result, Some(Err(_))));
    if has_failed && troubles().count() == 1 && troubles().all(|it| is_harmless(it.symptom)) {
        return Err("a call fails, though another server would have run it".to_owned());
    }
    Ok(())
}

fn check_overload(scenario: &Scenario, history: &History) -> Result<(), String> {
    let Some(last) = scenario.calls.last().filter(|_| scenario.is_overloaded) else {
        return Ok(());
    };
    let useful = scenario.calls.iter().zip(&history.calls).filter_map(|(plan, record)| {
        let (Handler::Slow(time), Some(Ok(_))) = (plan.handler, &record.result) else {
            return None;
        };
        Some(time.min(last.starts_at.saturating_sub(*record.runs.first()?)))
    });
    let capacity = last.starts_at * scenario.server_limits.max_in_flight as u32;
    match useful.sum::<Duration>().div_duration_f64(capacity) {
        share if share < USEFUL_SHARE => Err(format!("only {share:.2} of the capacity is useful")),
        _ => Ok(()),
    }
}

impl Call<'_> {
    fn has_run(&self) -> bool {
        !self.record.runs.is_empty()
    }

    fn has_met_trouble(&self) -> bool {
        self.record.attempts.iter().any(|&(server, _)| self.scenario.servers[server].is_some())
    }

    fn error(&self) -> Option<&avro_ipc::Error> {
        self.record.result.as_ref()?.as_ref().err()
    }

    fn is_sent_one_way(&self) -> bool {
        self.plan.is_one_way && matches!(self.record.result, Some(Ok(_)))
    }

    fn hung_up_at(&self) -> Option<Duration> {
        self.history.connections[self.record.connection?].hung_up_at
    }

    /// Whether its network failed, or a shutdown ran out of time or of moving bytes.
    fn may_be_lost(&self) -> bool {
        let Self { scenario, history, .. } = self;
        let has_failed = match self.record.connection.and_then(|id| history.connections[id].fault) {
            Some(Fault::Cut) => true,
            Some(Fault::Stall(duration)) => duration >= scenario.server_limits.stall_timeout,
            None => false,
        };
        has_failed || has_drain_run_out(scenario, history)
    }
}

/// In the last tenth of its time, a drain no longer waits for what may be on its way.
fn has_drain_run_out(scenario: &Scenario, history: &History) -> bool {
    let limit = scenario.server_limits.drain_timeout;
    scenario
        .shutdown_at
        .zip(history.drained_at)
        .is_some_and(|(from, to)| to - from >= limit * 9 / 10)
}
