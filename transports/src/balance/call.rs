//! Making the attempts at one call, one after another or hedged.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use avro_ipc::client::closed;
use avro_ipc::proto::balance::{Observation, Pick, Step, Ticket};
use avro_ipc::proto::time::instant_after;
use avro_ipc::{Error, ErrorKind, Outcome, Reply, Request, telemetry};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::{Balancer, Endpoint};
use crate::lock;

type Attempts<'a> = avro_ipc::proto::balance::Attempts<'a, Arc<Endpoint>>;

impl Balancer {
    pub(super) async fn call_only(self: Arc<Self>, request: Request) -> Result<Reply, Error> {
        let only = self.only.as_ref().expect("the channel has one endpoint");
        let result = only.transceiver.clone().transceive(request.clone()).await;
        match &result {
            Ok(reply) if reply.outcome() == Outcome::SystemError => {}
            Ok(_) => self.budget.deposit(),
            Err(_) => return Box::pin(self.call_only_again(only, &request, result)).await,
        }
        result
    }

    async fn call_only_again(
        self: &Arc<Self>,
        only: &Arc<Endpoint>,
        request: &Request,
        first: Result<Reply, Error>,
    ) -> Result<Reply, Error> {
        let (mut attempts, now) = (Attempts::new(request, &self.budget), Instant::now());
        attempts.begin(now, only);
        let step = attempts.on_result(now, only, false, first);
        self.in_turn(attempts, step).await
    }

    pub(super) async fn call(self: &Arc<Self>, request: &Request) -> Result<Reply, Error> {
        let mut attempts = Attempts::new(request, &self.budget);
        let _waiting;
        let mut pick = self.pick(&mut attempts);
        if matches!(pick, Pick::Wait(_)) {
            _waiting = self.waiting.enter(request);
            pick = Box::pin(self.pick_when_warm(&mut attempts)).await;
        }
        let Some(first) = Attempt::of(self, pick) else { return self.give_up(attempts).await };
        if let Some(delay) = attempts.hedge_after() {
            return Box::pin(self.hedged(attempts, first, delay)).await;
        }
        match first.send(request).await.settle(&mut attempts) {
            Step::Done(result) => result,
            step => Box::pin(self.in_turn(attempts, step)).await,
        }
    }

    /// Goes on from `step` with one attempt at a time.
    async fn in_turn(
        self: &Arc<Self>,
        mut attempts: Attempts<'_>,
        mut step: Step,
    ) -> Result<Reply, Error> {
        loop {
            match step {
                Step::Done(result) => return result,
                Step::Again(Duration::ZERO) => {}
                Step::Again(pause) => sleep(pause).await,
                Step::GiveUp => break,
            }
            let Some(next) = Attempt::of(self, self.pick(&mut attempts)) else { break };
            step = next.send(attempts.request()).await.settle(&mut attempts);
        }
        self.give_up(attempts).await
    }

    /// Starts one more attempt each time that `delay` passes without an answer.
    async fn hedged(
        self: &Arc<Self>,
        mut attempts: Attempts<'_>,
        first: Attempt<'_>,
        delay: Duration,
    ) -> Result<Reply, Error> {
        let request = attempts.request();
        let mut running = FuturesUnordered::from_iter([first.send(request)]);
        // When the next attempt is due, and whether it is a hedge.
        let hedge = || Some((instant_after(Instant::now(), delay), true));
        let mut next = hedge();
        loop {
            let due = async move {
                let (at, is_hedge) = next?;
                // A timer would round a wait of nothing up to a millisecond.
                if at > Instant::now() {
                    sleep_until(at).await;
                }
                Some(is_hedge)
            };
            tokio::select! {
                biased;
                Some(ended) = running.next() => match ended.settle(&mut attempts) {
                    Step::Done(result) => return result,
                    Step::Again(pause) => next = Some((Instant::now() + pause, false)),
                    Step::GiveUp => next = None,
                },
                Some(is_hedge) = due => {
                    if is_hedge {
                        attempts.hedge();
                    }
                    let attempt = Attempt::of(self, self.pick(&mut attempts));
                    next = attempt.as_ref().and_then(|_| hedge());
                    running.extend(attempt.map(|attempt| attempt.send(request)));
                }
                else => return self.give_up(attempts).await,
            }
        }
    }

    fn pick(self: &Arc<Self>, attempts: &mut Attempts<'_>) -> Pick<Arc<Endpoint>> {
        let now = Instant::now();
        let (pick, pings) = match &mut *lock(&self.members) {
            members if members.is_closed => return Pick::None,
            members => members.set.pick(now, attempts),
        };
        pings.into_iter().for_each(|ping| self.ping(ping, attempts.request().protocol()));
        if let (Pick::Endpoint(ticket), Some(reason)) = (&pick, attempts.reason()) {
            telemetry::retried(attempts.request(), reason, &ticket.endpoint.name);
        }
        pick
    }

    async fn pick_when_warm(self: &Arc<Self>, attempts: &mut Attempts<'_>) -> Pick<Arc<Endpoint>> {
        loop {
            let changed = pin!(self.changed.notified());
            match self.pick(attempts) {
                Pick::Wait(until) => drop(timeout_at(until, changed).await),
                pick => return pick,
            }
        }
    }

    fn give_up(
        &self,
        attempts: Attempts<'_>,
    ) -> impl Future<Output = Result<Reply, Error>> + use<> {
        let result = attempts.failure().unwrap_or_else(|| {
            Err(match lock(&self.members).is_closed {
                true => closed(),
                false => {
                    Error::new(ErrorKind::Connection, "the set of endpoints is empty").unreachable()
                }
            })
        });
        // The call may have failed without ever suspending, and a caller in a loop would starve the runtime.
        async {
            tokio::task::coop::consume_budget().await;
            result
        }
    }
}

/// An attempt that counts in its endpoint's load. If it is dropped unsettled, the set is told so.
struct Attempt<'a> {
    balancer: &'a Balancer,
    ticket: Ticket<Arc<Endpoint>>,
    is_finished: bool,
}

/// An attempt with its result.
struct Ended<'a>(Attempt<'a>, Result<Reply, Error>);

impl<'a> Attempt<'a> {
    fn of(balancer: &'a Balancer, pick: Pick<Arc<Endpoint>>) -> Option<Self> {
        let Pick::Endpoint(ticket) = pick else { return None };
        Some(Self { balancer, ticket, is_finished: false })
    }

    async fn send(self, request: &Request) -> Ended<'a> {
        let result = self.ticket.endpoint.transceiver.clone().transceive(request.clone()).await;
        Ended(self, result)
    }

    fn finish(&mut self, now: Instant, seen: Observation) {
        self.is_finished = true;
        let mut members = lock(&self.balancer.members);
        members.set.finish(now, &self.ticket, seen);
        self.balancer.unlock(members);
    }
}

impl Ended<'_> {
    /// Tells the set and the call's attempts, and says what follows.
    fn settle(self, attempts: &mut Attempts<'_>) -> Step {
        let (Self(mut attempt, result), now) = (self, Instant::now());
        attempt.finish(now, Observation::of(&result));
        attempts.on_result(now, &attempt.ticket.endpoint, attempt.ticket.is_trial, result)
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        if !self.is_finished {
            self.finish(Instant::now(), Observation::DROPPED);
        }
    }
}
