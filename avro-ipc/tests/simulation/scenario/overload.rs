//! More calls than one server can run, which come whether or not the earlier ones were answered.

use std::time::Duration;

use fastrand::Rng;

use super::{CallPlan, Handler, Scenario, chance, pick};

/// For how many runs of the handler the load lasts.
const ROUNDS: u32 = 60;

impl Scenario {
    pub(crate) fn overload(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let (workers, load) = (pick(rng, [1, 2]), pick(rng, [1.2, 2.0, 10.0]));
        let usual = Duration::from_millis(pick(rng, [10, 30, 100]));
        let (timeout, one_ways) = (usual * pick(rng, [5, 10]), pick(rng, [0, 5]));
        let (mut time, mut calls) = (Duration::ZERO, Vec::new());
        while time < usual * ROUNDS {
            let handler = Handler::Slow(usual.mul_f64(0.8 + 0.4 * rng.f64()));
            let call = CallPlan::small(calls.len(), time, timeout, handler);
            calls.push(CallPlan { is_one_way: chance(rng, one_ways), ..call });
            time += usual.mul_f64((0.5 + rng.f64()) / (load * f64::from(workers)));
        }
        let mut scenario = Self::on_a_good_network(rng, calls);
        (scenario.server_limits.max_in_flight, scenario.is_overloaded) = (workers as usize, true);
        scenario
    }
}
