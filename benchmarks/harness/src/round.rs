//! One timed round: how it is asked for, and what it did.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::trial::Trial;

/// Work that is ready to be timed.
pub struct Rounds(pub(crate) Box<dyn FnMut(RoundSettings) -> Result<Round>>);

/// How to run one round.
#[derive(Clone, Copy)]
pub(crate) struct RoundSettings {
    pub(crate) length: Duration,
    /// One call in this many is timed.
    pub(crate) stride: u64,
}

/// What one round did.
#[derive(Debug, Default, Deserialize, Serialize)]
pub(crate) struct Round {
    pub(crate) calls: u64,
    pub(crate) seconds: f64,
    pub(crate) latencies_ns: Vec<u64>,
    /// Only a round with a schedule has one.
    pub(crate) trial: Option<Trial>,
}

impl Round {
    pub(crate) fn per_second(&self) -> f64 {
        self.calls as f64 / self.seconds
    }
}
