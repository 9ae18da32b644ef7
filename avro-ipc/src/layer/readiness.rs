//! Waiting for a tower service to be ready, as a call does behind a concurrency limit.
//!
//! On a server only one call of each connection waits on the service, and the others wait behind
//! that one. So connections take turns, and one that floods the server delays only itself.

use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use tokio::time::timeout_at;
use tower::{BoxError, Service};

use crate::proto::server::too_late;
use crate::{Error, Request, lock};

/// The calls that wait for one service, by the number of their connection.
#[derive(Default)]
pub(super) struct Queues {
    by_connection: Mutex<HashMap<usize, Queue>>,
    is_any: AtomicBool,
}

/// The call that holds the lock is at the front. Tokio hands the lock on in order.
type Queue = Arc<tokio::sync::Mutex<()>>;

impl Queues {
    /// Waits until `service` is ready for `request`.
    ///
    /// # Errors
    /// Fails if the service does, or if the call becomes too late to start.
    pub(super) async fn ready<S>(&self, service: &mut S, request: &Request) -> Result<(), Error>
    where
        S: Service<Request, Error: Into<BoxError>> + Clone,
    {
        let Some(connection) = request.context().connection_number() else {
            return poll_fn(|cx| poll_ready(service, cx)).await;
        };
        if !self.is_any.load(Relaxed) {
            if let Poll::Ready(ready) = poll_fn(|cx| Poll::Ready(poll_ready(service, cx))).await {
                return ready;
            }
            // A service that has been polled holds a place, which belongs to the front of the queue.
            *service = service.clone();
        }
        Box::pin(self.wait(connection, service, request)).await
    }

    async fn wait<S>(&self, connection: usize, service: &mut S, call: &Request) -> Result<(), Error>
    where
        S: Service<Request, Error: Into<BoxError>>,
    {
        let place = self.join(connection);
        let ready = async {
            let _front = place.queue.lock().await;
            poll_fn(|cx| poll_ready(service, cx)).await
        };
        match call.latest_start() {
            Some(latest) => timeout_at(latest, ready).await.map_err(|_| too_late())??,
            None => ready.await?,
        }
        call.leave_queue()
    }

    fn join(&self, connection: usize) -> Place<'_> {
        let mut queues = lock(&self.by_connection);
        self.is_any.store(true, Relaxed);
        Place { queues: self, connection, queue: queues.entry(connection).or_default().clone() }
    }
}

fn poll_ready<S>(service: &mut S, cx: &mut Context<'_>) -> Poll<Result<(), Error>>
where
    S: Service<Request, Error: Into<BoxError>>,
{
    service.poll_ready(cx).map_err(|error| Error::from_boxed(error.into()))
}

/// A call's place in its connection's queue. The last one to leave removes the queue.
struct Place<'a> {
    queues: &'a Queues,
    connection: usize,
    queue: Queue,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut queues = lock(&self.queues.by_connection);
        // The count is exact only if every place lets go of the queue under the lock.
        if Arc::strong_count(&std::mem::take(&mut self.queue)) == 2 {
            queues.remove(&self.connection);
            self.queues.is_any.store(!queues.is_empty(), Relaxed);
        }
    }
}
