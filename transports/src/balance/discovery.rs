//! Sets of endpoints that change while a channel is in use.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use avro_ipc::proto::memory::MemoryBudget;
use avro_ipc::{Error, ErrorKind};

use super::{Balancer, Endpoint};
use crate::net::address::{Address, Place};
use crate::net::dialer::{Patience, Route};
use crate::net::socket::within;
use crate::settings::invalid;
use crate::{Connector, lock};

const DNS_INTERVAL: Duration = Duration::from_secs(10);
/// The interval while an endpoint is down, when the name has probably moved.
const DNS_INTERVAL_WHILE_FAILING: Duration = Duration::from_secs(1);

/// Changes the servers that a channel from [`Connector::balance_changing`] calls.
#[derive(Clone)]
pub struct Endpoints {
    pub(crate) connector: Connector,
    pub(crate) budget: Arc<MemoryBudget>,
    pub(crate) balancer: Weak<Balancer>,
}

impl Endpoints {
    /// Replaces the set. Endpoints that stay keep their connections, and calls in flight on
    /// those that go still finish.
    ///
    /// # Errors
    /// Fails, and changes nothing, if a URL cannot be used.
    pub fn set(&self, urls: impl IntoIterator<Item: AsRef<str>>) -> Result<(), Error> {
        let addresses =
            urls.into_iter().map(|url| url.as_ref().parse()).collect::<Result<Vec<_>, _>>()?;
        self.update(addresses.into_iter().map(|address| (address, self.connector.named_route())))
    }

    fn update(&self, wanted: impl Iterator<Item = (Address, Route)>) -> Result<(), Error> {
        let Some(balancer) = self.balancer.upgrade() else { return Ok(()) };
        let current: Vec<_> = lock(&balancer.members).set.endpoints().cloned().collect();
        let keep_or_make = |(address, route): (Address, Route)| {
            let (key, name) = match &route {
                Route::Pinned(found) => (found.to_string(), found.to_string()),
                _ => (format!("{:?} {}", address.dialect, address.url()), address.to_string()),
            };
            match current.iter().find(|endpoint| endpoint.key == key) {
                Some(endpoint) => Ok(endpoint.clone()),
                None => {
                    let patience = Some(self.patience(key.clone()));
                    let transport =
                        self.connector.transport(address, route, patience, &self.budget)?;
                    Ok::<_, Error>(Endpoint::new(key, name, transport.into_transceiver()))
                }
            }
        };
        balancer.replace(wanted.map(keep_or_make).collect::<Result<_, _>>()?);
        Ok(())
    }

    /// Lets the endpoint with this `key` give up a slow dial while another is in service.
    fn patience(&self, key: String) -> Patience {
        let balancer = self.balancer.clone();
        Patience::new(move || {
            balancer.upgrade().is_some_and(|balancer| {
                lock(&balancer.members).set.in_service().any(|other| other.key != key)
            })
        })
    }

    /// Makes the set all the addresses of a name. An answer without any changes nothing.
    pub(crate) async fn resolve(&self, address: &Address) -> Result<(), Error> {
        let Place::Tcp { host, port } = &address.place else {
            return Err(invalid(format!("{address} has no name to resolve")));
        };
        let lookup = self.connector.resolver_or_default()(host.clone(), *port);
        let unresolved = |cause| {
            Error::caused_by(ErrorKind::Connection, format!("cannot resolve {host}"), cause)
                .unsent()
        };
        let limit = self.connector.limits.connect_timeout;
        let found =
            within(limit, "connect_timeout", "the lookup", lookup).await.map_err(unresolved)?;
        if found.is_empty() {
            return Err(unresolved(std::io::Error::other("the name has no address")));
        }
        self.update(found.into_iter().map(|found| (address.clone(), Route::Pinned(found))))
    }

    /// Keeps resolving the name until the channel is dropped.
    pub(crate) async fn follow(self, address: Address) {
        let mut waited = Duration::ZERO;
        loop {
            tokio::time::sleep(DNS_INTERVAL_WHILE_FAILING).await;
            waited += DNS_INTERVAL_WHILE_FAILING;
            let has_trouble = |balancer: Arc<Balancer>| lock(&balancer.members).set.has_trouble();
            let Some(has_trouble) = self.balancer.upgrade().map(has_trouble) else { return };
            if has_trouble || waited >= DNS_INTERVAL {
                waited = Duration::ZERO;
                if let Err(error) = self.resolve(&address).await {
                    tracing::warn!(target: "avro_ipc", %error, "keeping the last known addresses");
                }
            }
        }
    }
}

impl fmt::Debug for Endpoints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoints").finish_non_exhaustive()
    }
}
