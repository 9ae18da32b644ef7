//! The shop on tarpc, with bincode.

use std::time::Instant;

use anyhow::Result;
use benchmark_harness::cart::{TRACEPARENT, check_trace};
use benchmark_harness::sample::{self, EMAIL, MAX_MESSAGE, NAME};
use benchmark_harness::{Client, Handler, Rpc, Terms, Twist};
use bytes::Bytes;
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use tarpc::context::{self, Context};
use tarpc::serde_transport::{self, Transport};
use tarpc::server::{self, Channel};
use tarpc::tokio_serde::formats::Bincode;
use tarpc::tokio_util::codec::LengthDelimitedCodec;
use tokio::net::{TcpListener, TcpStream};

use crate::order::Order;

#[derive(Debug, Deserialize, Serialize)]
struct User {
    id: i64,
    name: String,
    email: Option<String>,
}

#[derive(Debug, Deserialize, Serialize)]
struct Cart {
    token: String,
    customer: String,
    address: String,
    lines: Vec<CartLine>,
}

#[derive(Debug, Deserialize, Serialize)]
struct CartLine {
    sku: String,
    title: String,
    quantity: i32,
    price_cents: i64,
}

benchmark_harness::impl_cart!(String::from);

#[tarpc::service]
trait Shop {
    async fn get(id: i64) -> User;
    /// tarpc has no metadata, so the trace context is a parameter.
    async fn cart(id: i64, traceparent: String) -> Result<Cart, String>;
    async fn order(order: Order) -> Order;
    async fn blob(data: Bytes) -> Bytes;
}

impl Shop for Handler {
    async fn get(self, _: Context, id: i64) -> User {
        self.run().await;
        User { id, name: NAME.into(), email: Some(EMAIL.into()) }
    }

    async fn cart(self, _: Context, id: i64, traceparent: String) -> Result<Cart, String> {
        check_trace(Some(traceparent.as_bytes())).map_err(|error| error.to_string())?;
        self.run().await;
        Ok(Cart::sample(id))
    }

    async fn order(self, _: Context, order: Order) -> Order {
        order
    }

    async fn blob(self, _: Context, data: Bytes) -> Bytes {
        data
    }
}

pub(crate) async fn serve(listener: TcpListener, rpc: Rpc) -> Result<()> {
    // Spawning each request, as tarpc's examples do, pays only if it waits or has a second core.
    // Several connections use every core without it.
    let spawns = rpc.connections == 1
        && (rpc.handler != Handler::Ready || rpc.twist == Some(Twist::Unpinned));
    loop {
        let config = server::Config { pending_response_buffer: rpc.callers.max(100) };
        let channel = config.channel(transport(listener.accept().await?.0));
        let requests = channel.execute(rpc.handler.serve());
        if spawns {
            tokio::spawn(requests.for_each(async |request| drop(tokio::spawn(request))));
        } else {
            tokio::spawn(requests.for_each_concurrent(None, |request| request));
        }
    }
}

fn transport<In, Out>(stream: TcpStream) -> Transport<TcpStream, In, Out, Bincode<In, Out>>
where
    In: for<'de> Deserialize<'de>,
    Out: Serialize,
{
    let framed = LengthDelimitedCodec::builder().max_frame_length(MAX_MESSAGE).new_framed(stream);
    serde_transport::new(framed, Bincode::default())
}

pub(crate) struct Caller(ShopClient);

impl Client for Caller {
    type Order = Order;

    async fn connect(rpc: Rpc, address: &str) -> Result<Self> {
        let mut config = tarpc::client::Config::default();
        config.pending_request_buffer = config.pending_request_buffer.max(rpc.callers);
        let transport = transport(crate::socket::connect(address).await?);
        Ok(Self(ShopClient::new(config, transport).spawn()))
    }

    fn share(&self) -> Option<Self> {
        Some(Self(self.0.clone()))
    }

    async fn get(&mut self, id: i64) -> Result<()> {
        let user = self.0.get(context::current(), id).await?;
        sample::check_user(id, user.id, &user.name, user.email.as_deref())
    }

    async fn try_get(&mut self, id: i64, terms: Terms) -> Result<bool> {
        let mut context = context::current();
        context.deadline = Instant::now() + terms.timeout;
        let Ok(user) = self.0.get(context, id).await else { return Ok(false) };
        sample::check_user(id, user.id, &user.name, user.email.as_deref()).map(|()| true)
    }

    async fn cart(&mut self, id: i64) -> Result<()> {
        let cart = self.0.cart(context::current(), id, TRACEPARENT.into()).await?;
        cart.map_err(anyhow::Error::msg)?.check(id)
    }

    async fn order(&mut self, order: Order) -> Result<Order> {
        Ok(self.0.order(context::current(), order).await?)
    }

    async fn blob(&mut self, data: &Bytes) -> Result<Bytes> {
        Ok(self.0.blob(context::current(), data.clone()).await?)
    }
}
