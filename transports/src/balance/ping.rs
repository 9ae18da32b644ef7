//! Pinging endpoints in the background, so that no call has to find out whether they answer.

use std::sync::{Arc, Weak};

use avro_ipc::Request;
use avro_ipc::proto::balance::{Observation, PING_TIMEOUT, Ticket};
use avro_ipc::schema::Protocol;
use tokio::time::Instant;

use super::{Balancer, Endpoint};
use crate::lock;

/// A ping that is under way. It reports when it is dropped, as it also is if its runtime stops.
struct Ping {
    balancer: Weak<Balancer>,
    ticket: Ticket<Arc<Endpoint>>,
    seen: Observation,
}

impl Balancer {
    #[cold]
    pub(super) fn ping(self: &Arc<Self>, ticket: Ticket<Arc<Endpoint>>, protocol: &Protocol) {
        let request = Request::ping(protocol, Instant::now() + PING_TIMEOUT);
        let ping = Ping { balancer: Arc::downgrade(self), ticket, seen: Observation::DROPPED };
        tokio::spawn(ping.run(request));
    }
}

impl Ping {
    async fn run(mut self, request: Request) {
        let Endpoint { transceiver, leaving, .. } = &*self.ticket.endpoint;
        let answer = async { transceiver.clone().transceive(request).await };
        if let Some(result) = leaving.run_until_cancelled(answer).await {
            self.seen = Observation::of(&result);
        }
    }
}

impl Drop for Ping {
    fn drop(&mut self) {
        if let Some(balancer) = self.balancer.upgrade() {
            let mut members = lock(&balancer.members);
            members.set.finish(Instant::now(), &self.ticket, self.seen);
            balancer.unlock(members);
            balancer.changed.notify_waiters();
        }
    }
}
