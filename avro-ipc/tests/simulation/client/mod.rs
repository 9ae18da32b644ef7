//! A program that makes a client's planned calls, and then leaves.

mod connection;
mod driver;
mod transceiver;
mod wiretap;

use std::rc::Rc;
use std::sync::Arc;

use avro_ipc::proto::memory::MemoryBudget;
use avro_ipc::{Error, ErrorKind, Reply, Request};

use self::transceiver::Transceiver;
use crate::executor::{at, elapsed, sleep_until, spawn, until};
use crate::history::{self, trace};
use crate::scenario::{CallPlan, Scenario};
use crate::server::Server;
use crate::service;

const ATTEMPTS: usize = 3;

pub(crate) fn start(
    scenario: &Scenario,
    index: usize,
    server: &Rc<Server>,
    budget: &Arc<MemoryBudget>,
) {
    let plan = scenario.clients[index];
    let transceiver = Transceiver::new(scenario, plan.path, server.clone(), budget.clone());
    for call in scenario.calls.iter().filter(|call| call.client == index) {
        spawn("caller", make_call(transceiver.clone(), *call));
    }
    spawn("client", async move {
        sleep_until(at(plan.leaves_at)).await;
        if plan.closes {
            trace!("client {index} calls close");
            let result = transceiver.close().await;
            trace!("client {index}'s close gives {:?}", result.as_ref().map_err(Error::to_string));
            history::record(|history| history.closes[index] = Some((elapsed(), result)));
        }
    });
}

async fn make_call(transceiver: Rc<Transceiver>, plan: CallPlan) {
    let id = plan.id;
    sleep_until(at(plan.starts_at)).await;
    let call = service::call(&plan, async |request| with_retries(&transceiver, request).await);
    let result = match plan.dropped_at {
        Some(dropped_at) => until(at(dropped_at), call).await,
        None => Some(call.await),
    };
    match &result {
        Some(Ok(_)) => trace!("call {id} returns Ok"),
        Some(Err(error)) => trace!("call {id} fails, sent {}: {error}", error.may_have_been_sent()),
        None => trace!("call {id} is dropped"),
    }
    history::call(id, |record| (record.ended_at, record.result) = (elapsed(), result));
}

/// A call that was wrongly called unsent runs twice here, as it would through a real channel.
async fn with_retries(transceiver: &Rc<Transceiver>, request: Request) -> Result<Reply, Error> {
    for _ in 1..ATTEMPTS {
        match transceiver.call(&request).await {
            Err(error) if error.kind() == ErrorKind::Connection && !error.may_have_been_sent() => {
                trace!("call {} is tried again: {error}", service::id_of(&request));
            }
            result => return result,
        }
    }
    transceiver.call(&request).await
}
