//! A peer that speaks any of the framings byte by byte, written apart from the code under test.

use avro_ipc::schema::Protocol;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::raw::{BOTH, RawPeer, SYSTEM_ERROR, encoded, own_handshake, request};
use super::rig::{HTTP, NETTY, SASL, SOCKET, address_of, has_tls};
use super::{relay, soon};

/// ANONYMOUS, with an empty trace string.
pub const SASL_START: &[u8] = b"\0\0\0\0\x09ANONYMOUS\0\0\0\0";
const SASL_COMPLETE: [u8; 5] = [3, 0, 0, 0, 0];

/// Whether `url` is a framing's own, with no TLS or compression around it.
pub fn is_bare(url: &str) -> bool {
    [NETTY, SOCKET, SASL, HTTP].contains(&url)
}

/// How one side wraps the messages that it sends.
#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    Netty,
    Plain,
    HttpRequest,
    HttpResponse,
}

impl Framing {
    pub fn of_client(url: &str) -> Self {
        match url {
            _ if url.starts_with("netty") => Self::Netty,
            _ if url.starts_with("http") => Self::HttpRequest,
            _ => Self::Plain,
        }
    }

    pub fn of_server(url: &str) -> Self {
        if url.starts_with("http") { Self::HttpResponse } else { Self::of_client(url) }
    }

    pub fn is_http(self) -> bool {
        matches!(self, Self::HttpRequest | Self::HttpResponse)
    }

    /// The HTTP head for a body of `length` bytes. The other framings have none.
    pub fn http_head(self, length: usize) -> Vec<u8> {
        let start = match self {
            Self::HttpRequest => "POST /rpc HTTP/1.1\r\nHost: test",
            Self::HttpResponse => "HTTP/1.1 200 OK",
            Self::Netty | Self::Plain => return Vec::new(),
        };
        format!("{start}\r\nContent-Length: {length}\r\n\r\n").into_bytes()
    }

    fn header(self, serial: u32, size: usize) -> Vec<u8> {
        match self {
            Self::Netty => [serial, 1, size as u32].map(u32::to_be_bytes).concat(),
            _ => [&self.http_head(size + 8)[..], &(size as u32).to_be_bytes()].concat(),
        }
    }

    /// What follows a message's last byte.
    pub fn terminator(self) -> &'static [u8] {
        if self == Self::Netty { &[] } else { &[0; 4] }
    }

    pub fn frame(self, serial: u32, message: &[u8]) -> Vec<u8> {
        [&self.header(serial, message.len()), message, self.terminator()].concat()
    }
}

pub struct BarePeer<S = TcpStream> {
    pub stream: BufReader<S>,
    pub framing: Framing,
    /// For the next message sent. A server takes it from the last call, and a client expects it back.
    pub serial: u32,
    is_client: bool,
    /// The handshake that every message repeats over HTTP, once one is agreed.
    greeting: Vec<u8>,
}

impl BarePeer {
    /// A relay adds the TLS, and the HTTP/2, that `url` may need.
    pub async fn connect(url: &str) -> Self {
        let address = match has_tls(url) {
            true => relay::before_server(url).await.to_string(),
            false => address_of(url).to_owned(),
        };
        Self::client(RawPeer::connect(&address).await.0, url).await
    }

    pub async fn accept(listener: &TcpListener, url: &str) -> Self {
        let (stream, _) = soon(listener.accept()).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self::server(stream, url).await
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> BarePeer<S> {
    fn new(stream: S, framing: Framing, is_client: bool) -> Self {
        let stream = BufReader::with_capacity(512, stream);
        Self { stream, framing, serial: 1, is_client, greeting: Vec::new() }
    }

    /// A client that is past SASL, and has yet to handshake.
    pub async fn client(stream: S, url: &str) -> Self {
        let mut peer = Self::new(stream, Framing::of_client(url), true);
        if url.starts_with("avro") {
            peer.write(SASL_START).await;
            let mut answer = [0; 5];
            soon(peer.stream.read_exact(&mut answer)).await.unwrap();
            assert_eq!(answer, SASL_COMPLETE);
        }
        peer
    }

    /// A server that is past SASL, and has yet to read a handshake.
    pub async fn server(stream: S, url: &str) -> Self {
        let mut peer = Self::new(stream, Framing::of_server(url), false);
        if url.starts_with("avro") {
            assert_eq!(soon(peer.stream.read_u8()).await.unwrap(), 0);
            for _mechanism_then_trace in 0..2 {
                soon(peer.read_buffer(&mut Vec::new())).await.unwrap();
            }
            peer.write(&SASL_COMPLETE).await;
        }
        peer
    }

    /// Handshakes as a client with the server's own protocol.
    pub async fn greet(mut self, protocol: &Protocol) -> Self {
        self.send(&[own_handshake(protocol), request("", |_| {})].concat()).await;
        assert_eq!(self.receive().await, Some(BOTH.to_vec()));
        if self.framing.is_http() {
            self.greeting = own_handshake(protocol);
        }
        self
    }

    /// Agrees to the client's handshake.
    pub async fn agree(mut self) -> Self {
        if self.framing.is_http() {
            self.greeting = BOTH.to_vec();
        } else {
            self.receive().await.unwrap();
            self.send(&BOTH).await;
        }
        self
    }

    pub fn frame(&self, message: &[u8]) -> Vec<u8> {
        let header = self.framing.header(self.serial, self.greeting.len() + message.len());
        [&header, &self.greeting, message, self.framing.terminator()].concat()
    }

    /// Begins a message of `size` bytes in all, which is `before` and then one `bytes` value.
    /// Also returns the size of that value, none of which is included.
    pub fn begin_blob(&self, before: &[u8], size: usize) -> (Vec<u8>, usize) {
        let beginning = |data: usize| {
            let length = encoded(|out| out.long(data as i64));
            [&self.greeting, before, &length].concat()
        };
        let data = size - beginning(size - 16).len();
        ([self.framing.header(self.serial, size), beginning(data)].concat(), data)
    }

    pub async fn write(&mut self, bytes: &[u8]) {
        self.stream.write_all(bytes).await.unwrap();
        self.stream.flush().await.unwrap();
    }

    pub async fn send(&mut self, message: &[u8]) {
        self.write(&self.frame(message)).await;
    }

    /// The next message, or `None` once the other side has closed. An HTTP status other than 200
    /// comes as a system error that holds the whole response.
    pub async fn receive(&mut self) -> Option<Vec<u8>> {
        if self.framing != Framing::Netty {
            return soon(self.read_without_serial()).await;
        }
        let (serial, message) = RawPeer(&mut self.stream).receive().await?;
        assert!(!self.is_client || serial == self.serial, "the reply has the serial {serial}");
        self.serial = serial;
        Some(message)
    }

    async fn read_without_serial(&mut self) -> Option<Vec<u8>> {
        let mut head = String::new();
        while self.framing.is_http() && !head.ends_with("\r\n\r\n") {
            self.stream.read_line(&mut head).await.ok().filter(|&size| size > 0)?;
        }
        if head.starts_with("HTTP") && !head.starts_with("HTTP/1.1 200") {
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
            let mut page = vec![0; length.unwrap().parse().unwrap()];
            self.stream.read_exact(&mut page).await.ok()?;
            return Some([&SYSTEM_ERROR, head.as_bytes(), &page].concat());
        }
        let mut message = Vec::new();
        while self.read_buffer(&mut message).await? > 0 {}
        if self.is_client && !self.greeting.is_empty() {
            assert!(message.drain(..BOTH.len()).eq(BOTH));
        }
        Some(message)
    }

    async fn read_buffer(&mut self, message: &mut Vec<u8>) -> Option<usize> {
        let mut buffer = vec![0; self.stream.read_u32().await.ok()? as usize];
        let size = self.stream.read_exact(&mut buffer).await.ok()?;
        message.extend(buffer);
        Some(size)
    }
}
