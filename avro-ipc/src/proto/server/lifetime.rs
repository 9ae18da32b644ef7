//! How long a server keeps a connection that works.

use std::time::Duration;

use tokio::time::Instant;

/// When a server has a client give up its connection. By default it never does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lifetime {
    /// How long it may carry no call.
    pub idle_timeout: Option<Duration>,
    /// When it is too old.
    pub ends_at: Option<Instant>,
}

impl Lifetime {
    /// A lifetime with these bounds.
    pub fn new(idle_timeout: Option<Duration>, ends_at: Option<Instant>) -> Self {
        Self { idle_timeout, ends_at }
    }
}
