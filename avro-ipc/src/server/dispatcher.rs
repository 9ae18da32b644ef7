//! The meeting point of a connection and the tasks that run its handlers.

use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Poll, Waker};

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::reaper::Reaper;
use super::{Acceptor, runner};
use crate::lock;
use crate::proto::memory::{Account, Charge, Usage};
use crate::proto::server::{Admission, Answer, Backlog, Policy, ServerConnection, Token, Work};

/// Runs one connection's handlers, each as if it were a task of its own.
///
/// Handlers run to their end even if this is dropped. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Dispatcher(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    acceptor: Acceptor,
    account: Arc<Account>,
    state: Mutex<State>,
}

/// Where an answer goes.
#[derive(Debug)]
pub(super) enum Recipient {
    Stream(Token),
    Caller(oneshot::Sender<(Answer, Charge)>),
}

/// Whether some task will take the next call from the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Runner {
    None,
    /// One has been spawned and has not run yet.
    Scheduled,
    /// The one with this number is at work.
    Active(u64),
}

#[derive(Debug)]
pub(super) struct State {
    pub(super) admission: Admission<Recipient>,
    pub(super) runner: Runner,
    pub(super) has_watchdog: bool,
    /// Whether the runner last found that the next call has to wait.
    pub(super) is_held_up: bool,
    pub(super) reaper: Option<Reaper>,
    /// The answers that a stream has yet to collect, and their size.
    answers: Vec<(Token, Answer)>,
    answers_size: usize,
    charge: Charge,
    /// Whether the connection has gone, and collects no more.
    is_closed: bool,
    /// Woken by an answer, by room to read again, and by the end of the last handler.
    pub(super) connection: Option<Waker>,
}

impl Dispatcher {
    pub(super) fn new(acceptor: Acceptor, policy: Policy) -> Self {
        let account = acceptor.budget().account();
        let state = Mutex::new(State {
            admission: Admission::new(policy, acceptor.0.costs.clone(), &account),
            runner: Runner::None,
            has_watchdog: false,
            is_held_up: false,
            reaper: None,
            answers: Vec::new(),
            answers_size: 0,
            charge: account.charge(Usage::Replies),
            is_closed: false,
            connection: None,
        });
        Self(Arc::new(Shared { acceptor, account, state }))
    }

    #[inline]
    pub(super) fn acceptor(&self) -> &Acceptor {
        &self.0.acceptor
    }

    /// The connection's share of the memory budget.
    #[inline]
    pub fn account(&self) -> &Arc<Account> {
        &self.0.account
    }

    #[inline]
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0.state)
    }

    /// Queues the work that a [`ServerConnection`] has read.
    #[inline]
    pub fn dispatch(&self, work: impl IntoIterator<Item = (Token, Work)>) {
        self.enqueue(work.into_iter().map(|(token, work)| (Recipient::Stream(token), work)));
    }

    #[inline]
    pub(super) fn enqueue(&self, work: impl IntoIterator<Item = (Recipient, Work)>) {
        let mut state = self.state();
        work.into_iter().for_each(|(recipient, work)| state.admission.push(recipient, work));
        runner::wake(self, state);
    }

    /// Whether the queue has room for more calls.
    pub fn wants_input(&self) -> bool {
        self.state().admission.wants_input()
    }

    /// Hands the finished answers to `connection`, and says whether more input is wanted. `waker`
    /// is woken when there is something new.
    pub fn collect(&self, connection: &mut ServerConnection, waker: &Waker, now: Instant) -> bool {
        let mut state = self.state();
        if state.connection.as_ref().is_none_or(|stored| !stored.will_wake(waker)) {
            state.connection = Some(waker.clone());
        }
        let wants_input = state.admission.wants_input();
        connection.on_progress(state.admission.progress(), now);
        if state.answers.is_empty() {
            return wants_input;
        }
        let (answers, size) = (std::mem::take(&mut state.answers), state.answers_size);
        drop(state);
        answers.into_iter().for_each(|(token, answer)| connection.answer(token, answer));
        // The connection has now been charged for them.
        let mut state = self.state();
        state.resize_answers(|total| total - size);
        wants_input
    }

    /// Notes what the connection has not managed to write, which holds back further calls.
    pub fn set_backlog(&self, backlog: Backlog) {
        let mut state = self.state();
        let unsent = backlog.unsent + state.answers_size;
        state.admission.set_backlog(Backlog { unsent, ..backlog });
        runner::wake(self, state);
    }

    /// Notes that the connection has gone. Queued calls still run, and their answers are dropped.
    pub fn close(&self) {
        let mut state = self.state();
        state.is_closed = true;
        state.admission.close();
        let answers = std::mem::take(&mut state.answers);
        state.resize_answers(|_| 0);
        runner::wake(self, state);
        drop(answers);
    }

    /// Whether no call is queued or running.
    pub fn is_idle(&self) -> bool {
        self.state().is_idle()
    }

    /// Waits until the connection has been [closed](Self::close) and its last call has ended.
    pub async fn finished(&self) {
        poll_fn(|cx| {
            let mut state = self.state();
            state.connection = Some(cx.waker().clone());
            if state.is_finished() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}

impl State {
    /// Whether there is a runner that is not just waiting, and so may block its thread.
    #[inline]
    pub(super) fn may_be_in_handler(&self) -> bool {
        self.runner != Runner::None && !self.is_held_up
    }

    fn is_idle(&self) -> bool {
        self.admission.queued() + self.admission.running() == 0
    }

    /// Whether the connection has gone, and its last call has ended.
    #[inline]
    pub(super) fn is_finished(&self) -> bool {
        self.is_closed && self.is_idle()
    }

    /// Whether holding back the handler that answers `recipient` saves memory. It does not if the
    /// answer will be dropped, or if finished answers wait for this one.
    pub(super) fn can_wait(&self, recipient: &Recipient) -> bool {
        match recipient {
            Recipient::Stream(token) => {
                !self.is_closed && self.admission.backlog().awaited != Some(*token)
            }
            Recipient::Caller(caller) => !caller.is_closed(),
        }
    }

    #[inline]
    fn resize_answers(&mut self, resize: impl FnOnce(usize) -> usize) {
        self.answers_size = resize(self.answers_size);
        self.charge.set(self.answers_size);
    }

    /// Sends an answer on its way. Says whether the connection has to be woken for it.
    #[inline]
    pub(super) fn deliver(&mut self, recipient: Recipient, answer: Answer) -> bool {
        match recipient {
            Recipient::Stream(_) if self.is_closed || answer.is_uneventful() => false,
            Recipient::Stream(token) => {
                let (size, backlog) = (answer.size(), self.admission.backlog());
                self.answers.push((token, answer));
                self.resize_answers(|total| total + size);
                self.admission.set_backlog(Backlog { unsent: backlog.unsent + size, ..backlog });
                true
            }
            Recipient::Caller(caller) => {
                let charge = self.charge.account().charge_for(Usage::Replies, answer.size());
                // The caller may have left.
                drop(caller.send((answer, charge)));
                false
            }
        }
    }
}
