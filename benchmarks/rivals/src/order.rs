//! The shop's types for serde, which tarpc and the Avro crates share, and the one sample order.

use std::collections::HashMap;

use anyhow::Result;
use benchmark_harness::Echoed;
use benchmark_harness::sample::noise;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Order {
    pub(crate) order_id: String,
    pub(crate) user_id: i64,
    pub(crate) status: OrderStatus,
    pub(crate) items: Vec<OrderItem>,
    pub(crate) tags: HashMap<String, String>,
    pub(crate) coupon_code: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum OrderStatus {
    Pending,
    Paid,
    Shipped,
    Completed,
    Cancelled,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct OrderItem {
    pub(crate) product_id: i64,
    pub(crate) quantity: i32,
    pub(crate) price: f64,
}

impl Echoed for Order {
    fn sample() -> Result<Self> {
        let item = |index: i32| OrderItem {
            product_id: 100_000 + i64::from(index) * 37,
            quantity: 1 + index % 5,
            price: 4.99 + f64::from(index),
        };
        let tags = [("channel", "web"), ("region", "eu-west"), ("gift", "false")];
        Ok(Self {
            order_id: "ORD-0001234567".into(),
            user_id: 1001,
            status: OrderStatus::Paid,
            items: (0..20).map(item).collect(),
            tags: tags.map(|(key, value)| (key.into(), value.into())).into(),
            coupon_code: Some("SAVE10".into()),
        })
    }

    fn user_id(&mut self) -> &mut i64 {
        &mut self.user_id
    }
}

/// The orders of a container file. Their numbers vary, or they would compress to almost nothing.
pub(crate) fn file_orders() -> Result<Vec<Order>> {
    let mut orders = vec![Order::sample()?; 2_000];
    let mut draws = 0;
    let mut below = |bound: u64| {
        draws += 1;
        ((noise(draws) >> 32) % bound) as i32
    };
    for order in &mut orders {
        order.order_id = format!("ORD-{:010}", below(1_000_000_000));
        order.user_id = below(1_000_000).into();
        for item in &mut order.items {
            item.product_id = below(1_000_000).into();
            item.quantity = 1 + below(5);
            item.price = f64::from(below(200)) + 0.99;
        }
    }
    Ok(orders)
}

/// The order of `protocols/newer.avdl`.
#[derive(Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename = "Order", rename_all = "camelCase")]
pub(crate) struct NewerOrder {
    user_id: i64,
    order_id: String,
    items: Vec<NewerItem>,
    status: OrderStatus,
    currency: String,
    tags: HashMap<String, String>,
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename = "OrderItem", rename_all = "camelCase")]
struct NewerItem {
    product_id: i64,
    price: f64,
    quantity: i64,
}

impl From<Order> for NewerOrder {
    fn from(order: Order) -> Self {
        let Order { order_id, user_id, status, items, tags, .. } = order;
        let newer = |OrderItem { product_id, quantity, price }| NewerItem {
            product_id,
            price,
            quantity: quantity.into(),
        };
        let items = items.into_iter().map(newer).collect();
        Self { user_id, order_id, items, status, currency: "EUR".into(), tags }
    }
}
