//! The tasks that run a connection's handlers.
//!
//! A task for every call would start them in any order. So one runner task takes calls from the
//! queue and polls each in turn, and only a handler that waits is given a task of its own. Three
//! things keep a handler from noticing: it gets a whole coop budget, a watchdog starts another
//! runner if it blocks its thread, and one that is known to burn CPU has others started beside it.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::MutexGuard;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::{coop, yield_now};
use tokio::time::{Instant, sleep};

use super::dispatcher::{Recipient, Runner, State};
use super::handler::Handler;
use super::{Dispatcher, Running, reaper};
use crate::proto::server::{Answer, Next, Started};
use crate::proto::time::Recheck;

/// How long, and for how many calls, a runner may keep its worker before other tasks get a turn.
const TURN: (Duration, usize) = (Duration::from_millis(1), 128);
/// How long a two-way handler may block its thread before later calls start without it. It is
/// well above a time slice, so that a runner which was merely preempted is seldom overtaken.
const WATCHDOG_INTERVAL: Duration = Duration::from_millis(10);

/// Spawns the tasks that the queue now needs, if any.
#[inline]
pub(super) fn wake(dispatcher: &Dispatcher, mut state: MutexGuard<'_, State>) {
    let needs_runner = state.runner == Runner::None && state.admission.can_proceed();
    if needs_runner {
        state.runner = Runner::Scheduled;
    } else if state.runner == Runner::None || state.is_held_up {
        reaper::arm(dispatcher, &mut state);
    }
    // A call that is alone can hold up nobody.
    let is_crowded =
        state.admission.queued() > usize::from(!matches!(state.runner, Runner::Active(_)));
    let needs_watchdog = state.may_be_in_handler() && is_crowded && !state.has_watchdog;
    state.has_watchdog |= needs_watchdog;
    drop(state);
    if needs_watchdog {
        spawn(watch(Watchdog(Some(dispatcher.clone()))));
    }
    if needs_runner {
        spawn_runner(dispatcher);
    }
}

/// A connection can be dropped outside any runtime, and then nothing can run its calls.
fn spawn(task: impl Future<Output = ()> + Send + 'static) {
    if let Ok(runtime) = Handle::try_current() {
        runtime.spawn(task);
    }
}

fn spawn_runner(dispatcher: &Dispatcher) {
    spawn(run(Claim { dispatcher: dispatcher.clone(), role: Runner::Scheduled }));
}

/// A task's claim to be the runner. It is given up if the task is dropped with its runtime.
struct Claim {
    dispatcher: Dispatcher,
    role: Runner,
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.role != Runner::None {
            let mut state = self.dispatcher.state();
            if state.runner == self.role {
                state.runner = Runner::None;
            }
        }
    }
}

/// What a runner has to report of the call that it took last.
pub(super) enum Report {
    Nothing,
    Refused(Recipient, Answer),
    Suspended(Started),
    Finished(Recipient, Started, Answer),
}

impl Report {
    /// Says whether the connection has to be woken.
    #[inline]
    fn apply(self, state: &mut State) -> bool {
        match self {
            Self::Nothing => false,
            Self::Refused(recipient, answer) => state.deliver(recipient, answer),
            Self::Suspended(call) => {
                state.admission.suspended(call);
                false
            }
            Self::Finished(recipient, call, answer) => {
                state.admission.finished(call, &answer);
                state.deliver(recipient, answer)
            }
        }
    }

    /// Reports from outside the runner's loop.
    pub(super) fn send(self, dispatcher: &Dispatcher) {
        let mut state = dispatcher.state();
        let has_news = self.apply(&mut state);
        let is_waited_for = state.admission.queued() > 0;
        wake_connection(state, has_news);
        if is_waited_for {
            wake(dispatcher, dispatcher.state());
        }
    }
}

impl Claim {
    /// Reports on the last call and takes the next, unless another runner has taken over.
    #[inline]
    fn next(&mut self, report: Report, now: Instant, has_turn: bool) -> Next<Recipient> {
        let mut state = self.dispatcher.state();
        let wanted_input = state.admission.wants_input();
        let mut has_news = report.apply(&mut state);
        let (mut next, was_held_up) = (Next::Idle, state.is_held_up);
        if state.runner == self.role || !matches!(state.runner, Runner::Active(_)) {
            next = state.admission.next(now, has_turn);
            while let Next::Answer(recipient, answer) = next {
                has_news |= state.deliver(recipient, answer);
                next = state.admission.next(now, has_turn);
            }
            state.runner = match &next {
                Next::Start(.., call) if call.is_parallel() => Runner::Scheduled,
                Next::Idle | Next::Answer(..) => Runner::None,
                _ => Runner::Active(state.admission.progress()),
            };
            state.is_held_up = matches!(next, Next::Turn | Next::Later);
            if state.is_held_up || state.runner == Runner::None {
                reaper::arm(&self.dispatcher, &mut state);
            }
            self.role = state.runner;
        } else {
            self.role = Runner::None;
        }
        has_news |= wanted_input != state.admission.wants_input();
        let may_need_watchdog = was_held_up && !state.has_watchdog && state.admission.queued() > 0;
        wake_connection(state, has_news);
        if may_need_watchdog {
            wake(&self.dispatcher, self.dispatcher.state());
        }
        if self.role == Runner::Scheduled {
            // Tokio keeps the task that was spawned last for this worker, which is about to be busy.
            // The other one can be taken by an idle worker, and whichever runs second does nothing.
            (0..2).for_each(|_| spawn_runner(&self.dispatcher));
            self.role = Runner::None;
        }
        next
    }
}

#[inline]
pub(super) fn wake_connection(mut state: MutexGuard<'_, State>, has_news: bool) {
    let is_due = has_news || state.is_finished();
    let connection = state.connection.take_if(|_| is_due);
    drop(state);
    connection.into_iter().for_each(Waker::wake);
}

async fn run(mut claim: Claim) {
    let (mut report, mut recheck) = (Report::Nothing, Recheck::default());
    let mut now = Instant::now();
    let (mut turn_began, mut calls, mut has_turn) = (now, 0, false);
    let dispatcher = claim.dispatcher.clone();
    let server = &dispatcher.acceptor().0;
    loop {
        report = match claim.next(report, now, has_turn) {
            Next::Start(recipient, job, call) => {
                let mut running = server.responder.start(job);
                let answer = poll_fn(|cx| poll_to_first_wait(&mut running, call, cx)).await;
                let began_at = std::mem::replace(&mut now, Instant::now());
                server.costs.record_first_poll(call.message(), now - began_at);
                has_turn = false;
                let handler = Handler { running, recipient, call, began_at };
                match answer {
                    Some(answer) => handler.finish(&server.costs, answer, now),
                    None => {
                        tokio::spawn(handler.resume(dispatcher.clone()));
                        Report::Suspended(call)
                    }
                }
            }
            Next::Shed(recipient, job) => {
                let refusal = Report::Refused(recipient, job.refuse_as_late());
                now = Instant::now();
                refusal
            }
            Next::Turn => {
                Box::pin(server.turnstile.pass()).await;
                (report, has_turn, now) = (Report::Nothing, true, Instant::now());
                (turn_began, calls) = (now, 0);
                continue;
            }
            Next::Later => {
                Box::pin(sleep(recheck.next_pause())).await;
                (report, has_turn, now) = (Report::Nothing, false, Instant::now());
                continue;
            }
            Next::Answer(..) | Next::Idle => return,
        };
        (calls, recheck) = (calls + 1, Recheck::default());
        let is_turn_over = now - turn_began >= TURN.0 || calls >= TURN.1;
        // With nothing queued it ends instead, since a runtime under `block_on` may never resume it.
        if is_turn_over && claim.dispatcher.state().admission.queued() > 0 {
            std::mem::replace(&mut report, Report::Nothing).send(&claim.dispatcher);
            yield_now().await;
            now = Instant::now();
            (turn_began, calls) = (now, 0);
        }
    }
}

/// Ready with the answer, or with `None` once the handler waits for something of its own choosing.
#[inline]
fn poll_to_first_wait(
    running: &mut Running,
    call: Started,
    cx: &mut Context<'_>,
) -> Poll<Option<Answer>> {
    // Dropping this gives back all that the handler has spent of the task's coop budget.
    let _budget = ready!(coop::poll_proceed(cx));
    match Pin::new(&mut *running).poll(cx) {
        Poll::Ready(answer) => Poll::Ready(Some(answer)),
        Poll::Pending if running.is_blocked() => Poll::Pending,
        // Tokio has made it yield, which must not let a later call overtake a one-way call.
        Poll::Pending if !call.wants_answer() && !coop::has_budget_remaining() => {
            cx.waker().wake_by_ref();
            Poll::Pending
        }
        Poll::Pending => Poll::Ready(None),
    }
}

/// Says that no watchdog is left if its task is dropped with its runtime.
struct Watchdog(Option<Dispatcher>);

impl Drop for Watchdog {
    fn drop(&mut self) {
        if let Some(dispatcher) = &self.0 {
            dispatcher.state().has_watchdog = false;
        }
    }
}

/// Starts another runner whenever one has been inside the same two-way handler for a whole interval.
async fn watch(mut watchdog: Watchdog) {
    let Some(dispatcher) = watchdog.0.clone() else { return };
    let mut before = dispatcher.state().admission.progress();
    loop {
        sleep(WATCHDOG_INTERVAL).await;
        let mut state = dispatcher.state();
        let progress = state.admission.progress();
        if std::mem::replace(&mut before, progress) != progress {
            continue;
        }
        if !state.may_be_in_handler() {
            (state.has_watchdog, watchdog.0) = (false, None);
            return;
        }
        if !dispatcher.account().is_blocked() && state.admission.overtake() {
            state.runner = Runner::None;
            wake(&dispatcher, state);
        }
    }
}
