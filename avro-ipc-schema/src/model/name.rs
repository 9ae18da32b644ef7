//! Full names of types and protocols.

use std::fmt;

/// The name of a record, enum, fixed or protocol, with its namespace.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name {
    full: Box<str>,
    short_start: usize,
}

impl Name {
    /// A dotted `name` is already full; any other is put in `namespace`.
    pub(crate) fn new(name: &str, namespace: Option<&str>) -> Name {
        let (namespace, short) = name.rsplit_once('.').unwrap_or((namespace.unwrap_or(""), name));
        let full: Box<str> =
            if namespace.is_empty() { short.into() } else { [namespace, short].join(".").into() };
        Name { short_start: full.len() - short.len(), full }
    }

    /// The dotted name, such as `com.acme.User`.
    pub fn full(&self) -> &str {
        &self.full
    }

    /// The part after the last dot.
    pub fn short(&self) -> &str {
        &self.full[self.short_start..]
    }

    /// The part before the last dot, if there is one.
    pub fn namespace(&self) -> Option<&str> {
        self.short_start.checked_sub(1).map(|dot| &self.full[..dot])
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.full)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.full, f)
    }
}
