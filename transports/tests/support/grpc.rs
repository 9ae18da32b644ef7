//! A gRPC client that knows nothing of avro-ipc, and sends the bytes and headers that it is given.

use std::io::Write;

use avro_ipc::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use http::{HeaderMap, HeaderName, Request};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Body;
use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;

use super::rig::Rig;

pub const GZIP: (&str, &str) = ("grpc-encoding", "gzip");

#[derive(Clone)]
pub struct PlainClient(http2::SendRequest<BoxBody<Bytes, std::convert::Infallible>>);

#[derive(Debug)]
pub struct Answer {
    /// With the trailers.
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    /// The status, and whether the server promises that the call has not run.
    pub fn verdict(&self) -> (u32, bool) {
        let status = self.header("grpc-status").unwrap().parse().unwrap();
        (status, self.headers.contains_key("avro-ipc-not-started"))
    }

    pub fn text(&self) -> String {
        self.header("grpc-message").unwrap().replace("%20", " ")
    }
}

impl PlainClient {
    pub async fn connect(rig: &Rig) -> Self {
        let stream = TcpStream::connect(rig.address()).await.unwrap();
        stream.set_nodelay(true).unwrap();
        let (sender, connection) =
            http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await.unwrap();
        tokio::spawn(connection);
        Self(sender)
    }

    pub async fn call(&self, path: &str, headers: &[(&str, &str)], body: Vec<u8>) -> Answer {
        self.stream(path, headers, Full::from(body)).await
    }

    pub async fn stream(
        &self,
        path: &str,
        headers: &[(&str, &str)],
        body: impl Body<Data = Bytes, Error = std::convert::Infallible> + Send + Sync + 'static,
    ) -> Answer {
        let request = Request::post(format!("http://test{path}"));
        let mut request =
            request.header("content-type", "application/grpc").body(body.boxed()).unwrap();
        for (name, value) in headers {
            let name: HeaderName = name.parse().unwrap();
            request.headers_mut().insert(name, value.parse().unwrap());
        }
        let (mut head, body) = self.0.clone().send_request(request).await.unwrap().into_parts();
        let body = body.collect().await.unwrap();
        head.headers.extend(body.trailers().cloned().unwrap_or_default());
        Answer { headers: head.headers, body: body.to_bytes() }
    }
}

/// A message behind its prefix.
pub fn framed(message: &[u8]) -> Vec<u8> {
    [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Bytes that are compressed already, behind a prefix that says so.
pub fn compressed(bytes: &[u8]) -> Vec<u8> {
    [&[1], &framed(bytes)[1..]].concat()
}
