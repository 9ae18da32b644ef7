//! A program that makes a client's planned calls, and then leaves.

mod balancer;
mod connection;
mod driver;
mod transceiver;
mod wiretap;

use std::rc::Rc;
use std::sync::Arc;

use avro_ipc::Error;
use avro_ipc::proto::memory::MemoryBudget;

use self::balancer::Balancer;
use self::transceiver::Transceiver;
use crate::executor::{at, elapsed, sleep_until, spawn, until};
use crate::history::{self, trace};
use crate::scenario::{CallPlan, Scenario};
use crate::server::Server;
use crate::service;

pub(crate) fn start(
    scenario: &Scenario,
    index: usize,
    servers: &[Rc<Server>],
    budget: &Arc<MemoryBudget>,
) {
    let plan = scenario.clients[index];
    let connect = |server| Transceiver::new(scenario, plan.path, server, budget.clone());
    let transceivers = servers.iter().cloned().map(connect).collect();
    let balancer = Balancer::new(transceivers, &scenario.client_limits);
    for call in scenario.calls.iter().filter(|call| call.client == index) {
        spawn("caller", make_call(balancer.clone(), *call));
    }
    spawn("client", async move {
        sleep_until(at(plan.leaves_at)).await;
        if plan.closes {
            trace!("client {index} calls close");
            let result = balancer.close().await;
            trace!("client {index}'s close gives {:?}", result.as_ref().map_err(Error::to_string));
            history::record(|history| history.closes[index] = Some((elapsed(), result)));
        }
    });
}

async fn make_call(balancer: Rc<Balancer>, plan: CallPlan) {
    let id = plan.id;
    sleep_until(at(plan.starts_at)).await;
    let call = service::call(&plan, async |request| balancer.call(&request).await);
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
