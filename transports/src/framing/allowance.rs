//! A server's bound on the memory of messages that are still arriving.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use avro_ipc::{Error, ErrorKind};

/// Not counted, so that small calls go on while large ones have used the allowance up.
const FREE_BYTES: usize = 4 * 1024;

/// One connection's share of the bytes that a whole server may hold.
pub(crate) struct Allowance {
    total: Arc<AtomicUsize>,
    limit: usize,
    held: usize,
}

impl Allowance {
    pub(crate) fn new(limit: usize) -> Self {
        Self { total: Arc::default(), limit, held: 0 }
    }

    /// A share of the same total for another connection.
    pub(crate) fn share(&self) -> Self {
        Self { total: self.total.clone(), limit: self.limit, held: 0 }
    }

    /// Grows this share to cover a message of which `size` bytes have arrived.
    pub(super) fn cover(&mut self, size: usize) -> Result<(), Error> {
        let more = size.saturating_sub(FREE_BYTES).saturating_sub(self.held);
        self.held += more;
        if more == 0 || self.total.fetch_add(more, Ordering::Relaxed) + more <= self.limit {
            return Ok(());
        }
        let limit = self.limit;
        let text = format!(
            "the messages now arriving are over the server's limit of {limit} bytes \
             (Limits::max_unfinished_bytes)"
        );
        Err(Error::new(ErrorKind::TooLarge, text))
    }

    pub(super) fn release(&mut self) {
        if self.held > 0 {
            self.total.fetch_sub(std::mem::take(&mut self.held), Ordering::Relaxed);
        }
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        self.release();
    }
}
