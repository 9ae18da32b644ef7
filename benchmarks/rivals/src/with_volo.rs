//! The cart on volo-thrift, with TTHeader for its metadata and its unchecked binary codec.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use benchmark_harness::cart::{TRACE_KEY, TRACEPARENT, check_trace};
use benchmark_harness::{Client, Handler, Rpc};
use metainfo::{Forward, METAINFO, MetaInfo};
use tokio::net::TcpListener;
use volo::client::MkClient;
use volo::net::incoming::DefaultIncoming;
use volo::service::{BoxCloneService, Service};
use volo_thrift::client::ClientBuilder;
use volo_thrift::context::{CLIENT_CONTEXT_CACHE, ClientContext, ServerContext};
use volo_thrift::server::Server;
use volo_thrift::transport::pool;
use volo_thrift::{ClientError, ServerError};

use crate::thrift::{Cart, CartReply, CartRequest};

struct Shop(Handler);

impl Service<ServerContext, CartRequest> for Shop {
    type Response = CartReply;
    type Error = ServerError;

    async fn call(
        &self,
        _: &mut ServerContext,
        request: CartRequest,
    ) -> Result<CartReply, ServerError> {
        let trace = METAINFO.with(|metadata| metadata.borrow().get_upstream(TRACE_KEY));
        check_trace(trace.as_deref().map(str::as_bytes))?;
        self.0.run().await;
        Ok(CartReply { cart: Cart::sample(request.id) })
    }
}

pub(crate) async fn serve(listener: TcpListener, rpc: Rpc, multiplexed: bool) -> Result<()> {
    let server = Server::new(Shop(rpc.handler)).multiplex(multiplexed);
    server.run(DefaultIncoming::from(listener)).await.map_err(|error| anyhow!(error))
}

type Channel = volo_thrift::Client<
    BoxCloneService<ClientContext, CartRequest, Option<CartReply>, ClientError>,
>;

/// Has the builder return its client as it is.
struct Unwrapped;

impl MkClient<Channel> for Unwrapped {
    type Target = Channel;

    fn mk_client(&self, channel: Channel) -> Channel {
        channel
    }
}

/// One connection if `MULTIPLEXED`, and otherwise a pool with one for each call in flight.
pub(crate) struct Caller<const MULTIPLEXED: bool>(Channel);

impl<const MULTIPLEXED: bool> Client for Caller<MULTIPLEXED> {
    type Order = i64;

    async fn connect(_: Rpc, address: &str) -> Result<Self> {
        let address: SocketAddr = address.parse()?;
        let channel =
            ClientBuilder::<_, _, _, CartRequest, CartReply, _, _, _>::new("shop", Unwrapped)
                .address(address)
                .multiplex(MULTIPLEXED)
                // By default the pool drops its connections while the other systems take their turns.
                .pool_config(pool::Config::default().timeout(Duration::from_secs(24 * 3600)))
                // Otherwise each call starts a timer.
                .rpc_timeout(None)
                .disable_timeout_layer()
                .build();
        Ok(Self(channel))
    }

    fn share(&self) -> Option<Self> {
        Some(Self(self.0.clone()))
    }

    async fn cart(&mut self, id: i64) -> Result<()> {
        let mut metadata = MetaInfo::new();
        metadata.set_transient(TRACE_KEY, TRACEPARENT);
        let mut context = self.0.make_cx("cart", false);
        let call = self.0.call(&mut context, CartRequest { id });
        let reply = METAINFO.scope(RefCell::new(metadata), call).await?;
        // A generated stub hands its context back in the same way, for the next call to reuse.
        CLIENT_CONTEXT_CACHE.with_borrow_mut(|cache| {
            if cache.len() < cache.capacity() {
                cache.push(context);
            }
        });
        reply.context("the server closed the connection")?.cart.check(id)
    }
}
