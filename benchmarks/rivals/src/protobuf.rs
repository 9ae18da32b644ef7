//! The shop's types as prost would generate them.

#![allow(unreachable_pub, reason = "tonic's stubs name these types in public signatures")]

use std::collections::HashMap;

use anyhow::Result;
use benchmark_harness::Echoed;
use bytes::Bytes;
use prost::Message;

use crate::order;

#[derive(Clone, Message)]
pub struct UserId {
    #[prost(int64)]
    pub id: i64,
}

#[derive(Clone, Message)]
pub struct User {
    #[prost(int64)]
    pub id: i64,
    #[prost(string)]
    pub name: String,
    #[prost(string, optional)]
    pub email: Option<String>,
}

#[derive(Clone, Message)]
pub struct Cart {
    #[prost(string)]
    token: String,
    #[prost(string)]
    customer: String,
    #[prost(string)]
    address: String,
    #[prost(message, repeated)]
    lines: Vec<CartLine>,
}

#[derive(Clone, Message)]
struct CartLine {
    #[prost(string)]
    sku: String,
    #[prost(string)]
    title: String,
    #[prost(int32)]
    quantity: i32,
    #[prost(int64)]
    price_cents: i64,
}

benchmark_harness::impl_cart!(String::from);

#[derive(Clone, Message)]
pub struct Blob {
    #[prost(bytes = "bytes")]
    pub data: Bytes,
}

#[derive(Clone, Message, PartialEq)]
pub struct Order {
    #[prost(string)]
    order_id: String,
    #[prost(int64)]
    user_id: i64,
    #[prost(int32)]
    status: i32,
    #[prost(message, repeated)]
    items: Vec<OrderItem>,
    #[prost(map = "string, string")]
    tags: HashMap<String, String>,
    #[prost(string, optional)]
    coupon_code: Option<String>,
}

#[derive(Clone, Message, PartialEq)]
struct OrderItem {
    #[prost(int64)]
    product_id: i64,
    #[prost(int32)]
    quantity: i32,
    #[prost(double)]
    price: f64,
}

impl Echoed for Order {
    fn sample() -> Result<Self> {
        let order::Order { order_id, user_id, status, items, tags, coupon_code } =
            Echoed::sample()?;
        let item = |order::OrderItem { product_id, quantity, price }| OrderItem {
            product_id,
            quantity,
            price,
        };
        let items = items.into_iter().map(item).collect();
        Ok(Self { order_id, user_id, status: status as i32, items, tags, coupon_code })
    }

    fn user_id(&mut self) -> &mut i64 {
        &mut self.user_id
    }
}
