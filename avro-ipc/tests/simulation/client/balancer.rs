//! Choosing a server for each attempt at a call, and pinging those that are in doubt.

use std::cell::RefCell;
use std::rc::Rc;

use avro_ipc::proto::balance::{
    Attempts, EjectionReason, EndpointSet, Observation, PING_TIMEOUT, Pick, Retries, RetryBudget,
    Step, Ticket,
};
use avro_ipc::{Error, Limits, Reply, Request};
use tokio::sync::Notify;

use super::transceiver::Transceiver;
use crate::executor::{elapsed, now, random, sleep, spawn, until};
use crate::history::{self, trace};
use crate::service;

pub(super) struct Balancer {
    /// An endpoint is a place in this list.
    transceivers: Vec<Rc<Transceiver>>,
    set: RefCell<EndpointSet<usize>>,
    budget: RetryBudget,
    changed: Notify,
}

impl Balancer {
    pub(super) fn new(transceivers: Vec<Rc<Transceiver>>, limits: &Limits) -> Rc<Self> {
        let mut set = EndpointSet::new(random);
        set.replace(0..transceivers.len());
        let budget = RetryBudget::new(Retries::default(), limits).unwrap();
        Rc::new(Self { transceivers, set: RefCell::new(set), budget, changed: Notify::new() })
    }

    /// A call that was wrongly called unsent runs twice here, as it would through a real channel.
    pub(super) async fn call(self: &Rc<Self>, request: &Request) -> Result<Reply, Error> {
        let (id, mut attempts) = (service::id_of(request), Attempts::new(request, &self.budget));
        loop {
            let (pick, pings) = self.set.borrow_mut().pick(now(), &mut attempts);
            pings.into_iter().for_each(|ticket| self.ping(ticket, request));
            let ticket = match pick {
                Pick::Endpoint(ticket) => ticket,
                Pick::Wait(time) => {
                    until(time, self.changed.notified()).await;
                    continue;
                }
                Pick::None => break,
            };
            let (server, is_trial) = (ticket.endpoint, ticket.is_trial);
            if let Some(reason) = attempts.reason() {
                trace!("call {id} is tried again at server {server}: {reason:?}");
            } else if is_trial {
                trace!("call {id} is a trial of server {server}");
            }
            history::call(id, |record| record.attempts.push((server, elapsed())));
            let result = self.send(ticket, request).await;
            match attempts.on_result(now(), &server, is_trial, result) {
                Step::Done(result) => return result,
                Step::Again(pause) => sleep(pause).await,
                Step::GiveUp => break,
            }
        }
        attempts.failure().expect("a first attempt always finds an endpoint")
    }

    fn ping(self: &Rc<Self>, ticket: Ticket<usize>, call: &Request) {
        let (this, ping) = (self.clone(), Request::ping(call.protocol(), now() + PING_TIMEOUT));
        spawn("ping", async move {
            let _ = this.send(ticket, &ping).await;
            this.changed.notify_waiters();
        });
    }

    async fn send(&self, ticket: Ticket<usize>, request: &Request) -> Result<Reply, Error> {
        let mut attempt = Attempt { balancer: self, ticket, seen: Observation::DROPPED };
        let result = self.transceivers[attempt.ticket.endpoint].call(request).await;
        attempt.seen = Observation::of(&result);
        result
    }

    pub(super) async fn close(&self) -> Result<(), Error> {
        let mut outcome = Ok(());
        for transceiver in &self.transceivers {
            outcome = outcome.and(transceiver.close().await);
        }
        outcome
    }
}

/// Tells the set how an attempt ended, also if it is dropped.
struct Attempt<'a> {
    balancer: &'a Balancer,
    ticket: Ticket<usize>,
    seen: Observation,
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        let mut set = self.balancer.set.borrow_mut();
        set.finish(now(), &self.ticket, self.seen);
        for server in set.take_changes() {
            let reason = set.ejection(&server);
            match reason {
                Some(reason) => trace!("server {server} is ejected as {reason:?}"),
                None => trace!("server {server} is taken back"),
            }
            history::record(|history| history.ejections.push((elapsed(), server, reason)));
        }
        let is_failing = |server| set.ejection(server) == Some(EjectionReason::Failing);
        assert!(!set.endpoints().all(is_failing), "every server is ejected for failing");
    }
}
