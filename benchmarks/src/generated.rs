//! The shop through code generated from its protocol files.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::Result;
use avro_ipc::{Bytes, Context, Responder, SystemError};
use benchmark_harness::cart::{TRACE_KEY, TRACEPARENT, check_trace};
use benchmark_harness::sample::{EMAIL, NAME, check_user};
use benchmark_harness::{Handler, Terms};

use shop::{Cart, CartLine, Shop, ShopServer, User};
pub(crate) use shop::{Order, ShopClient};

mod shop {
    avro_ipc::include_protocol!("protocols/shop.avpr");
}

mod older {
    avro_ipc::include_protocol!("protocols/older.avdl");
}

pub(crate) mod newer {
    avro_ipc::include_protocol!("protocols/newer.avdl");
}

benchmark_harness::impl_cart!(String::from);

/// The reply to this `get` has, as its id, the number of notes since the last such call.
const COUNT_NOTES: i64 = -1;

type Answer<T> = Result<T, SystemError>;

struct Service {
    handler: Handler,
    notes: AtomicU64,
}

pub(crate) fn service(handler: Handler) -> Responder {
    ShopServer::new(Service { handler, notes: AtomicU64::new(0) }).into()
}

impl Shop for Service {
    async fn get(&self, _: &Context, id: i64) -> Answer<User> {
        self.handler.run().await;
        let id = if id == COUNT_NOTES { self.notes.swap(0, Relaxed) as i64 } else { id };
        Ok(User { id, name: NAME.into(), email: Some(EMAIL.into()) })
    }

    async fn cart(&self, context: &Context, id: i64) -> Answer<Cart> {
        check_trace(context.metadata().get(TRACE_KEY))?;
        self.handler.run().await;
        Ok(Cart::sample(id))
    }

    async fn order(&self, _: &Context, order: Order) -> Answer<Order> {
        Ok(order)
    }

    async fn blob(&self, _: &Context, data: Bytes) -> Answer<Bytes> {
        Ok(data)
    }

    async fn note(&self, _: &Context, _: i64) {
        self.notes.fetch_add(1, Relaxed);
    }
}

struct OlderService;

pub(crate) fn older_service() -> Responder {
    older::ShopServer::new(OlderService).into()
}

impl older::Shop for OlderService {
    async fn get(&self, _: &Context, id: i64) -> Answer<older::User> {
        Ok(older::User { id, name: NAME.into(), email: Some(EMAIL.into()) })
    }

    async fn order(&self, _: &Context, order: older::Order) -> Answer<older::Order> {
        Ok(order)
    }
}

crate::typed::caller! {
    async fn try_get(&mut self, id: i64, terms: Terms) -> Result<bool> {
        let call = self.0.get(id).timeout(terms.timeout);
        let call = if terms.idempotent { call.idempotent() } else { call };
        let Ok(user) = call.await else { return Ok(false) };
        check_user(id, user.id, &user.name, user.email.as_deref()).map(|()| true)
    }

    async fn cart(&mut self, id: i64) -> Result<()> {
        self.0.cart(id).metadata(TRACE_KEY, TRACEPARENT).await?.check(id)
    }

    async fn blob(&mut self, data: &Bytes) -> Result<Bytes> {
        Ok(self.0.blob(data.clone()).await?)
    }

    async fn note(&mut self, number: i64) -> Result<()> {
        Ok(self.0.note(number).await?)
    }

    async fn take_notes(&mut self) -> Result<u64> {
        Ok(self.0.get(COUNT_NOTES).await?.id.try_into()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cart_takes_about_480_bytes() {
        assert_eq!(avro_ipc::codec::to_vec(&Cart::sample(100_000)).unwrap().len(), 477);
    }

    #[test]
    fn the_check_refuses_any_other_cart() {
        let changed = |change: fn(&mut Cart)| {
            let mut cart = Cart::sample(7);
            change(&mut cart);
            cart.check(7).is_err()
        };
        assert!(!changed(|_| ()));
        assert!(changed(|cart| *cart = Cart::sample(8)));
        assert!(changed(|cart| cart.address.clear()));
        assert!(changed(|cart| cart.lines[7].title.clear()));
        assert!(changed(|cart| cart.lines.truncate(7)));
        assert!(changed(|cart| cart.lines.push(cart.lines[0].clone())));
    }
}
