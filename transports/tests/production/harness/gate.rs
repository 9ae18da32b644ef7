//! A layer that counts calls and holds them until the test lets them through.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use avro_ipc::Responder;
use avro_ipc::layer::from_fn;
use tokio_util::sync::CancellationToken;

use crate::support::lab::Journal;

#[derive(Clone, Default)]
pub struct Gate {
    arrived: Arc<AtomicUsize>,
    open: CancellationToken,
}

impl Gate {
    /// The lab, behind this gate.
    pub fn guard(&self, journal: &Journal) -> Responder {
        let gate = self.clone();
        journal.server().layer(from_fn(move |request, next| {
            gate.arrived.fetch_add(1, SeqCst);
            let open = gate.open.clone();
            async move {
                open.cancelled().await;
                next.run(request).await
            }
        }))
    }

    /// The calls that the server has started, held or not.
    pub fn arrived(&self) -> usize {
        self.arrived.load(SeqCst)
    }

    pub fn open(&self) {
        self.open.cancel();
    }
}
