//! The shop on tonic, with windows and frames large enough never to hold it back.

use std::fs;

use anyhow::Result;
use benchmark_harness::cart::{TRACE_KEY, TRACEPARENT, check_trace};
use benchmark_harness::sample::{self, EMAIL, MAX_MESSAGE, NAME};
use benchmark_harness::{Client, Handler, Rpc, Terms, scratch};
use bytes::Bytes;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tonic::metadata::MetadataValue;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Identity, Server, ServerTlsConfig};
use tonic::{Request, Response, Status};

use crate::protobuf::{Blob, Cart, Order, User, UserId};

#[allow(unreachable_pub)]
mod stubs {
    include!(concat!(env!("OUT_DIR"), "/bench.Shop.rs"));
}
use stubs::shop_client::ShopClient;
use stubs::shop_server::{Shop, ShopServer};

const WINDOW: u32 = 1 << 27;
const FRAME: u32 = 1 << 22;

#[tonic::async_trait]
impl Shop for Handler {
    async fn get(&self, request: Request<UserId>) -> Result<Response<User>, Status> {
        self.run().await;
        let id = request.into_inner().id;
        Ok(Response::new(User { id, name: NAME.into(), email: Some(EMAIL.into()) }))
    }

    async fn cart(&self, request: Request<UserId>) -> Result<Response<Cart>, Status> {
        check_trace(request.metadata().get(TRACE_KEY).map(MetadataValue::as_bytes))
            .map_err(|error| Status::invalid_argument(error.to_string()))?;
        self.run().await;
        Ok(Response::new(Cart::sample(request.into_inner().id)))
    }

    async fn order(&self, request: Request<Order>) -> Result<Response<Order>, Status> {
        Ok(Response::new(request.into_inner()))
    }

    async fn blob(&self, request: Request<Blob>) -> Result<Response<Blob>, Status> {
        Ok(Response::new(request.into_inner()))
    }
}

pub(crate) async fn serve(listener: TcpListener, rpc: Rpc) -> Result<()> {
    let mut server = Server::builder()
        .initial_stream_window_size(WINDOW)
        .initial_connection_window_size(WINDOW)
        .max_frame_size(FRAME)
        // By default, a few calls that time out before a busy server has read them end the connection.
        .http2_max_pending_accept_reset_streams(Some(usize::MAX));
    if rpc.transport.is_encrypted() {
        let (certificate, key) = scratch::certificate_and_key()?;
        let identity = Identity::from_pem(fs::read(certificate)?, fs::read(key)?);
        server = server.tls_config(ServerTlsConfig::new().identity(identity))?;
    }
    // One service needs no router.
    let service = ShopServer::new(rpc.handler).max_decoding_message_size(MAX_MESSAGE);
    let incoming = TcpIncoming::from(listener);
    Ok(server.serve_with_incoming(service, incoming).await?)
}

pub(crate) struct Caller(ShopClient<Channel>);

impl Client for Caller {
    type Order = Order;

    async fn connect(rpc: Rpc, address: &str) -> Result<Self> {
        let encrypted = rpc.transport.is_encrypted();
        let scheme = if encrypted { "https" } else { "http" };
        let mut endpoint = Channel::from_shared(format!("{scheme}://{address}"))?
            .initial_stream_window_size(WINDOW)
            .initial_connection_window_size(WINDOW)
            .max_frame_size(FRAME);
        if encrypted {
            let certificate = Certificate::from_pem(fs::read(scratch::certificate_and_key()?.0)?);
            endpoint = endpoint.tls_config(ClientTlsConfig::new().ca_certificate(certificate))?;
        }
        let address = address.to_owned();
        let connector = tower::service_fn(move |_| {
            let address = address.clone();
            async move { crate::socket::connect(&address).await.map(TokioIo::new) }
        });
        let channel = endpoint.connect_with_connector(connector).await?;
        Ok(Self(ShopClient::new(channel).max_decoding_message_size(MAX_MESSAGE)))
    }

    fn share(&self) -> Option<Self> {
        Some(Self(self.0.clone()))
    }

    async fn get(&mut self, id: i64) -> Result<()> {
        let user = self.0.get(UserId { id }).await?.into_inner();
        sample::check_user(id, user.id, &user.name, user.email.as_deref())
    }

    async fn try_get(&mut self, id: i64, terms: Terms) -> Result<bool> {
        let mut request = Request::new(UserId { id });
        request.set_timeout(terms.timeout);
        let Ok(user) = self.0.get(request).await.map(Response::into_inner) else {
            return Ok(false);
        };
        sample::check_user(id, user.id, &user.name, user.email.as_deref()).map(|()| true)
    }

    async fn cart(&mut self, id: i64) -> Result<()> {
        let mut request = Request::new(UserId { id });
        request.metadata_mut().insert(TRACE_KEY, MetadataValue::from_static(TRACEPARENT));
        self.0.cart(request).await?.into_inner().check(id)
    }

    async fn order(&mut self, order: Order) -> Result<Order> {
        Ok(self.0.order(order).await?.into_inner())
    }

    async fn blob(&mut self, data: &Bytes) -> Result<Bytes> {
        Ok(self.0.blob(Blob { data: data.clone() }).await?.into_inner().data)
    }
}
