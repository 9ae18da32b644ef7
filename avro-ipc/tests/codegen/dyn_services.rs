//! The `dyn` form of a service, and services behind pointers.

#![deny(clippy::pedantic)]

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::time::Duration;

use avro_ipc::{Avro, Bytes, CallError, Channel, Context, ErrorKind, Status};

use crate::rethrowing::Shelves;
use crate::rethrowing::together::{self, DynStock, ReserveError, StockClient, StockServer};

fn remote(server: StockServer) -> Arc<dyn DynStock> {
    Arc::new(StockClient::new(Channel::in_memory(server)))
}

#[tokio::test]
async fn a_local_service_and_a_client_give_the_same_results() {
    let (cx, local): (_, Arc<dyn DynStock>) = (Context::default(), Arc::new(Shelves));
    let boxed: Box<dyn DynStock> = Box::new(Shelves);
    for stock in [
        local.clone(),
        remote(StockServer::new(Shelves)),
        remote(StockServer::new(Arc::new(Shelves))),
        remote(StockServer::new(Box::new(Shelves))),
        remote(StockServer::new(local)),
        remote(StockServer::new(boxed)),
        remote(StockServer::new(remote(StockServer::new(Shelves)))),
    ] {
        assert_eq!(stock.reserve(&cx, "3".into()).await.unwrap(), 3);
        stock.note(&cx, "hello".into()).await.unwrap();
        let gone = stock.reserve(&cx, "gone".into()).await;
        assert!(
            matches!(gone, Err(CallError::Declared(ReserveError::OutOfStock(e))) if e.left == 2)
        );
        for (item, text, status, may_have_run) in [
            ("busy", "busy", Status::ResourceExhausted, false),
            ("not a number", "internal server error", Status::Internal, true),
        ] {
            let Err(CallError::Failed(error)) = stock.reserve(&cx, item.into()).await else {
                panic!("expected a system error")
            };
            assert_eq!(
                (error.kind(), error.remote_text(), error.status(), error.may_have_been_sent()),
                (ErrorKind::Remote, Some(text), status, may_have_run)
            );
        }
    }
}

#[derive(Avro, Debug, PartialEq)]
#[avro(error)]
struct Jammed {
    code: i32,
}

/// It has the name that the service's `dyn` form would take.
#[derive(Avro, Debug)]
struct DynCounter {
    step: i32,
}

#[avro_ipc::service]
trait Counter {
    async fn add(&self, cx: i32, by: Option<DynCounter>) -> Result<i32, Jammed>;
    async fn count(&self) -> i32;
    async fn seconds_left(&self, cx: &Context) -> Option<u64> {
        cx.remaining().map(|left| left.as_secs())
    }
    async fn show(
        &self,
        a: Option<String>,
        b: Option<Vec<i32>>,
        c: Vec<u8>,
        d: Option<Bytes>,
    ) -> String {
        format!("{a:?} {b:?} {c:?} {d:?}")
    }
}

#[derive(Default)]
struct Tally(AtomicI32);

impl Tally {
    fn count(&self) -> i32 {
        self.0.load(Relaxed)
    }
}

impl Counter for Tally {
    async fn add(&self, times: i32, by: Option<DynCounter>) -> Result<i32, Jammed> {
        self.0.fetch_add(times * by.ok_or(Jammed { code: 1 })?.step, Relaxed);
        Ok(Counter::count(self).await)
    }

    async fn count(&self) -> i32 {
        self.0.load(Relaxed)
    }
}

#[tokio::test(start_paused = true)]
async fn a_trait_has_a_dyn_form_that_passes_on_the_deadline() {
    let tally = Arc::new(Tally::default());
    let client =
        Arc::new(CounterClient::new(Channel::in_memory(CounterServer::new(tally.clone()))));
    let cx = Context::new().with_timeout(Duration::from_millis(5500));
    let counters: [Arc<dyn DynCounterService>; 2] = [tally.clone(), client.clone()];
    for (counter, total) in counters.iter().zip([6, 12]) {
        assert_eq!(counter.add(&cx, 2, Some(DynCounter { step: 3 })).await.unwrap(), total);
        assert_eq!(
            counter.add(&cx, 2, None).await.unwrap_err().declared(),
            Some(&Jammed { code: 1 })
        );
        assert_eq!(counter.seconds_left(&cx).await.unwrap(), Some(5));
        let shown = counter.show(&cx, Some("a".into()), Some(vec![1]), vec![2], Some("d".into()));
        assert_eq!(shown.await.unwrap(), r#"Some("a") Some([1]) [2] Some(b"d")"#);
    }
    // Methods that share a name with a message are still found through an `Arc`.
    assert_eq!((tally.count(), client.count().await.unwrap()), (12, 12));

    client.close().await.unwrap();
    let closed = counters[1].count(&cx).await.unwrap_err();
    assert_eq!(closed.failure().unwrap().kind(), ErrorKind::Connection);
}

#[test]
fn a_type_keeps_the_name_that_the_dyn_form_wants() {
    let client = together::OrdersClient::new(Channel::in_memory(StockServer::new(Shelves)));
    let orders: &dyn together::DynOrdersService = &client;
    let record = together::DynOrders { id: 1 };
    assert_eq!(format!("{orders:?} {record:?}"), "DynOrdersService DynOrders { id: 1 }");
}
