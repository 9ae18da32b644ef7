//! An address that stays a test's own while no server listens at it.

use std::net::{Ipv4Addr, SocketAddr};

use tempfile::TempDir;
use tokio::net::TcpSocket;

use crate::support::rig::Rig;

/// Connections are refused until a server starts here, and no other test is given the port.
pub struct Spot {
    pub url: String,
    bound: TcpSocket,
    _directory: TempDir,
}

impl Spot {
    pub fn new(url: &str) -> Self {
        let (bound, directory) = (TcpSocket::new_v4().unwrap(), tempfile::tempdir().unwrap());
        bound.set_reuseaddr(true).unwrap();
        bound.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let url = match url {
            "netty+unix://" => format!("{url}{}", directory.path().join("socket").display()),
            _ => at(url, bound.local_addr().unwrap()),
        };
        Self { url, bound, _directory: directory }
    }

    pub fn address(&self) -> SocketAddr {
        self.bound.local_addr().unwrap()
    }

    pub async fn serve(&self) -> Rig {
        Rig::start(&self.url).await
    }
}

/// One of the [`URLS`](super::URLS), with another host and port.
pub fn at(url: &str, place: impl ToString) -> String {
    url.replace("127.0.0.1:0", &place.to_string())
}

/// Like `on_every_transport!`, without the Unix socket, for tests that need an IP address.
#[macro_export]
macro_rules! on_every_tcp_transport {
    ($($test:ident),* $(,)?) => {
        mod tcp {
            use super::{$($test),*};
            $crate::on_every_transport!(@tcp [$($test)*]);
        }
    };
}
