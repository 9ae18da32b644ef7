//! Echoes with no RPC in them: the most that tokio's sockets and hyper allow.

use std::convert::Infallible;

use anyhow::{Result, ensure};
use benchmark_harness::sample::MIB;
use benchmark_harness::{Client, Message, Rpc};
use bytes::{Bytes, BytesMut};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{HOST, HeaderValue};
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

/// About the size of the reply to `get`.
const USER_SIZE: usize = 48;

/// About the size of the reply to `cart`.
const CART_SIZE: usize = 480;

/// More than a small payload needs. A read that leaves room shows tokio that the socket is
/// drained, which saves it a system call.
const ROOM: usize = 512;

fn payload<const SIZE: usize>(id: i64) -> [u8; SIZE] {
    let mut bytes = [0; SIZE];
    bytes[..8].copy_from_slice(&id.to_le_bytes());
    bytes
}

async fn echo(stream: &mut TcpStream, payload: &[u8]) -> Result<()> {
    stream.write_all(payload).await?;
    let mut buffer = [0; ROOM];
    let mut filled = 0;
    while filled < payload.len() {
        let count = stream.read(&mut buffer[filled..]).await?;
        ensure!(count > 0, "the connection closed");
        filled += count;
    }
    ensure!(buffer[..filled] == *payload, "the echo differs");
    Ok(())
}

/// Sends back what arrives as it arrives, without waiting for a whole message.
pub(crate) async fn serve_tcp(listener: TcpListener, rpc: Rpc) -> Result<()> {
    let room = if matches!(rpc.message, Message::Blob(_)) { MIB } else { ROOM };
    loop {
        let mut stream = listener.accept().await?.0;
        tokio::spawn(async move {
            let mut buffer = Vec::with_capacity(room);
            while let Ok(1..) = stream.read_buf(&mut buffer).await {
                rpc.handler.run().await;
                stream.write_all(&buffer).await?;
                buffer.clear();
            }
            anyhow::Ok(())
        });
    }
}

pub(crate) struct PingPong(TcpStream, BytesMut);

impl Client for PingPong {
    type Order = i64;

    async fn connect(_: Rpc, address: &str) -> Result<Self> {
        Ok(Self(crate::socket::connect(address).await?, BytesMut::new()))
    }

    fn share(&self) -> Option<Self> {
        None
    }

    async fn get(&mut self, id: i64) -> Result<()> {
        echo(&mut self.0, &payload::<USER_SIZE>(id)).await
    }

    async fn cart(&mut self, id: i64) -> Result<()> {
        echo(&mut self.0, &payload::<CART_SIZE>(id)).await
    }

    async fn blob(&mut self, data: &Bytes) -> Result<Bytes> {
        let ((mut reader, mut writer), echo) = (self.0.split(), &mut self.1);
        // This takes the last echo's buffer back, since the caller has dropped that.
        echo.reserve(data.len());
        let read = async {
            while echo.len() < data.len() {
                ensure!(reader.read_buf(echo).await? > 0, "the connection closed");
            }
            Ok(())
        };
        tokio::try_join!(async { Ok(writer.write_all(data).await?) }, read)?;
        Ok(self.1.split().freeze())
    }
}

/// Small messages are faster in one buffer than vectored, so both sides turn that off.
pub(crate) async fn serve_http(listener: TcpListener) -> Result<()> {
    let echo = service_fn(|request: Request<Incoming>| async {
        let body = request.into_body().collect().await.unwrap_or_default();
        Ok::<_, Infallible>(Response::new(Full::new(body.to_bytes())))
    });
    loop {
        let stream = listener.accept().await?.0;
        tokio::spawn(Builder::new().writev(false).serve_connection(TokioIo::new(stream), echo));
    }
}

pub(crate) struct HttpEcho(SendRequest<Full<Bytes>>, HeaderValue);

impl Client for HttpEcho {
    type Order = i64;

    async fn connect(_: Rpc, address: &str) -> Result<Self> {
        let stream = crate::socket::connect(address).await?;
        let (sender, connection) =
            http1::Builder::new().writev(false).handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(Self(sender, address.parse()?))
    }

    fn share(&self) -> Option<Self> {
        None
    }

    async fn get(&mut self, id: i64) -> Result<()> {
        let payload = payload::<USER_SIZE>(id);
        let body = Full::new(Bytes::copy_from_slice(&payload));
        let request = Request::post("/").header(HOST, &self.1).body(body)?;
        self.0.ready().await?;
        let echo = self.0.send_request(request).await?.into_body().collect().await?;
        ensure!(echo.to_bytes() == payload[..], "the echo differs");
        Ok(())
    }
}
