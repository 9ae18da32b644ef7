//! The bounds that keep memory and work proportional to the input.

use super::{DataError, DataErrorKind};

const DEFAULT_MAX_DEPTH: usize = 256;

/// Limits on decoding one message or value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DecodeLimits {
    /// How deep records, arrays and maps may nest. The default is 256.
    ///
    /// A value within the default is safe on a 1 MiB stack however wide its records are, because decoding and encoding
    /// move to a stack of their own when they need more. Dropping a value does not, so raise the stack size together
    /// with this limit.
    pub max_depth: usize,
    /// How many array items of zero width, such as `null`, the input may hold. The default is 100,000.
    ///
    /// Fields of zero width, and defaults that have to be decoded, have an allowance of the same size, plus 16 for
    /// each byte of input.
    pub max_empty_items: usize,
    /// How many bytes of memory the decoded arrays, maps and boxes may take for each byte of input. The default is 128.
    ///
    /// A null is one byte, but an `Option` is as large as what it could hold. A small input counts as 512 KiB, so by
    /// default it may take 64 MiB.
    pub max_expansion: usize,
}

impl Default for DecodeLimits {
    fn default() -> Self {
        Self { max_depth: DEFAULT_MAX_DEPTH, max_empty_items: 100_000, max_expansion: 128 }
    }
}

/// Counts nesting.
#[derive(Clone, Debug)]
pub(super) struct Depth {
    current: usize,
    max: usize,
}

impl Depth {
    #[inline]
    pub(super) fn new(max: usize) -> Self {
        Self { current: 0, max }
    }

    #[inline]
    pub(super) fn enter(&mut self) -> Result<(), DataError> {
        self.current += 1;
        if self.current > self.max { Err(self.exceeded()) } else { Ok(()) }
    }

    #[inline]
    pub(super) fn leave(&mut self) {
        self.current = self.current.wrapping_sub(1);
    }

    #[inline]
    pub(super) fn reset(&mut self) {
        self.current = 0;
    }

    #[cold]
    #[inline(never)]
    fn exceeded(&self) -> DataError {
        let max = self.max;
        let cause = format!("the value nests deeper than the limit of {max} (Limits::max_depth)");
        DataError::new(DataErrorKind::Limit, cause)
    }
}

impl Default for Depth {
    fn default() -> Self {
        Self::new(DEFAULT_MAX_DEPTH)
    }
}

/// How much more memory, and how many more values of zero width, one input may decode to.
#[derive(Clone, Debug)]
pub(super) struct Budget {
    max_empty_items: usize,
    max_expansion: usize,
    empty_items: usize,
    unpaid_values: usize,
    memory: usize,
}

impl Budget {
    const UNPAID_VALUES_PER_BYTE: usize = 16;
    const LEAST_INPUT: usize = 512 * 1024;

    #[inline]
    pub(super) fn new(limits: DecodeLimits, input_len: usize) -> Self {
        let DecodeLimits { max_empty_items, max_expansion, .. } = limits;
        Self {
            max_empty_items,
            max_expansion,
            empty_items: max_empty_items,
            unpaid_values: input_len
                .saturating_mul(Self::UNPAID_VALUES_PER_BYTE)
                .saturating_add(max_empty_items),
            memory: input_len.max(Self::LEAST_INPUT).saturating_mul(max_expansion),
        }
    }

    #[inline]
    pub(super) fn spend_empty_items(&mut self, count: usize) -> Result<(), DataError> {
        self.empty_items = self
            .empty_items
            .checked_sub(count)
            .ok_or_else(|| self.exceeded("items of zero width"))?;
        Ok(())
    }

    #[inline]
    pub(super) fn spend_unpaid_values(&mut self, count: usize) -> Result<(), DataError> {
        let left = self.unpaid_values.checked_sub(count);
        self.unpaid_values =
            left.ok_or_else(|| self.exceeded("defaults and fields of zero width"))?;
        Ok(())
    }

    #[inline]
    pub(super) fn spend_memory(&mut self, bytes: usize) -> Result<(), DataError> {
        self.memory = self.memory.checked_sub(bytes).ok_or_else(|| self.expands_too_much())?;
        Ok(())
    }

    #[cold]
    fn expands_too_much(&self) -> DataError {
        let max = self.max_expansion;
        let cause = format!(
            "the value would take more memory than the limit of {max} times its size (Limits::max_expansion)"
        );
        DataError::new(DataErrorKind::Limit, cause)
    }

    #[cold]
    fn exceeded(&self, what: &str) -> DataError {
        let max = self.max_empty_items;
        let cause = format!(
            "the value has more {what} than the limit of {max} allows (Limits::max_empty_items)"
        );
        DataError::new(DataErrorKind::Limit, cause)
    }
}
