//! The handlers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use avro_ipc::{Context, Rethrow, Status, SystemError};

use crate::protocols::{
    Catalog, DynCatalog, DynInventory, Inventory, Orders, OutOfStock, PlaceError, PriceError,
    ReserveError, UnknownItem,
};

pub(crate) struct PriceList;

impl Catalog for PriceList {
    async fn price(&self, _: &Context, sku: String) -> Result<i64, PriceError> {
        match sku.as_str() {
            "tea" => Ok(450),
            "cup" => Ok(1200),
            _ => Err(UnknownItem { message: format!("we do not sell {sku}"), sku }.into()),
        }
    }
}

pub(crate) struct Shelves(Mutex<HashMap<&'static str, i32>>);

impl Shelves {
    pub(crate) fn with(stock: impl Into<HashMap<&'static str, i32>>) -> Self {
        Self(Mutex::new(stock.into()))
    }
}

impl Inventory for Shelves {
    async fn reserve(
        &self,
        _: &Context,
        customer: String,
        sku: String,
        count: i32,
    ) -> Result<(), ReserveError> {
        check_count(count)?;
        let (mut stock, mut none) = (self.0.lock().unwrap(), 0);
        let left = stock.get_mut(sku.as_str()).unwrap_or(&mut none);
        if *left < count {
            return Err(OutOfStock { message: format!("only {left} left"), left: *left }.into());
        }
        *left -= count;
        tracing::info!(customer, sku, count, "reserved");
        Ok(())
    }
}

/// It does not know whether the other two services are local, remote or mocks.
pub(crate) struct Checkout {
    pub(crate) catalog: Arc<dyn DynCatalog>,
    pub(crate) inventory: Arc<dyn DynInventory>,
}

impl Orders for Checkout {
    async fn place(
        &self,
        cx: &Context,
        customer: String,
        sku: String,
        count: i32,
    ) -> Result<i64, PlaceError> {
        check_count(count)?;
        let price = self.catalog.price(cx, sku.clone()).await.map_err(PlaceError::rethrow)?;
        self.inventory.reserve(cx, customer, sku, count).await.map_err(PlaceError::rethrow)?;
        Ok(price * i64::from(count))
    }
}

fn check_count(count: i32) -> Result<(), SystemError> {
    match count {
        1.. => Ok(()),
        _ => Err(SystemError::refusal(Status::InvalidArgument, "the count must be at least 1")),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// A mock, whose prices show how much time it was given.
    struct Clock;

    impl Catalog for Clock {
        async fn price(&self, cx: &Context, _: String) -> Result<i64, PriceError> {
            Ok(cx.remaining().map_or(0, |left| left.as_secs() as i64))
        }
    }

    fn checkout(catalog: Arc<dyn DynCatalog>) -> Checkout {
        Checkout { catalog, inventory: Arc::new(Shelves::with([("tea", 3)])) }
    }

    #[tokio::test]
    async fn an_order_takes_its_items_and_passes_on_declared_errors() {
        let (checkout, cx) = (checkout(Arc::new(PriceList)), Context::new());
        let place = |sku: &str| Orders::place(&checkout, &cx, "first".into(), sku.into(), 2);
        assert_eq!(place("tea").await.unwrap(), 900);
        assert!(matches!(
            place("tea").await,
            Err(PlaceError::OutOfStock(OutOfStock { left: 1, .. }))
        ));
        assert_eq!(place("jam").await.unwrap_err().to_string(), "we do not sell jam");
    }

    #[tokio::test]
    async fn the_callers_deadline_reaches_the_catalog() {
        let cx = Context::new().with_timeout(Duration::from_secs(1000));
        let checkout = checkout(Arc::new(Clock));
        let total = Orders::place(&checkout, &cx, "first".into(), "tea".into(), 1).await.unwrap();
        assert!((900..=1000).contains(&total));
    }
}
