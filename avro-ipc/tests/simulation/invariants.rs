//! The guarantees of `docs/production.md`, as checks of a run's history.

use std::time::Duration;

use avro_ipc::ErrorKind;

use crate::history::{CallRecord, History};
use crate::network::Fault;
use crate::scenario::{CallPlan, Handler, Scenario};
use crate::service;

/// How soon a handler must learn of a hang-up that has reached its host.
const CANCELLED_WITHIN: Duration = Duration::from_millis(500);

/// One call, as it was planned and as it went.
struct Call<'a> {
    scenario: &'a Scenario,
    history: &'a History,
    plan: &'a CallPlan,
    record: &'a CallRecord,
}

type Invariant = (&'static str, fn(&Call<'_>) -> bool);

const INVARIANTS: [Invariant; 12] = [
    ("a call runs at most once", |call| call.record.runs.len() <= 1),
    ("a call gets its own reply or an error", |call| match &call.record.result {
        Some(Ok(reply)) => call.plan.is_one_way || *reply == service::reply(call.plan),
        Some(Err(error)) => matches!(error.kind(), ErrorKind::Timeout | ErrorKind::Connection),
        None => true,
    }),
    ("a call that failed as unsent does not run", |call| {
        !call.has_run() || call.error().is_none_or(|error| error.may_have_been_sent())
    }),
    ("a call ends by its deadline, and times out no sooner", |call| {
        let has_timed_out = call.error().is_some_and(|error| error.kind() == ErrorKind::Timeout);
        let (ended_at, deadline) = (call.record.ended_at, call.plan.deadline);
        if has_timed_out { ended_at == deadline } else { ended_at <= deadline }
    }),
    ("a call that has expired or is dropped is not written", |call| {
        call.record
            .written_at
            .is_none_or(|at| at < call.plan.deadline && at <= call.record.ended_at)
    }),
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
    Ok(())
}

impl Call<'_> {
    fn has_run(&self) -> bool {
        !self.record.runs.is_empty()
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
