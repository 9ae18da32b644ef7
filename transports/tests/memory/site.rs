//! A server of `warehouse.avdl` on narrow pipes, which hold too little to hide in the measurements.

use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use avro_ipc::{Bytes, Context, Limits, SystemError};
use futures_util::stream;
use tokio::io::{DuplexStream, duplex};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;

use crate::harness::{MIB, SECOND};
use crate::support::rig::{builder, connector};

avro_ipc::include_protocol!("tests/protocols/warehouse.avdl");

pub(crate) const BUDGET: usize = 64 * MIB;
pub(crate) const NARROW: usize = 4096;
pub(crate) const WIDE: usize = 64 * 1024;

/// Bytes that every user shares.
pub(crate) fn zeros(size: usize) -> Bytes {
    static ZEROS: LazyLock<Bytes> = LazyLock::new(|| vec![0; 64 * MIB].into());
    ZEROS.slice(..size)
}

pub(crate) fn budget_of(max_memory: usize) -> Limits {
    Limits { max_memory, ..Limits::default() }
}

/// The limits of a client that waits as long as it takes.
pub(crate) fn patient(max_memory: usize) -> Limits {
    Limits { call_timeout: 3600 * SECOND, ..budget_of(max_memory) }
}

/// The handlers, and the ids that `store` was given.
#[derive(Clone, Default)]
pub(crate) struct Keeper(Arc<Mutex<Vec<i64>>>);

async fn pause(millis: i32) {
    if millis > 0 {
        tokio::time::sleep(Duration::from_millis(millis as u64)).await;
    }
}

type Rows = Vec<Option<Row>>;

impl Warehouse for Keeper {
    async fn echo(&self, _: &Context, data: Bytes) -> Result<Bytes, SystemError> {
        Ok(data)
    }

    async fn count(&self, _: &Context, rows: Rows, millis: i32) -> Result<i64, SystemError> {
        pause(millis).await;
        Ok(rows.len() as i64)
    }

    async fn weigh(&self, _: &Context, data: Bytes, millis: i32) -> Result<i64, SystemError> {
        pause(millis).await;
        Ok(data.len() as i64)
    }

    async fn fill(&self, _: &Context, size: i32, millis: i32) -> Result<Bytes, SystemError> {
        pause(millis).await;
        Ok(vec![0; size as usize].into())
    }

    async fn zeros(&self, _: &Context, size: i32) -> Result<Bytes, SystemError> {
        Ok(zeros(size as usize))
    }

    async fn list(&self, _: &Context) -> Result<Rows, SystemError> {
        Ok(Vec::new())
    }

    async fn store(&self, _: &Context, id: i64, _rows: Rows, millis: i32, _data: Bytes) {
        self.0.lock().unwrap().push(id);
        pause(millis).await;
    }
}

/// A running server. Dropping it kills the server.
pub(crate) struct Site {
    pub(crate) url: &'static str,
    keeper: Keeper,
    accepted: UnboundedSender<DuplexStream>,
    _server: JoinSet<()>,
}

impl Site {
    pub(crate) fn start(url: &'static str, limits: Limits) -> Self {
        zeros(0);
        let (accepted, mut streams) = unbounded_channel();
        let streams =
            stream::poll_fn(move |cx| streams.poll_recv(cx).map(|next| Some(Ok((next?, None)))));
        let server = builder(url).limits(limits).incoming(url, streams).unwrap();
        let (keeper, mut task) = (Keeper::default(), JoinSet::new());
        let service = WarehouseServer::new(keeper.clone());
        task.spawn(async { server.serve(service).await.unwrap() });
        Self { url, keeper, accepted, _server: task }
    }

    pub(crate) fn open(&self, width: usize) -> DuplexStream {
        open(&self.accepted, width)
    }

    pub(crate) async fn client(&self, limits: Limits, width: usize) -> WarehouseClient {
        let accepted = self.accepted.clone();
        let open = move || std::future::ready(Ok(open(&accepted, width)));
        let channel = connector(self.url).limits(limits).connect_with(self.url, open).await;
        WarehouseClient::new(channel.unwrap())
    }

    pub(crate) fn stored(&self) -> Vec<i64> {
        self.keeper.0.lock().unwrap().clone()
    }
}

fn open(accepted: &UnboundedSender<DuplexStream>, width: usize) -> DuplexStream {
    let (client, server) = duplex(width);
    accepted.send(server).unwrap();
    client
}

/// Checks that small calls and one of 100 kB are answered without a wait worth the name.
pub(crate) async fn assert_answered(client: &WarehouseClient) {
    for size in [1, 1000, 100_000, 1] {
        let reply = tokio::time::timeout(SECOND, client.echo(zeros(size))).await;
        let reply = reply.unwrap_or_else(|_| panic!("a call of {size} bytes was kept waiting"));
        assert_eq!(reply.unwrap(), zeros(size));
    }
}
