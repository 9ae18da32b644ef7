//! A layer made from an async closure.

use std::fmt;
use std::sync::Arc;

use tower::Layer;

use super::{Next, RpcService};
use crate::{Error, Reply, ReplyFuture, Request};

/// Makes a layer, for a client or a server, from an async closure.
///
/// ```
/// use avro_ipc::SystemError;
///
/// let require_token = avro_ipc::layer::from_fn(|request, next| async move {
///     if request.metadata().get("token").is_none() {
///         return Err(SystemError::new("a token is required").into());
///     }
///     next.run(request).await
/// });
/// ```
pub fn from_fn<F, Fut>(around: F) -> FromFn
where
    F: Fn(Request, Next) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<Reply, Error>> + Send + 'static,
{
    FromFn(Arc::new(move |request, next| Box::pin(around(request, next))))
}

/// The layer that [`from_fn`] makes.
#[derive(Clone)]
pub struct FromFn(Arc<dyn Fn(Request, Next) -> ReplyFuture + Send + Sync>);

impl<S: RpcService> Layer<S> for FromFn {
    type Service = Next;

    fn layer(&self, inner: S) -> Next {
        let (around, inner) = (self.0.clone(), inner.into_next());
        Next::new(move |request| around(request, inner.clone()))
    }
}

impl fmt::Debug for FromFn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FromFn").finish_non_exhaustive()
    }
}
