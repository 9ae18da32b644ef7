//! The error of a conversion that would change the value.

use std::fmt;

use crate::quote::quote;

/// A value has no exact counterpart in the type asked for, or text is not in that type's form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConversionError(String);

impl ConversionError {
    pub(super) fn new(cause: impl Into<String>) -> Self {
        Self(cause.into())
    }

    pub(super) fn syntax(text: &str, expected: &str) -> Self {
        Self(format!("{} is not {expected}", quote(text)))
    }

    pub(super) fn range(value: impl fmt::Display, target: &str) -> Self {
        Self(format!("{value} is outside the range of {target}"))
    }
}

impl fmt::Display for ConversionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for ConversionError {}
