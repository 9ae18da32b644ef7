//! The transceiver of a channel that is made from a tower service.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{CloseFuture, closed};
use crate::layer::Next;
use crate::proto::time::timed_out;
use crate::{Metadata, Reply, ReplyFuture, Request, Transceiver};

pub(super) struct OverService {
    service: Next,
    is_closed: AtomicBool,
}

impl OverService {
    pub(super) fn new(service: Next) -> Self {
        Self { service, is_closed: AtomicBool::new(false) }
    }
}

impl Transceiver for OverService {
    fn transceive(self: Arc<Self>, request: Request) -> ReplyFuture {
        Box::pin(async move {
            if self.is_closed.load(Relaxed) {
                return Err(closed());
            }
            // A service has no handshake, so it speaks whatever its client does.
            if request.is_ping() {
                return Ok(Reply::empty(
                    request.0.pairing.clone(),
                    request.0.index,
                    Metadata::new(),
                ));
            }
            let reply = request.context().until_deadline(self.service.run(request.clone())).await;
            reply.unwrap_or_else(|| Err(timed_out("a reply")))
        })
    }

    fn close(self: Arc<Self>) -> CloseFuture {
        self.is_closed.store(true, Relaxed);
        Box::pin(std::future::ready(Ok(())))
    }
}
