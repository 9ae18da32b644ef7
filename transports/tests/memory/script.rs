//! Peers that send what they were given and read nothing.

use std::io::Write;

use avro_ipc::Bytes;
use avro_ipc::schema::md5;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use tokio::io::{AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio_rustls::TlsConnector;
use tower::BoxError;

use crate::site::WarehouseClient;
use crate::support::bare::{Framing, SASL_START};
use crate::support::pki::TRUSTED;
use crate::support::raw::{handshake, own_handshake, request};
use crate::support::rig::has_tls;
use crate::urls::{DEFLATE, HTTPS, SASL};

/// The handshake of a client with the server's protocol.
pub(crate) fn usual_handshake() -> Vec<u8> {
    own_handshake(&WarehouseClient::protocol())
}

/// The handshake of a client with the protocol in `text`.
pub(crate) fn handshake_with(text: &str) -> Vec<u8> {
    handshake(md5(text.as_bytes()), Some(text), WarehouseClient::protocol().md5())
}

/// What a peer sends, made in advance and shared, so that the peer itself takes little memory.
/// Over HTTP/2 each piece is the body of a request.
#[derive(Clone)]
pub(crate) struct Script(pub(crate) Vec<Bytes>);

impl Script {
    /// A handshake, and then `count` times the same call.
    pub(crate) fn new(url: &str, handshake: &[u8], call: &[u8], count: usize) -> Self {
        let framing = if url == HTTPS { Framing::Plain } else { Framing::of_client(url) };
        let frame = |parts: &[&[u8]]| Bytes::from(framing.frame(1, &parts.concat()));
        let mut pieces = Vec::new();
        if url.starts_with("http") {
            pieces.resize(count, frame(&[handshake, call]));
        } else {
            pieces.extend((url == SASL).then_some(SASL_START.into()));
            pieces.push(frame(&[handshake, &request("", |_| {})]));
            pieces.extend(std::iter::repeat_n(frame(&[call]), count));
        }
        Self(pieces).packed_for(url)
    }

    /// Compresses the script, if `url` asks for that.
    pub(crate) fn packed_for(self, url: &str) -> Self {
        if url != DEFLATE {
            return self;
        }
        let mut out = ZlibEncoder::new(Vec::new(), Compression::fast());
        self.0.iter().for_each(|piece| out.write_all(piece).unwrap());
        out.flush().unwrap();
        Self(vec![out.get_ref().clone().into()])
    }

    /// Sends as much as the server takes, and stays connected.
    pub(crate) async fn play(self, url: &str, pipe: DuplexStream) -> Result<(), BoxError> {
        if !has_tls(url) {
            return self.write(pipe).await;
        }
        let connector = TlsConnector::from(TRUSTED.http2_client());
        let mut tls = connector.connect("127.0.0.1".try_into()?, pipe).await?;
        tls.get_mut().1.set_buffer_limit(Some(4096));
        if url != HTTPS {
            return self.write(tls).await;
        }
        let (mut sender, connection) = h2::client::handshake(tls).await?;
        let post = async {
            let mut unread = Vec::new();
            for body in self.0 {
                sender = sender.ready().await?;
                let head = http::Request::post(url).body(())?;
                let (response, mut stream) = sender.send_request(head, false)?;
                stream.send_data(body, true)?;
                unread.push(response);
            }
            std::future::pending().await
        };
        tokio::select! {
            ended = connection => Ok(ended?),
            failed = post => failed,
        }
    }

    async fn write(self, mut out: impl AsyncWrite + Unpin) -> Result<(), BoxError> {
        for piece in &self.0 {
            out.write_all(piece).await?;
        }
        out.flush().await?;
        std::future::pending().await
    }
}
