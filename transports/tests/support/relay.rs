//! Carries what a bare peer writes through TLS or HTTP/2, which it cannot speak itself.

use std::net::SocketAddr;
use std::sync::Arc;

use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper::service::service_fn;
use hyper::{Request, Version};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio_rustls::TlsConnector;
use tower::BoxError;

use super::pki::TRUSTED;
use super::rig::address_of;

/// Returns the address of a listener that runs `relay` on each of `count` connections.
async fn listen<F>(count: usize, relay: impl Fn(TcpStream) -> F + Send + 'static) -> SocketAddr
where
    F: Future<Output = Result<(), BoxError>> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        for _ in 0..count {
            let (stream, _) = listener.accept().await.unwrap();
            stream.set_nodelay(true).unwrap();
            tokio::spawn(relay(stream));
        }
    });
    address
}

async fn dial(address: &str) -> TcpStream {
    let stream = TcpStream::connect(address).await.unwrap();
    stream.set_nodelay(true).unwrap();
    stream
}

/// An address at which the encrypted server at `url` can be reached once, in the clear.
pub async fn before_server(url: &str) -> SocketAddr {
    let url = url.to_owned();
    listen(1, move |plain| encrypt(plain, url.clone())).await
}

async fn encrypt(mut plain: TcpStream, url: String) -> Result<(), BoxError> {
    let connector = TlsConnector::from(TRUSTED.http2_client());
    let mut tls = connector.connect("127.0.0.1".try_into()?, dial(address_of(&url)).await).await?;
    if !url.starts_with("https") {
        return Ok(copy_bidirectional(&mut plain, &mut tls).await.map(drop)?);
    }
    let (sender, connection) = http2::handshake(TokioExecutor::new(), TokioIo::new(tls)).await?;
    tokio::spawn(connection);
    let forward = service_fn(|mut request: Request<Incoming>| {
        (*request.uri_mut(), *request.version_mut()) = (url.parse().unwrap(), Version::HTTP_2);
        request.headers_mut().remove("host");
        sender.clone().send_request(request)
    });
    let server = hyper::server::conn::http1::Builder::new();
    Ok(server.serve_connection(TokioIo::new(plain), forward).await?)
}

/// An address at which a client of `url`'s kind reaches the bare server at `address`.
pub async fn before_bare_server(address: SocketAddr, url: &str) -> SocketAddr {
    let is_http = url.starts_with("https");
    listen(usize::MAX, move |stream| decrypt(stream, address.to_string(), is_http)).await
}

async fn decrypt(stream: TcpStream, address: String, is_http: bool) -> Result<(), BoxError> {
    let mut tls = TRUSTED.issue("127.0.0.1").http2_acceptor().accept(stream).await?;
    if !is_http {
        return Ok(copy_bidirectional(&mut tls, &mut dial(&address).await).await.map(drop)?);
    }
    let kept = Arc::new(Mutex::new(None::<http1::SendRequest<Incoming>>));
    let forward = service_fn(|request| {
        let (kept, address) = (kept.clone(), address.clone());
        async move {
            let mut kept = kept.lock().await;
            if let Some(sender) = &mut *kept
                && sender.ready().await.is_ok()
            {
                return sender.send_request(request).await;
            }
            let (sender, connection) = http1::handshake(TokioIo::new(dial(&address).await)).await?;
            tokio::spawn(connection);
            kept.insert(sender).send_request(request).await
        }
    });
    let server = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
    Ok(server.serve_connection(TokioIo::new(tls), forward).await?)
}
