//! The error of encoding and decoding, with the path of the value at fault.

use std::fmt;

use crate::quote::quote;

/// How many steps of a long path are shown at each end.
const SHOWN_STEPS: usize = 8;

/// Why a value could not be encoded or decoded.
///
/// It is one word wide, and gathers the path to the value as it is passed up:
/// `items[3].price: the input ends inside a value`.
#[derive(Clone, PartialEq, Eq)]
pub struct DataError(Box<Details>);

#[derive(Clone, PartialEq, Eq)]
struct Details {
    kind: DataErrorKind,
    cause: String,
    /// Innermost first, each as it is shown: `.field`, `[3]` or `["key"]`.
    steps: Vec<String>,
}

/// The class of a [`DataError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DataErrorKind {
    /// The bytes are not an encoding of the writer's schema.
    Malformed,
    /// The written value has no counterpart in the reader's schema.
    Incompatible,
    /// The value exceeds a limit.
    Limit,
    /// A value does not fit its schema.
    Invalid,
}

impl DataError {
    /// An error with an empty path.
    #[cold]
    pub fn new(kind: DataErrorKind, cause: impl fmt::Display) -> Self {
        Self(Box::new(Details { kind, cause: cause.to_string(), steps: Vec::new() }))
    }

    /// An error of kind [`DataErrorKind::Malformed`].
    #[cold]
    pub fn malformed(cause: impl fmt::Display) -> Self {
        Self::new(DataErrorKind::Malformed, cause)
    }

    /// An error of kind [`DataErrorKind::Incompatible`].
    #[cold]
    pub fn incompatible(cause: impl fmt::Display) -> Self {
        Self::new(DataErrorKind::Incompatible, cause)
    }

    /// An error of kind [`DataErrorKind::Invalid`].
    #[cold]
    pub fn invalid(cause: impl fmt::Display) -> Self {
        Self::new(DataErrorKind::Invalid, cause)
    }

    /// The class of the error.
    pub fn kind(&self) -> DataErrorKind {
        self.0.kind
    }

    /// What went wrong, without the path.
    pub fn reason(&self) -> &str {
        &self.0.cause
    }

    /// Where it went wrong, such as `items[3].price`; empty at the root.
    pub fn path(&self) -> String {
        join(&self.0.steps)
    }

    /// Notes that the error arose in a record's field.
    #[cold]
    #[must_use]
    pub fn in_field(self, name: &str) -> Self {
        self.within(format!(".{}", name.escape_debug()))
    }

    /// Notes that the error arose in an array's item.
    #[cold]
    #[must_use]
    pub fn at_index(self, index: usize) -> Self {
        self.within(format!("[{index}]"))
    }

    /// Notes that the error arose in a map's value.
    #[cold]
    #[must_use]
    pub fn at_key(self, key: &str) -> Self {
        self.within(format!("[{}]", quote(key)))
    }

    fn within(mut self, step: String) -> Self {
        self.0.steps.push(step);
        self
    }
}

fn join(steps: &[String]) -> String {
    let path: String = steps.iter().rev().map(String::as_str).collect();
    path.strip_prefix('.').unwrap_or(&path).to_owned()
}

impl fmt::Display for DataError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { cause, steps, .. } = &*self.0;
        match steps.len() {
            0 => f.write_str(cause),
            len if len <= 2 * SHOWN_STEPS => write!(f, "{}: {cause}", join(steps)),
            len => write!(
                f,
                "{} ... {}: {cause}",
                join(&steps[len - SHOWN_STEPS..]),
                join(&steps[..SHOWN_STEPS])
            ),
        }
    }
}

impl fmt::Debug for DataError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DataError({:?}, {self})", self.0.kind)
    }
}

impl std::error::Error for DataError {}
