//! Counting, while writing, what a reader will charge to its limits.

use super::limits::Budget;
use super::{DataError, DecodeLimits};

/// The parts of a written value that [`DecodeLimits`] bound. See [`Encoder::take_tally`](super::Encoder::take_tally).
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub(super) fields: usize,
    pub(super) items: usize,
    pub(super) empty_items: usize,
    pub(super) entries: usize,
    /// The bytes in the arrays, maps and boxes of the Rust type that was written.
    pub(super) typed_memory: usize,
    pub(super) is_partial: bool,
}

impl Tally {
    /// Whether hand-written code wrote a record, array or map. Only decoding shows what its reader will charge.
    #[inline]
    pub fn is_partial(&self) -> bool {
        self.is_partial
    }

    /// Charges a reader's budget for `len` bytes of input. A dynamic reader holds each value in a `V`.
    #[inline]
    pub(crate) fn charge<V>(&self, len: usize, limits: DecodeLimits) -> Result<(), DataError> {
        let values = self.fields.saturating_add(self.items).saturating_mul(size_of::<V>());
        let entries = self.entries.saturating_mul(size_of::<(String, V)>());
        let mut budget = Budget::new(limits, len);
        budget.spend_empty_items(self.empty_items)?;
        budget.spend_unpaid_values(self.fields)?;
        budget.spend_memory(values.saturating_add(entries).max(self.typed_memory))
    }
}
