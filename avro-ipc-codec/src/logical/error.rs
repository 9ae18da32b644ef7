//! The error of a conversion that would change the value.

use std::convert::Infallible;
use std::fmt;

use crate::quote::quote;

/// A value has no exact counterpart in the type asked for, or text is not in that type's form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConversionError {
    cause: String,
    needs_rounding: bool,
}

impl ConversionError {
    pub(super) fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), needs_rounding: false }
    }

    /// The value is finer than the type asked for.
    pub(super) fn inexact(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), needs_rounding: true }
    }

    pub(super) fn needs_rounding(&self) -> bool {
        self.needs_rounding
    }

    pub(super) fn syntax(text: &str, expected: &str) -> Self {
        Self::new(format!("{} is not {expected}", quote(text)))
    }

    pub(super) fn range(value: impl fmt::Display, target: &str) -> Self {
        Self::new(format!("{value} is outside the range of {target}"))
    }
}

impl fmt::Display for ConversionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for ConversionError {}

impl From<Infallible> for ConversionError {
    fn from(never: Infallible) -> Self {
        match never {}
    }
}
