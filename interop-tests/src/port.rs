//! Ports for servers that cannot choose their own, or that must come back on the same one.

use std::net::{Ipv4Addr, SocketAddr};

use socket2::{Domain, Socket, Type};

/// A free loopback port that the system gives to no other test while this value lives.
///
/// The socket is bound but not listening, so a server that sets `SO_REUSEADDR`, as Java, nginx
/// and tokio do, can listen there, and until one does connections are refused.
#[derive(Debug)]
pub struct ReservedPort(Socket);

impl Default for ReservedPort {
    fn default() -> Self {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).expect("a socket");
        socket.set_reuse_address(true).expect("SO_REUSEADDR");
        socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into()).expect("a free port");
        Self(socket)
    }
}

impl ReservedPort {
    /// The port's number.
    pub fn number(&self) -> u16 {
        self.address().port()
    }

    /// 127.0.0.1 and the port.
    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().ok().and_then(|address| address.as_socket()).expect("a bound socket")
    }
}
