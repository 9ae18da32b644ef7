//! The client protocols that a server remembers between connections.

use std::hash::RandomState;
use std::sync::Arc;

use lru::LruCache;

use super::records::Md5;
use crate::message::Pairing;

const MAX_ENTRIES: usize = 1024;

/// Pairings by the MD5 of the client's text, bounded in number and in size.
pub(crate) struct ProtocolCache {
    entries: LruCache<Md5, Arc<Pairing>, RandomState>,
    max_size: usize,
}

impl ProtocolCache {
    pub(super) fn new(max_size: usize) -> Self {
        Self { entries: LruCache::unbounded_with_hasher(RandomState::new()), max_size }
    }

    pub(super) fn get(&mut self, hash: &Md5) -> Option<Arc<Pairing>> {
        self.entries.get(hash).cloned()
    }

    /// The caller has checked that the text hashes to `hash`.
    pub(super) fn insert(&mut self, hash: Md5, pairing: Arc<Pairing>) {
        self.entries.put(hash, pairing);
        self.trim();
    }

    /// Evicts what is over the bounds. Entries grow as plans are compiled, so each is measured anew.
    pub(crate) fn trim(&mut self) {
        let mut size: usize = self.entries.iter().map(|(_, pairing)| pairing.heap_size()).sum();
        while (size > self.max_size || self.entries.len() > MAX_ENTRIES)
            && let Some((_, oldest)) = self.entries.pop_lru()
        {
            size = size.saturating_sub(oldest.heap_size());
        }
    }
}
