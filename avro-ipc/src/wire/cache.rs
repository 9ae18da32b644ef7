//! The client protocols that a server remembers between connections.

use std::hash::RandomState;
use std::sync::Arc;

use lru::LruCache;

use super::records::Md5;
use crate::pairing::Pairing;

const MAX_ENTRIES: usize = 1024;
/// A parsed protocol takes roughly this many times the size of its text.
const MODEL_OVERHEAD: usize = 8;

/// Pairings by the MD5 of the client's text, bounded in number and in size.
pub(super) struct ProtocolCache {
    entries: LruCache<Md5, Entry, RandomState>,
    max_size: usize,
}

struct Entry {
    pairing: Arc<Pairing>,
    text_size: usize,
}

impl Entry {
    fn size(&self) -> usize {
        self.text_size * MODEL_OVERHEAD + self.pairing.plans_size()
    }
}

impl ProtocolCache {
    pub(super) fn new(max_size: usize) -> Self {
        Self { entries: LruCache::unbounded_with_hasher(RandomState::new()), max_size }
    }

    pub(super) fn get(&mut self, hash: &Md5) -> Option<Arc<Pairing>> {
        self.entries.get(hash).map(|entry| entry.pairing.clone())
    }

    /// The caller has checked that the text hashes to `hash`.
    pub(super) fn insert(&mut self, hash: Md5, text_size: usize, pairing: Arc<Pairing>) {
        self.entries.put(hash, Entry { pairing, text_size });
        // Plans are compiled after insertion, so every entry is measured anew.
        let mut size: usize = self.entries.iter().map(|(_, entry)| entry.size()).sum();
        while (size > self.max_size || self.entries.len() > MAX_ENTRIES)
            && let Some((_, oldest)) = self.entries.pop_lru()
        {
            size = size.saturating_sub(oldest.size());
        }
    }
}
