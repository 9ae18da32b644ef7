//! Full names of types and protocols.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use super::heap_size::HeapSize;
use crate::heap;

/// The name of a record, enum, fixed or protocol, with its namespace.
#[derive(Clone)]
pub struct Name {
    namespace: Option<Namespace>,
    short: Box<str>,
    /// The two joined, once that has been asked for.
    full: OnceLock<Box<str>>,
}

/// A name's namespace and its short part.
pub(crate) type NameKey<'a> = (Option<&'a Namespace>, &'a str);

/// A namespace that is not empty. A text writes it once for any number of names, so they share it and its hash.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Namespace(Arc<HashedText>);

#[derive(PartialEq, Eq)]
struct HashedText {
    hash: u64,
    text: Box<str>,
}

impl Namespace {
    pub(crate) fn new(text: &str) -> Option<Self> {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        (!text.is_empty())
            .then(|| Self(Arc::new(HashedText { hash: hasher.finish(), text: text.into() })))
    }

    /// The same for all the names that share this copy.
    pub(super) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl Hash for Namespace {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

impl HeapSize for Namespace {
    fn heap_size(&self) -> usize {
        heap::arc(size_of::<HashedText>()) + heap::block(self.0.text.len())
    }
}

impl Name {
    /// A dotted `name` is already full; any other is put in `namespace`.
    pub(crate) fn new(name: &str, namespace: Option<&Namespace>) -> Name {
        let (namespace, short) = match name.rsplit_once('.') {
            Some((own, short)) => (Namespace::new(own), short),
            None => (namespace.cloned(), name),
        };
        Name { namespace, short: short.into(), full: OnceLock::new() }
    }

    /// The dotted name, such as `com.acme.User`.
    pub fn full(&self) -> &str {
        match self.namespace() {
            Some(namespace) => self.full.get_or_init(|| [namespace, &self.short].join(".").into()),
            None => &self.short,
        }
    }

    /// The part after the last dot.
    pub fn short(&self) -> &str {
        &self.short
    }

    /// The part before the last dot, if there is one.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_ref().map(|namespace| &*namespace.0.text)
    }

    pub(crate) fn shared_namespace(&self) -> Option<&Namespace> {
        self.namespace.as_ref()
    }

    /// What tells names apart. Hashing it takes no longer for a long namespace.
    pub(crate) fn key(&self) -> NameKey<'_> {
        (self.namespace.as_ref(), &self.short)
    }

    /// The length of [`full`](Self::full), without making it.
    pub(crate) fn full_len(&self) -> usize {
        self.namespace().map_or(0, |namespace| namespace.len() + 1) + self.short.len()
    }
}

/// The namespace is left to the caller, who knows which names share it.
impl HeapSize for Name {
    fn heap_size(&self) -> usize {
        heap::block(self.short.len()) + self.full.get().map_or(0, |full| heap::block(full.len()))
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Name {}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl Ord for Name {
    fn cmp(&self, other: &Self) -> Ordering {
        self.full().cmp(other.full())
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.full())
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.full(), f)
    }
}
