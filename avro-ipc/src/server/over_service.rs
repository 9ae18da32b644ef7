//! Handing a server's calls to a tower service, which may be handlers, layers or a proxy.

use tokio::time::Instant;
use tower::load_shed::error::Overloaded;

use crate::layer::Next;
use crate::{Error, ErrorKind, Reply, ReplyFuture, Request, lock};

/// The call counts as started from here on, unless the service itself says that it has refused it.
pub(super) fn serve_by(service: &Next, request: Request) -> ReplyFuture {
    if let Err(late) = request.check_in_time(Instant::now()) {
        return Box::pin(std::future::ready(Err(late)));
    }
    let call = request.context().call.get().cloned().unwrap_or_default();
    let count = move |change| {
        let mut state = lock(&call.shared);
        state.starts = state.starts.saturating_add_signed(change);
    };
    count(1);
    let reply = service.run(request);
    Box::pin(async move {
        let result = reply.await;
        if is_refusal(&result) {
            count(-1);
        }
        // A proxy whose backend is slow or away has no bug, and its client should know.
        result.map_err(|error| match error.kind() {
            ErrorKind::Timeout | ErrorKind::Connection if error.is_private() => {
                let status = error.status();
                error.with_status(status)
            }
            _ => error,
        })
    })
}

fn is_refusal(result: &Result<Reply, Error>) -> bool {
    match result {
        Ok(reply) => reply.0.verdict.is_refusal,
        // That error may come from something that the service called after it had begun.
        Err(error) if error.cause().is_some_and(|cause| cause.is::<Overloaded>()) => false,
        Err(error) => error.disclose().0.is_refusal,
    }
}
