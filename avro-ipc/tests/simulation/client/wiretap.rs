//! Learns when each call was written from the bytes themselves, without trusting the client's core.

use std::time::Duration;

use avro_ipc::Limits;
use avro_ipc::proto::framing::{Deframer, Framing};
use avro_ipc::proto::memory::MemoryBudget;

use crate::executor::elapsed;
use crate::history::{self, trace};
use crate::service;

pub(super) struct Wiretap {
    deframer: Deframer,
    /// When the socket took the first byte of the present message.
    began_at: Duration,
}

impl Wiretap {
    pub(super) fn new(framing: Framing) -> Self {
        let limits = Limits::default();
        let deframer = Deframer::new(framing, &limits, MemoryBudget::new(&limits).account());
        Self { deframer, began_at: Duration::ZERO }
    }

    pub(super) fn observe(&mut self, bytes: &[u8]) {
        if !self.deframer.is_midway() {
            self.began_at = elapsed();
        }
        let fed = self.deframer.feed(bytes, |frame| {
            let began_at = std::mem::replace(&mut self.began_at, elapsed());
            let Some(id) = service::id_in_message(&frame.bytes) else {
                return trace!("a ping is written");
            };
            trace!("call {id} is written");
            history::call(id, |record| record.written_at = Some(began_at));
        });
        fed.expect("a client writes whole messages");
    }
}
