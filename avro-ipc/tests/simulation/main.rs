//! The client's and the server's state machines against each other, on a simulated network.
//!
//! A seed fixes the scenario, the order of tasks and so the whole run. `SIMULATION_SEEDS=COUNT` or
//! `SIMULATION_SEEDS=COUNT@FIRST` chooses the seeds. The long scenarios, of several servers and of
//! overload, take the first hundredth of them.
//!
//! | Module | Holds |
//! |---|---|
//! | `scenario` | What a seed decides: the calls, the paths, the limits, the faults and the bad servers |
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

/// A kind of scenario. Those with many calls are played for only a part of the seeds.
struct Family {
    scenario: fn(u64) -> Scenario,
    one_seed_in: u64,
}

const HAZARDS: Family = Family { scenario: Scenario::hazards, one_seed_in: 1 };
const FLEET: Family = Family { scenario: Scenario::fleet, one_seed_in: 100 };
const OVERLOAD: Family = Family { scenario: Scenario::overload, one_seed_in: 100 };

impl Family {
    /// Plays a seed's scenario, and says which guarantee it broke, if any.
    fn simulate(&self, seed: u64, is_traced: bool) -> (History, Result<(), String>) {
        let scenario = Rc::new((self.scenario)(seed));
        history::begin(&scenario, is_traced);
        executor::begin(seed);
        let played = catch_unwind(std::panic::AssertUnwindSafe(|| play(&scenario)));
        let history = history::take();
        let played = played.unwrap_or_else(|_| Err("a task panicked".to_owned()));
        let verdict = played.and_then(|()| invariants::check(&scenario, &history));
        (history, verdict)
    }

    fn trace(&self, seed: u64) -> String {
        self.simulate(seed, true).0.trace()
    }

    fn check(&self) {
        let seeds = std::env::var("SIMULATION_SEEDS").unwrap_or_else(|_| DEFAULT_SEEDS.to_owned());
        let (count, first) = seeds.split_once('@').unwrap_or((&seeds, "0"));
        let number = |text: &str| text.parse::<u64>().expect("SIMULATION_SEEDS is COUNT[@FIRST]");
        for seed in (number(first)..).take(number(count).div_ceil(self.one_seed_in) as usize) {
            if let (_, Err(failure)) = self.simulate(seed, false) {
                let (scenario, trace) = ((self.scenario)(seed), self.trace(seed));
                panic!(
                    "{scenario}\n{trace}\nseed {seed}: {failure}\nSIMULATION_SEEDS=1@{seed} repeats it"
                );
            }
        }
    }

    /// The `events` that no trace of the first `seeds` has.
    fn missing<'a>(&self, seeds: u64, events: &[&'a str]) -> Vec<&'a str> {
        let mut missing = events.to_vec();
        for seed in 0..seeds {
            if !missing.is_empty() {
                let trace = self.trace(seed);
                missing.retain(|event| !trace.contains(event));
            }
        }
        missing
    }
}

fn play(scenario: &Scenario) -> Result<(), String> {
    let servers: Vec<_> = scenario.servers.iter().map(|it| Server::start(scenario, *it)).collect();
    let client_budget = MemoryBudget::new(&scenario.client_limits);
    for index in 0..scenario.clients.len() {
        client::start(scenario, index, &servers, &client_budget);
    }
    executor::run()?;
    match (servers.iter().map(|server| server.budget().used()).sum(), client_budget.used()) {
        (0_usize, 0) => Ok(()),
        held => Err(format!("the servers and the clients still hold {held:?} bytes")),
    }
}

#[test]
fn the_guarantees_hold() {
    HAZARDS.check();
}

#[test]
fn the_guarantees_hold_with_bad_servers() {
    FLEET.check();
}

#[test]
fn the_guarantees_hold_under_overload() {
    OVERLOAD.check();
}

#[test]
fn a_seed_always_gives_the_same_run() {
    for (family, seeds) in [(HAZARDS, 30), (FLEET, 1), (OVERLOAD, 1)] {
        for seed in 0..seeds {
            let trace = family.trace(seed);
            assert!(!trace.is_empty());
            assert_eq!(trace, family.trace(seed), "seed {seed}");
        }
    }
}

/// A guarantee would also hold if the scenarios never put it to the test.
#[test]
fn the_scenarios_reach_the_hard_cases() {
    let hazards = [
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
    let fleet =
        ["as Failing", "as Unreachable", "as NotReady", "is a trial", "is taken back", ": Refused"];
    assert_eq!(HAZARDS.missing(300, &hazards), [""; 0]);
    assert_eq!(FLEET.missing(30, &fleet), [""; 0]);
    assert_eq!(OVERLOAD.missing(30, &["is shed", "and was not run"]), [""; 0]);
}
