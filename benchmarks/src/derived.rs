//! The shop written trait first.

use avro_ipc::{Avro, Responder};
use benchmark_harness::Handler;
use benchmark_harness::sample::{EMAIL, NAME};

#[derive(Avro, Debug)]
struct User {
    id: i64,
    name: String,
    email: Option<String>,
}

#[derive(Avro, Clone, Copy, Debug, PartialEq)]
#[avro(rename_all = "UPPERCASE")]
enum OrderStatus {
    Pending,
    Paid,
    Shipped,
    Completed,
    Cancelled,
}

#[derive(Avro, Clone, Debug, PartialEq)]
#[avro(rename_all = "camelCase")]
struct OrderItem {
    product_id: i64,
    quantity: i32,
    price: f64,
}

#[derive(Avro, Clone, Debug, PartialEq)]
#[avro(rename_all = "camelCase")]
pub(crate) struct Order {
    order_id: String,
    user_id: i64,
    status: OrderStatus,
    items: Vec<OrderItem>,
    tags: avro_ipc::Map<String>,
    coupon_code: Option<String>,
}

/// The order of `protocols/newer.avdl`.
#[derive(Avro, Debug, PartialEq)]
#[avro(rename = "Order", rename_all = "camelCase")]
pub(crate) struct NewerOrder {
    user_id: i64,
    order_id: String,
    items: Vec<NewerItem>,
    status: OrderStatus,
    #[avro(default = String::from("EUR"))]
    currency: String,
    tags: avro_ipc::Map<String>,
}

#[derive(Avro, Debug, PartialEq)]
#[avro(rename = "OrderItem", rename_all = "camelCase")]
struct NewerItem {
    product_id: i64,
    price: f64,
    quantity: i64,
}

#[avro_ipc::service(namespace = "bench")]
trait Shop {
    async fn get(&self, id: i64) -> User;
    async fn order(&self, order: Order) -> Order;
}

pub(crate) fn service(handler: Handler) -> Responder {
    ShopServer::new(handler).into()
}

impl Shop for Handler {
    async fn get(&self, id: i64) -> User {
        self.run().await;
        User { id, name: NAME.into(), email: Some(EMAIL.into()) }
    }

    async fn order(&self, order: Order) -> Order {
        order
    }
}

crate::typed::caller! {}
