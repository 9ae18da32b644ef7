//! The transceiver of a channel that is made from a tower service.

use std::sync::Arc;

use crate::layer::Next;
use crate::proto::time::timed_out;
use crate::{Metadata, Reply, ReplyFuture, Request, Transceiver};

pub(super) struct OverService {
    service: Next,
}

impl OverService {
    pub(super) fn new(service: Next) -> Self {
        Self { service }
    }
}

impl Transceiver for OverService {
    fn transceive(self: Arc<Self>, request: Request) -> ReplyFuture {
        Box::pin(async move {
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
}
