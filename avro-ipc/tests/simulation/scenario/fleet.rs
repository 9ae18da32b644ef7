//! Steady calls to several servers, of which some are in trouble for a time.

use std::time::Duration;

use fastrand::Rng;

use super::{CallPlan, Handler, Scenario, chance, pick};

const SECOND: Duration = Duration::from_secs(1);
/// The longest ejection, a ping that is under way, and time for a few calls.
pub(crate) const TAKEN_BACK_WITHIN: Duration = Duration::from_secs(35);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Symptom {
    /// Two-way calls run, and end with a system error.
    Fails,
    /// Two-way calls are refused.
    Refuses,
    /// No packet gets through, though connections are accepted.
    Frozen,
    DropsSyns,
    NotReady,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Trouble {
    pub(crate) symptom: Symptom,
    pub(crate) from: Duration,
    pub(crate) until: Duration,
}

impl Trouble {
    pub(crate) fn covers(&self, time: Duration) -> bool {
        (self.from..self.until).contains(&time)
    }
}

impl Scenario {
    pub(crate) fn fleet(seed: u64) -> Self {
        use Symptom::*;
        let rng = &mut Rng::with_seed(seed);
        let mut servers = vec![None; rng.usize(2..=4)];
        let troubled = pick(rng, [1, 1, 1, 2, servers.len()]);
        // Servers that share a fault, such as a database that is down, also show it alike.
        let symptoms = [Fails, Fails, Refuses, Frozen, DropsSyns, NotReady];
        let shared = rng.bool().then(|| pick(rng, symptoms));
        for server in &mut servers[..troubled] {
            let from = SECOND * pick(rng, [0, 1, 3]);
            let symptom = shared.unwrap_or_else(|| pick(rng, symptoms));
            *server = Some(Trouble { symptom, from, until: from + SECOND * rng.u32(10..15) });
        }
        let healed_at = servers.iter().flatten().map(|trouble| trouble.until).max();
        let (healed_at, one_ways) = (healed_at.unwrap_or_default(), pick(rng, [0, 30]));
        let (mut time, mut calls) = (Duration::ZERO, Vec::new());
        while time < healed_at + TAKEN_BACK_WITHIN + 5 * SECOND {
            let handler = Handler::Slow(Duration::from_millis(rng.u64(..50)));
            let call = CallPlan::small(calls.len(), time, SECOND / 5, handler);
            calls.push(CallPlan { is_one_way: chance(rng, one_ways), ..call });
            // Few calls are enough to show that a server is taken back.
            time += Duration::from_millis(rng.u64(..if time < healed_at { 50 } else { 400 }));
        }
        Self { servers, ..Self::on_a_good_network(rng, calls) }
    }
}
