//! What is particular to datagrams.

mod client;
mod server;
mod settings;

use std::net::SocketAddr;

use tokio::net::UdpSocket;

use crate::support::bare::Framing;
use crate::support::soon;

const UDP: &str = "udp://127.0.0.1:0";
const LIMIT: usize = 16_384;
const NAMES_THE_LIMIT: &str = "limit of 16384 bytes for a UDP datagram";

/// A peer that a test plays by hand.
struct Scripted(UdpSocket);

impl Scripted {
    async fn new() -> Self {
        Self(UdpSocket::bind("127.0.0.1:0").await.unwrap())
    }

    fn url(&self) -> String {
        format!("udp://{}", self.0.local_addr().unwrap())
    }

    async fn send(&self, to: SocketAddr, parts: &[&[u8]]) {
        self.0.send_to(&Framing::Plain.frame(0, &parts.concat()), to).await.unwrap();
    }

    /// A whole datagram, and its sender.
    async fn receive(&self) -> (Vec<u8>, SocketAddr) {
        let mut datagram = Vec::with_capacity(2 * LIMIT);
        let (_, sender) = soon(self.0.recv_buf_from(&mut datagram)).await.unwrap();
        (datagram, sender)
    }

    fn has_datagram(&self) -> bool {
        avro_ipc_transports::socket2::SockRef::from(&self.0).peek_sender().is_ok()
    }
}
