//! The map of bytes that travels with a call, a reply or a handshake.

use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;

use crate::codec::{DataError, DataErrorKind, Decoder, Encoder};

/// Entries are bounded, because a tiny one takes far more memory than it does on the wire.
const MAX_ENTRIES: usize = 1024;

/// The map of bytes that travels with a call, a reply or a handshake.
///
/// Keys that start with `avro-ipc-` are reserved, and a peer may send at most 1,024 entries.
/// `Debug` shows only the keys, since the values are often secrets.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Metadata(
    // Most calls have none, and then this is one word with nothing to drop.
    #[expect(clippy::box_collection)] Option<Box<BTreeMap<String, Bytes>>>,
);

impl Metadata {
    /// An empty map.
    pub const fn new() -> Self {
        Self(None)
    }

    /// The value of `key`.
    pub fn get(&self, key: &str) -> Option<&[u8]> {
        self.0.as_ref()?.get(key).map(|value| &**value)
    }

    /// The value of `key`, if it is UTF-8.
    pub fn get_str(&self, key: &str) -> Option<&str> {
        str::from_utf8(self.get(key)?).ok()
    }

    /// Sets `key`, replacing any value that it had.
    pub fn insert(&mut self, key: impl Into<String>, value: impl AsRef<[u8]>) {
        self.0.get_or_insert_default().insert(key.into(), Bytes::copy_from_slice(value.as_ref()));
    }

    /// Removes `key` and returns its value.
    pub fn remove(&mut self, key: &str) -> Option<Bytes> {
        let value = self.0.as_mut()?.remove(key);
        self.0.take_if(|entries| entries.is_empty());
        value
    }

    /// The entries, in the order of their keys.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0.iter().flat_map(|entries| entries.iter()).map(|(key, value)| (&**key, &**value))
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |entries| entries.len())
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// The bytes that the entries take in memory, at most.
    #[inline]
    pub(crate) fn heap_size(&self) -> usize {
        /// The first node of the tree, and then an entry's share of the nodes and its two blocks.
        const ROOT: usize = 768;
        const ENTRY: usize = 192;
        let entries = || self.iter().map(|(key, value)| ENTRY + key.len() + value.len());
        if self.is_empty() { 0 } else { ROOT + entries().sum::<usize>() }
    }

    /// Adds the entries of `other` whose keys are not yet here.
    pub(crate) fn fill_from(&mut self, other: &Self) {
        for (key, value) in other.0.iter().flat_map(|entries| entries.iter()) {
            self.0.get_or_insert_default().entry(key.clone()).or_insert_with(|| value.clone());
        }
    }

    /// Writes the map, and `extra` entries that would cost allocations to insert.
    #[inline]
    pub(crate) fn write(&self, out: &mut Encoder, extra: &[Option<(&[u8], &[u8])>]) {
        let count = self.len() + extra.iter().flatten().count();
        if count > 0 {
            out.count(count);
        }
        if !self.is_empty() {
            self.write_entries(out);
        }
        for (key, value) in extra.iter().flatten() {
            out.bytes(key);
            out.bytes(value);
        }
        out.long(0);
    }

    fn write_entries(&self, out: &mut Encoder) {
        for (key, value) in self.iter() {
            out.string(key);
            out.bytes(value);
        }
    }

    /// Reads a map, without the entries that `take_reserved` says it has taken.
    #[inline]
    pub(crate) fn read<'a>(
        input: &mut Decoder<'a>,
        mut take_reserved: impl FnMut(&[u8], &'a [u8]) -> bool,
    ) -> Result<Self, DataError> {
        let (mut metadata, mut entries) = (Self::new(), 0);
        loop {
            let count = input.block_len()?;
            if count == 0 {
                return Ok(metadata);
            }
            entries = count.saturating_add(entries);
            if entries > MAX_ENTRIES {
                let cause = format!("metadata has more than the limit of {MAX_ENTRIES} entries");
                return Err(DataError::new(DataErrorKind::Limit, cause));
            }
            for _ in 0..count {
                let (key, value) = (input.byte_slice()?, input.byte_slice()?);
                if !take_reserved(key, value) {
                    let key = str::from_utf8(key)
                        .map_err(|_| DataError::malformed("a metadata key is not UTF-8"))?;
                    metadata.insert(key, value);
                }
            }
        }
    }
}

impl<K: Into<String>, V: AsRef<[u8]>> FromIterator<(K, V)> for Metadata {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut metadata = Self::new();
        entries.into_iter().for_each(|(key, value)| metadata.insert(key, value));
        metadata
    }
}

impl fmt::Debug for Metadata {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter().map(|(key, _)| key)).finish()
    }
}
