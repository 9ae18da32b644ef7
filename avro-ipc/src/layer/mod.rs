//! Middleware for clients and servers.
//!
//! [`Channel::layer`](crate::Channel::layer) and [`Responder::layer`](crate::Responder::layer)
//! take any tower layer whose service can be cloned, and [`from_fn`] makes one from a closure.

mod from_fn;
#[cfg(feature = "metrics")]
mod metrics;
mod readiness;

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use tower::{BoxError, Layer, Service};

pub use self::from_fn::{FromFn, from_fn};
#[cfg(feature = "metrics")]
pub use self::metrics::Metrics;
use self::readiness::Queues;
use crate::{Error, Reply, ReplyFuture, Request};

/// The rest of the stack, as a layer sees it. It is a tower service that is always ready.
#[derive(Clone)]
pub struct Next(Arc<dyn Fn(Request) -> ReplyFuture + Send + Sync>);

impl Next {
    pub(crate) fn new(call: impl Fn(Request) -> ReplyFuture + Send + Sync + 'static) -> Self {
        Self(Arc::new(call))
    }

    /// Passes the call on.
    #[inline]
    pub fn run(&self, request: Request) -> ReplyFuture {
        (self.0)(request)
    }
}

impl Service<Request> for Next {
    type Response = Reply;
    type Error = Error;
    type Future = ReplyFuture;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> ReplyFuture {
        self.run(request)
    }
}

impl fmt::Debug for Next {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Next").finish_non_exhaustive()
    }
}

/// A tower service that takes a [`Request`], gives a [`Reply`], and is `Clone + Send + Sync`.
///
/// Each call clones the service and waits for it to be ready, so state that spans calls must be
/// shared between clones. Put tower's `BufferLayer` outside a layer whose service cannot be
/// cloned, such as `RateLimitLayer`.
pub trait RpcService {
    /// Hides the service's type, so that nothing above it has to be generic.
    fn into_next(self) -> Next;
}

impl<S> RpcService for S
where
    S: Service<Request, Response = Reply> + Clone + Send + Sync + 'static,
    S::Future: Send,
    S::Error: Into<BoxError>,
{
    fn into_next(self) -> Next {
        // Our own layers give a `Next` already, and need no second box per call.
        if let Some(next) = (&self as &dyn Any).downcast_ref::<Next>() {
            return next.clone();
        }
        let queues = Arc::new(Queues::default());
        Next::new(move |request| {
            let (mut service, queues) = (self.clone(), queues.clone());
            Box::pin(async move {
                queues.ready(&mut service, &request).await?;
                let reply = service.call(request);
                drop(service);
                reply.await.map_err(|error| Error::from_boxed(error.into()))
            })
        })
    }
}

/// A tower layer that fits a [`Channel`](crate::Channel) or a [`Responder`](crate::Responder):
/// any whose service is an [`RpcService`].
pub trait RpcLayer {
    /// Puts the layer around `inner`.
    fn wrap(self, inner: Next) -> Next;
}

impl<L: Layer<Next, Service: RpcService>> RpcLayer for L {
    fn wrap(self, inner: Next) -> Next {
        self.layer(inner).into_next()
    }
}
