//! The client's and the server's state machines against each other, on a simulated network.
//!
//! A seed fixes the scenario, the order of tasks and so the whole run. `SIMULATION_SEEDS=COUNT` or
//! `SIMULATION_SEEDS=COUNT@FIRST` chooses the seeds.
//!
//! | Module | Holds |
//! |---|---|
//! | `scenario` | What a seed decides: the calls, the paths, the limits and the faults |
//! | `executor` | Tasks and timers in virtual time |
//! | `tcp`, `network` | One TCP connection; dialling, proxies and faults |
//! | `client`, `server` | The drivers, which mirror those of `avro-ipc-transports` |
//! | `service` | The requests and their handlers |
//! | `history`, `invariants` | What happened, and the guarantees that it must meet |

mod client;
mod executor;
mod history;
mod invariants;
mod network;
mod scenario;
mod server;
mod service;
mod tcp;

use std::panic::catch_unwind;
use std::rc::Rc;

use avro_ipc::proto::memory::MemoryBudget;

use crate::history::History;
use crate::scenario::Scenario;
use crate::server::Server;

const DEFAULT_SEEDS: &str = "3000";

/// Plays a seed's scenario, and says which guarantee it broke, if any.
fn simulate(seed: u64, is_traced: bool) -> (History, Result<(), String>) {
    let scenario = Rc::new(Scenario::new(seed));
    history::begin(&scenario, is_traced);
    executor::begin(seed);
    let played = catch_unwind(std::panic::AssertUnwindSafe(|| play(&scenario)));
    let history = history::take();
    let played = played.unwrap_or_else(|_| Err("a task panicked".to_owned()));
    let verdict = played.and_then(|()| invariants::check(&scenario, &history));
    (history, verdict)
}

fn play(scenario: &Scenario) -> Result<(), String> {
    let server = Server::start(scenario);
    let client_budget = MemoryBudget::new(&scenario.client_limits);
    for index in 0..scenario.clients.len() {
        client::start(scenario, index, &server, &client_budget);
    }
    executor::run()?;
    match (server.budget().used(), client_budget.used()) {
        (0, 0) => Ok(()),
        held => Err(format!("the server and the clients still hold {held:?} bytes")),
    }
}

#[test]
fn the_guarantees_hold() {
    let seeds = std::env::var("SIMULATION_SEEDS").unwrap_or_else(|_| DEFAULT_SEEDS.to_owned());
    let (count, first) = seeds.split_once('@').unwrap_or((&seeds, "0"));
    let number = |text: &str| text.parse::<u64>().expect("SIMULATION_SEEDS is COUNT[@FIRST]");
    for seed in (number(first)..).take(number(count) as usize) {
        if let (_, Err(failure)) = simulate(seed, false) {
            let (scenario, trace) = (Scenario::new(seed), simulate(seed, true).0.trace());
            panic!(
                "{scenario}\n{trace}\nseed {seed}: {failure}\nSIMULATION_SEEDS=1@{seed} repeats it"
            );
        }
    }
}

#[test]
fn a_seed_always_gives_the_same_run() {
    for seed in 0..30 {
        let trace = simulate(seed, true).0.trace();
        assert!(!trace.is_empty());
        assert_eq!(trace, simulate(seed, true).0.trace(), "seed {seed}");
    }
}

/// A guarantee would also hold if the scenarios never put it to the test.
#[test]
fn the_scenarios_reach_the_hard_cases() {
    let mut missing = vec![
        "is full",
        "pauses",
        "half-closes",
        "resets, and discards",
        "is dropped",
        "is cancelled",
        "is tried again",
        "waiting for the call to be sent",
        "waiting for a reply",
        "close gives Ok",
        "close gives Err",
        "the server has drained",
        "the server gives up",
    ];
    for seed in 0..300 {
        let trace = simulate(seed, true).0.trace();
        missing.retain(|event| !trace.contains(event));
    }
    assert_eq!(missing, [""; 0]);
}
