//! A cache that threads can share, bounded in both entries and bytes.

use std::hash::Hash;
use std::sync::{Mutex, PoisonError};

use lru::LruCache;

const MAX_ENTRIES: usize = 1024;
const MAX_BYTES: usize = 32 << 20;

pub(crate) struct Cache<K, V>(Mutex<Entries<K, V>>);

struct Entries<K, V> {
    by_use: LruCache<K, (V, usize)>,
    bytes: usize,
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(Entries { by_use: LruCache::unbounded(), bytes: 0 }))
    }

    pub(crate) fn get(&self, key: &K) -> Option<V> {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        entries.by_use.get(key).map(|(value, _)| value.clone())
    }

    /// Keeps `value`, which holds about `bytes`, at the cost of the entries used least recently.
    pub(crate) fn insert(&self, key: K, value: V, bytes: usize) {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let replaced = entries.by_use.put(key, (value, bytes)).map_or(0, |(_, bytes)| bytes);
        entries.bytes = entries.bytes + bytes - replaced;
        while entries.by_use.len() > if entries.bytes > MAX_BYTES { 1 } else { MAX_ENTRIES } {
            entries.bytes -= entries.by_use.pop_lru().map_or(0, |(_, (_, bytes))| bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_entry_goes_at_either_bound() {
        for (count, bytes) in [(MAX_ENTRIES, 1), (4, MAX_BYTES / 4)] {
            let cache = Cache::new();
            (0..count).for_each(|key| cache.insert(key, (), bytes));
            assert!(cache.get(&0).is_some());
            cache.insert(count, (), bytes);
            let kept = [0, 1, 2, count].map(|key| cache.get(&key).is_some());
            assert_eq!(kept, [true, false, true, true]);
        }
    }
}
