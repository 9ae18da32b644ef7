//! Runs a connection's handlers, as `avro_ipc::server::Dispatcher` does on tokio.

use std::cell::RefCell;
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use avro_ipc::Responder;
use avro_ipc::proto::memory::Account;
use avro_ipc::proto::server::{
    Admission, Answer, Backlog, Costs, Job, Next, Policy, ServerConnection, Started, Token, Work,
};
use avro_ipc::proto::time::earliest;
use futures_util::FutureExt;
use tokio::time::Instant;

use super::Server;
use crate::executor::{Timer, elapsed, now, spawn};
use crate::history::{self, trace};
use crate::service;

/// The least time between two sweeps for calls that have become too late.
const SWEEP_PAUSE: Duration = Duration::from_millis(2);

#[derive(Clone)]
pub(super) struct Dispatcher(Rc<RefCell<State>>);

struct State {
    connection_id: usize,
    admission: Admission<Token>,
    costs: Arc<Costs>,
    /// When the queue is next swept for calls that have become too late.
    sweep_at: Option<Instant>,
    answers: Vec<(Token, Answer)>,
    is_closed: bool,
    connection: Option<Waker>,
    runner: Option<Waker>,
}

impl Dispatcher {
    pub(super) fn start(connection_id: usize, server: &Server, account: &Arc<Account>) -> Self {
        let policy = Policy::from(server.handshake.limits());
        let dispatcher = Self(Rc::new(RefCell::new(State {
            connection_id,
            admission: Admission::new(policy, server.costs.clone(), account),
            costs: server.costs.clone(),
            sweep_at: None,
            answers: Vec::new(),
            is_closed: false,
            connection: None,
            runner: None,
        })));
        let busy = server.busy.clone().try_read_owned().expect("the server is listening");
        let (runner, responder) = (dispatcher.clone(), server.responder.clone());
        spawn("runner", async move {
            let mut timer = Timer::default();
            poll_fn(|cx| runner.poll_queue(cx, &responder, &mut timer)).await;
            drop(busy);
        });
        dispatcher
    }

    pub(super) fn dispatch(&self, token: Token, work: Work) {
        if let Work::Call(job) = &work {
            let id = service::id_of(job.request());
            history::call(id, |call| (call.taken_at, call.is_shed) = (Some(elapsed()), false));
        }
        self.change(|state| state.admission.push(token, work));
    }

    /// Hands the finished answers to `connection`, and says whether more input is wanted.
    pub(super) fn collect(&self, connection: &mut ServerConnection, waker: &Waker) -> bool {
        let mut state = self.0.borrow_mut();
        state.connection = Some(waker.clone());
        connection.on_progress(state.admission.progress(), now());
        state.answers.drain(..).for_each(|(token, answer)| connection.answer(token, answer));
        state.admission.wants_input()
    }

    pub(super) fn set_backlog(&self, backlog: Backlog) {
        self.change(|state| state.admission.set_backlog(backlog));
    }

    pub(super) fn close(&self) {
        self.change(|state| {
            state.is_closed = true;
            state.admission.close();
            state.answers.clear();
        });
    }

    /// Wakes the runner if the change gives it something to do.
    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.0.borrow_mut();
        change(&mut state);
        let shed_at = state.admission.shed_at();
        let needs_sweep = shed_at.is_some_and(|at| state.sweep_at.is_none_or(|set| at < set));
        if state.admission.can_proceed() || state.is_closed || needs_sweep {
            state.runner.take().into_iter().for_each(Waker::wake);
        }
    }

    /// Ready once the connection has gone and its last call has ended.
    fn poll_queue(&self, cx: &Context<'_>, responder: &Responder, timer: &mut Timer) -> Poll<()> {
        let mut state = self.0.borrow_mut();
        let wanted_input = state.admission.wants_input();
        if state.sweep_at.take_if(|at| *at <= now()).is_some() {
            for (token, job) in state.admission.shed(now()) {
                state.refuse(token, job);
            }
        }
        let retry_at = loop {
            match state.admission.next(now(), true) {
                Next::Start(token, job, call) => self.run(&mut state, responder, token, job, call),
                Next::Answer(token, answer) => state.deliver(token, answer),
                Next::Shed(token, job) => state.refuse(token, job),
                Next::Idle | Next::Turn => break None,
                Next::Later => break Some(now() + Duration::from_millis(10)),
            }
        };
        if wanted_input != state.admission.wants_input() {
            state.wake_connection();
        }
        state.runner = Some(cx.waker().clone());
        if state.is_closed && state.admission.queued() + state.admission.running() == 0 {
            return Poll::Ready(());
        }
        let sweep_at = state.admission.shed_at().map(|at| at.max(now() + SWEEP_PAUSE));
        state.sweep_at = sweep_at.and_then(|at| earliest([state.sweep_at, Some(at)]));
        timer.poll(cx, earliest([retry_at, state.sweep_at]))
    }

    /// Runs a handler until it first waits, and the rest of it as a task.
    fn run(&self, state: &mut State, responder: &Responder, token: Token, job: Job, call: Started) {
        history::connection(state.connection_id, |record| {
            record.started.push(service::id_of(job.request()));
            record.most_running = record.most_running.max(state.admission.running());
        });
        let (mut running, costs, began_at) = (responder.start(job), state.costs.clone(), now());
        let mut running = Box::pin(async move {
            let answer = (&mut running).await;
            if answer.is_result() {
                running.record_run(&costs, began_at, now());
            }
            answer
        });
        if let Some(answer) = (&mut running).now_or_never() {
            return state.finish(token, call, answer);
        }
        state.admission.suspended(call);
        let dispatcher = self.clone();
        spawn("handler", async move {
            let answer = running.await;
            dispatcher.change(|state| state.finish(token, call, answer));
        });
    }
}

impl State {
    fn finish(&mut self, token: Token, call: Started, answer: Answer) {
        self.admission.finished(call, &answer);
        self.deliver(token, answer);
    }

    fn refuse(&mut self, token: Token, job: Job) {
        let id = service::id_of(job.request());
        trace!("call {id} is shed");
        history::call(id, |record| record.is_shed = true);
        self.deliver(token, job.refuse_as_late());
    }

    fn deliver(&mut self, token: Token, answer: Answer) {
        if !self.is_closed && !answer.is_uneventful() {
            let backlog = self.admission.backlog();
            self.admission
                .set_backlog(Backlog { unsent: backlog.unsent + answer.size(), ..backlog });
            self.answers.push((token, answer));
            self.wake_connection();
        }
    }

    fn wake_connection(&mut self) {
        self.connection.take().into_iter().for_each(Waker::wake);
    }
}
