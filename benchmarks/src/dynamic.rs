//! The shop with no generated code: values that are checked against the protocol as they go.

use anyhow::{Context, Result};
use avro_ipc::dynamic::{DynamicClient, DynamicServer, Invocation, Value};
use avro_ipc::{Avro, Responder};
use benchmark_harness::sample::{self, EMAIL, NAME};
use benchmark_harness::{Client, Echoed, Rpc};

use crate::generated::{self, ShopClient};
use crate::{network, typed};

pub(crate) fn service() -> Responder {
    DynamicServer::new(ShopClient::protocol(), |call| async { Ok(answer(call)?) }).into()
}

fn answer(call: Invocation) -> Result<Value> {
    if call.message().name() == "get" {
        let id = call.parameters()["id"].clone();
        return Ok(Value::object([("id", id), ("name", NAME.into()), ("email", EMAIL.into())]));
    }
    Ok(std::mem::take(call.into_parameters().get_mut("order").context("there is no order")?))
}

pub(crate) struct Caller(DynamicClient);

impl Client for Caller {
    type Order = Order;

    async fn connect(rpc: Rpc, url: &str) -> Result<Self> {
        Ok(Self(DynamicClient::new(
            ShopClient::protocol(),
            network::connect(rpc, url, service).await?,
        )))
    }

    fn share(&self) -> Option<Self> {
        Some(Self(self.0.clone()))
    }

    async fn get(&mut self, id: i64) -> Result<()> {
        let user = self.0.call("get", &Value::object([("id", id.into())])).await?;
        let name = user["name"].as_str().unwrap_or_default();
        sample::check_user(id, user["id"].as_i64().unwrap_or(-1), name, user["email"].as_str())
    }

    async fn order(&mut self, Order(order): Order) -> Result<Order> {
        Ok(Order(self.0.call("order", &Value::object([("order", order)])).await?))
    }
}

#[derive(Clone, PartialEq)]
pub(crate) struct Order(Value);

impl Echoed for Order {
    fn sample() -> Result<Self> {
        Ok(Self(Value::from_slice(
            &typed::encoded_order::<generated::Order>()?,
            &generated::Order::schema(),
        )?))
    }

    fn user_id(&mut self) -> &mut i64 {
        match self.0.get_mut("userId") {
            Some(Value::Long(id)) => id,
            _ => unreachable!("the order was read with a schema in which userId is a long"),
        }
    }
}
