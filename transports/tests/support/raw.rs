//! A peer that speaks Netty framing byte by byte, written apart from the code under test.

use avro_ipc::codec::Encoder;
use avro_ipc::schema::Protocol;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::soon;

/// BOTH, with no protocol, hash or metadata.
pub const BOTH: [u8; 4] = [0; 4];
/// How a reply without handshake or metadata begins if it is a system error.
pub const SYSTEM_ERROR: [u8; 3] = [0, 1, 0];

pub fn encoded(write: impl FnOnce(&mut Encoder)) -> Vec<u8> {
    let mut out = Encoder::new();
    write(&mut out);
    out.into_vec()
}

/// A handshake request without metadata.
pub fn handshake(client_hash: [u8; 16], text: Option<&str>, server_hash: [u8; 16]) -> Vec<u8> {
    encoded(|out| {
        out.raw(&client_hash);
        out.long(text.is_some().into());
        text.into_iter().for_each(|text| out.string(text));
        out.raw(&server_hash);
        out.long(0);
    })
}

/// The handshake of a client that has the server's own protocol.
pub fn own_handshake(protocol: &Protocol) -> Vec<u8> {
    handshake(protocol.md5(), None, protocol.md5())
}

/// A request without handshake or metadata.
pub fn request(message: &str, parameters: impl FnOnce(&mut Encoder)) -> Vec<u8> {
    encoded(|out| {
        out.long(0);
        out.string(message);
        parameters(out);
    })
}

/// A successful reply without handshake or metadata.
pub fn response(value: impl FnOnce(&mut Encoder)) -> Vec<u8> {
    [vec![0, 0], encoded(value)].concat()
}

pub fn pack(serial: u32, buffers: &[&[u8]]) -> Vec<u8> {
    let mut bytes = [serial.to_be_bytes(), (buffers.len() as u32).to_be_bytes()].concat();
    for buffer in buffers {
        bytes.extend((buffer.len() as u32).to_be_bytes());
        bytes.extend(*buffer);
    }
    bytes
}

pub struct RawPeer<S = TcpStream>(pub S);

impl RawPeer {
    pub async fn connect(address: &str) -> Self {
        let stream = TcpStream::connect(address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self(stream)
    }

    /// Connects and handshakes as a client with the server's own protocol.
    pub async fn established(address: &str, protocol: &Protocol) -> Self {
        let mut peer = Self::connect(address).await;
        peer.send(0, &[own_handshake(protocol), request("", |_| {})].concat()).await;
        assert_eq!(peer.receive().await, Some((0, BOTH.to_vec())));
        peer
    }

    /// Accepts a client, and agrees to its handshake.
    pub async fn accept(listener: &TcpListener) -> Self {
        let mut peer = Self(soon(listener.accept()).await.unwrap().0);
        peer.0.set_nodelay(true).unwrap();
        let (serial, _) = peer.receive().await.unwrap();
        peer.send(serial, &BOTH).await;
        peer
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> RawPeer<S> {
    pub async fn send(&mut self, serial: u32, message: &[u8]) {
        self.0.write_all(&pack(serial, &[message])).await.unwrap();
    }

    /// The next serial and message, or `None` once the other side has closed.
    pub async fn receive(&mut self) -> Option<(u32, Vec<u8>)> {
        soon(async {
            let serial = self.0.read_u32().await.ok()?;
            let mut message = Vec::new();
            for _ in 0..self.0.read_u32().await.ok()? {
                let mut buffer = vec![0; self.0.read_u32().await.ok()? as usize];
                self.0.read_exact(&mut buffer).await.ok()?;
                message.extend(buffer);
            }
            Some((serial, message))
        })
        .await
    }
}

/// A listener for a hand-made server, and its Netty URL.
pub async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("netty://{}", listener.local_addr().unwrap());
    (listener, url)
}
