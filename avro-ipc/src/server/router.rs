//! Several services on one port.

use std::sync::Arc;

use crate::Responder;
use crate::layer::RpcLayer;

/// Serves several protocols on one port, on any transport.
///
/// The full name of the client's protocol chooses the service, so clients need no change. A client
/// of any other protocol runs nothing, and is told which ones are served. Each service keeps its
/// own layers, handshake metadata and [`sequential`](Responder::sequential).
///
/// ```
/// use avro_ipc::dynamic::{DynamicServer, Value};
/// use avro_ipc::schema::Protocol;
/// use avro_ipc::{Channel, Router};
///
/// let service = |text| {
///     DynamicServer::new(Protocol::parse(text).unwrap(), |_| async { Ok(Value::Null) })
/// };
/// let router = Router::new()
///     .route(service(r#"{"protocol": "Orders"}"#))
///     .route(service(r#"{"protocol": "Stock"}"#));
/// let channel = Channel::in_memory(router);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Router(Option<Responder>);

impl Router {
    /// A router that has no service yet. It needs one before it can be served.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a service, or all those of another router. A client that asks for the server's protocol
    /// without naming one is given the first.
    ///
    /// # Panics
    /// If its protocol's full name is routed already.
    #[track_caller]
    pub fn route(self, service: impl Into<Responder>) -> Self {
        let added = service.into().check_protocol_name();
        let Some(mut all) = self.0 else { return Self(Some(added)) };
        for service in added.services.iter() {
            for name in service.offer.names() {
                assert_unused(&all, name);
            }
            Arc::make_mut(&mut all.services).push(service.clone());
        }
        Self(Some(all))
    }

    /// Sends the clients of the protocol called `old` to the service that is routed as `current`,
    /// for a protocol that has been renamed. Both are full names.
    ///
    /// # Panics
    /// If `old` is routed already, or `current` is not.
    #[track_caller]
    pub fn alias(self, old: &str, current: &str) -> Self {
        let mut all = Responder::from(self);
        assert_unused(&all, old);
        let services = Arc::make_mut(&mut all.services);
        let Some(service) = services.iter_mut().find(|it| it.offer.is_named(current)) else {
            panic!("the router has no service {current:?} to give the alias {old:?}");
        };
        service.offer.aliases.push(old.to_owned());
        Self(Some(all))
    }

    /// Wraps all the services in one instance of a tower layer, so that they share its state, such
    /// as a concurrency limit. [`Request::protocol`](crate::Request::protocol) tells them apart.
    ///
    /// # Panics
    /// If the router has no service.
    #[must_use]
    #[track_caller]
    pub fn layer(self, layer: impl RpcLayer) -> Responder {
        Responder::from(self).layer(layer)
    }
}

#[track_caller]
fn assert_unused(all: &Responder, name: &str) {
    let is_used = all.services.iter().any(|service| service.offer.is_named(name));
    assert!(!is_used, "the router already has a service for the protocol {name:?}");
}

impl From<Router> for Responder {
    /// # Panics
    /// If the router has no service.
    #[track_caller]
    fn from(router: Router) -> Self {
        router.0.expect("the router has no service; add one with Router::route")
    }
}
