//! The Rust form of Avro's `map`.
//!
//! It is not an `IndexMap`, because that hashes every key and allocates a table even for a few entries, which makes
//! decoding a typical record markedly slower.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::{fmt, ops, slice, vec};

use avro_ipc_schema::heap;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::binary::{DataError, Decoder, grow, grown_capacity, push};

/// Up to this many entries, comparing keys is faster than hashing them.
const MAX_UNINDEXED: usize = 8;

/// A map with string keys that keeps the order of insertion, so a decoded map encodes to the same bytes.
///
/// A small map is one vector. A larger one adds an index under a randomly keyed SipHash, so a peer cannot choose
/// keys that collide. Equality ignores order. It converts to and from [`HashMap`] and [`BTreeMap`].
///
/// ```
/// let mut headers = avro_ipc_codec::Map::from([("host", 1)]);
/// headers.insert("port", 2);
/// assert_eq!(headers["port"], 2);
/// assert_eq!(headers.keys().collect::<Vec<_>>(), ["host", "port"]);
/// ```
#[derive(Clone)]
pub struct Map<V> {
    entries: Vec<(String, V)>,
    index: Option<Box<Index>>,
}

/// The position of each entry. Half of its key's hash is kept with it, so that growing hashes nothing again.
#[derive(Clone)]
struct Index {
    slots: HashTable<Slot>,
    hasher: RandomState,
}

#[derive(Clone, Copy)]
struct Slot {
    position: u32,
    hash: u32,
}

impl Slot {
    fn table_hash(&self) -> u64 {
        widen(self.hash)
    }
}

/// Spreads a 32-bit hash over 64 bits, because the table uses both the highest and the lowest.
fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Index {
    fn hash(&self, key: &str) -> u32 {
        self.hasher.hash_one(key) as u32
    }

    fn entry<V>(&mut self, entries: &[(String, V)], key: &str) -> (Entry<'_, Slot>, u32) {
        let hash = self.hash(key);
        let is_key = |slot: &Slot| slot.hash == hash && entries[slot.position as usize].0 == key;
        (self.slots.entry(widen(hash), is_key, Slot::table_hash), hash)
    }

    /// Returns the position of `key`, or records that it will be at `position`.
    fn find_or_add<V>(
        &mut self,
        entries: &[(String, V)],
        key: &str,
        position: usize,
    ) -> Option<usize> {
        match self.entry(entries, key) {
            (Entry::Occupied(slot), _) => Some(slot.get().position as usize),
            (Entry::Vacant(slot), hash) => {
                slot.insert(Slot {
                    position: position.try_into().expect("a map has under 2^32 entries"),
                    hash,
                });
                None
            }
        }
    }
}

impl<V> Map<V> {
    /// An empty map, which allocates nothing.
    pub const fn new() -> Self {
        Self { entries: Vec::new(), index: None }
    }

    /// An empty map with room for `capacity` entries.
    pub fn with_capacity(capacity: usize) -> Self {
        Self { entries: Vec::with_capacity(capacity), index: None }
    }

    /// Makes room for `additional` more entries.
    #[inline]
    pub fn reserve(&mut self, additional: usize) {
        if let Some(capacity) = grown_capacity(&self.entries, additional) {
            self.grow(capacity);
        }
    }

    /// Like [`reserve`](Self::reserve), but first charges the memory to `input`.
    #[inline]
    pub(super) fn make_room(
        &mut self,
        input: &mut Decoder<'_>,
        additional: usize,
    ) -> Result<(), DataError> {
        if let Some(capacity) = grown_capacity(&self.entries, additional) {
            input
                .charge_growth(Self::heap_for(self.entries.capacity()), Self::heap_for(capacity))?;
            self.grow(capacity);
        }
        Ok(())
    }

    #[inline]
    fn grow(&mut self, capacity: usize) {
        grow(&mut self.entries, capacity);
        if let Some(index) = &mut self.index {
            index.slots.reserve(capacity - self.entries.len(), Slot::table_hash);
        }
    }

    /// The memory of a full map of `capacity` entries, without what its keys and values point to.
    #[inline]
    fn heap_for(capacity: usize) -> usize {
        let entries = heap::slice::<(String, V)>(capacity);
        if capacity <= MAX_UNINDEXED {
            return entries;
        }
        entries.saturating_add(heap::block(size_of::<Index>()) + heap::hash_table::<Slot>(capacity))
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The value under `key`.
    pub fn get(&self, key: &str) -> Option<&V> {
        self.position(key).map(|position| &self.entries[position].1)
    }

    /// The value under `key`, to change it.
    pub fn get_mut(&mut self, key: &str) -> Option<&mut V> {
        self.position(key).map(|position| &mut self.entries[position].1)
    }

    /// Whether there is a value under `key`.
    pub fn contains_key(&self, key: &str) -> bool {
        self.position(key).is_some()
    }

    /// Stores `value` and returns the one that it replaces. A known key keeps its place.
    #[inline]
    pub fn insert(&mut self, key: impl Into<String>, value: V) -> Option<V> {
        let key = key.into();
        if let Some(position) = self.find_or_claim(&key) {
            return Some(std::mem::replace(&mut self.entries[position].1, value));
        }
        push(&mut self.entries, (key, value));
        None
    }

    /// The value under `key`, after storing the result of `make` if there was none.
    pub fn get_or_insert_with(&mut self, key: &str, make: impl FnOnce() -> V) -> &mut V {
        let position = self.position(key).unwrap_or_else(|| {
            self.insert(key, make());
            self.len() - 1
        });
        &mut self.entries[position].1
    }

    /// Takes out the value under `key` in constant time: the last entry moves into its place.
    /// [`retain`](Self::retain) keeps the order.
    pub fn remove(&mut self, key: &str) -> Option<V> {
        let position = self.position(key)?;
        if let Some(index) = &mut self.index {
            if let (Entry::Occupied(slot), _) = index.entry(&self.entries, key) {
                slot.remove();
            }
            if let (Entry::Occupied(mut last), _) =
                index.entry(&self.entries, &self.entries.last()?.0)
            {
                last.get_mut().position = position as u32;
            }
        }
        Some(self.entries.swap_remove(position).1)
    }

    /// Keeps the entries for which `keep` returns true.
    pub fn retain(&mut self, mut keep: impl FnMut(&str, &mut V) -> bool) {
        self.index = None;
        self.entries.retain_mut(|(key, value)| keep(key, value));
        if self.len() > MAX_UNINDEXED {
            self.build_index();
        }
    }

    /// Removes every entry.
    pub fn clear(&mut self) {
        self.index = None;
        self.entries.clear();
    }

    /// The entries, in order.
    pub fn iter(&self) -> Iter<'_, V> {
        self.entries.iter().map(|(key, value)| (key, value))
    }

    /// The entries, in order, to change their values.
    pub fn iter_mut(&mut self) -> IterMut<'_, V> {
        self.entries.iter_mut().map(|(key, value)| (&*key, value))
    }

    /// The keys, in order.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &String> + DoubleEndedIterator {
        self.entries.iter().map(|(key, _)| key)
    }

    /// The values, in order.
    pub fn values(&self) -> impl ExactSizeIterator<Item = &V> + DoubleEndedIterator {
        self.entries.iter().map(|(_, value)| value)
    }

    /// The values, in order, to change them.
    pub fn values_mut(&mut self) -> impl ExactSizeIterator<Item = &mut V> + DoubleEndedIterator {
        self.entries.iter_mut().map(|(_, value)| value)
    }

    #[inline]
    fn position(&self, key: &str) -> Option<usize> {
        let Some(index) = &self.index else {
            return self.entries.iter().position(|(known, _)| known == key);
        };
        let is_key = |slot: &Slot| self.entries[slot.position as usize].0 == key;
        index.slots.find(widen(index.hash(key)), is_key).map(|slot| slot.position as usize)
    }

    /// Returns the position of `key`. If there is none, the caller must push its entry.
    #[inline]
    fn find_or_claim(&mut self, key: &str) -> Option<usize> {
        if self.index.is_none() && self.len() >= MAX_UNINDEXED {
            self.build_index();
        }
        match &mut self.index {
            Some(index) => index.find_or_add(&self.entries, key, self.entries.len()),
            None => self.position(key),
        }
    }

    #[cold]
    fn build_index(&mut self) {
        let mut index = Index {
            slots: HashTable::with_capacity(self.entries.capacity()),
            hasher: RandomState::new(),
        };
        for (position, (key, _)) in self.entries.iter().enumerate() {
            index.find_or_add(&self.entries, key, position);
        }
        self.index = Some(Box::new(index));
    }
}

type Iter<'a, V> =
    std::iter::Map<slice::Iter<'a, (String, V)>, fn(&'a (String, V)) -> (&'a String, &'a V)>;
type IterMut<'a, V> = std::iter::Map<
    slice::IterMut<'a, (String, V)>,
    fn(&'a mut (String, V)) -> (&'a String, &'a mut V),
>;

impl<V> Default for Map<V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<V: fmt::Debug> fmt::Debug for Map<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self).finish()
    }
}

impl<V: PartialEq> PartialEq for Map<V> {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().all(|(key, value)| other.get(key) == Some(value))
    }
}

impl<V: Eq> Eq for Map<V> {}

impl<V> ops::Index<&str> for Map<V> {
    type Output = V;

    /// # Panics
    /// If there is no value under `key`.
    fn index(&self, key: &str) -> &V {
        self.get(key).unwrap_or_else(|| panic!("the map has no key {key:?}"))
    }
}

impl<K: Into<String>, V> Extend<(K, V)> for Map<V> {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        let entries = entries.into_iter();
        self.reserve(entries.size_hint().0);
        for (key, value) in entries {
            self.insert(key, value);
        }
    }
}

impl<K: Into<String>, V> FromIterator<(K, V)> for Map<V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = Self::new();
        map.extend(entries);
        map
    }
}

impl<K: Into<String>, V, const N: usize> From<[(K, V); N]> for Map<V> {
    fn from(entries: [(K, V); N]) -> Self {
        entries.into_iter().collect()
    }
}

impl<V, S> From<HashMap<String, V, S>> for Map<V> {
    fn from(map: HashMap<String, V, S>) -> Self {
        map.into_iter().collect()
    }
}

impl<V> From<BTreeMap<String, V>> for Map<V> {
    fn from(map: BTreeMap<String, V>) -> Self {
        map.into_iter().collect()
    }
}

impl<V, S: BuildHasher + Default> From<Map<V>> for HashMap<String, V, S> {
    fn from(map: Map<V>) -> Self {
        map.into_iter().collect()
    }
}

impl<V> From<Map<V>> for BTreeMap<String, V> {
    fn from(map: Map<V>) -> Self {
        map.into_iter().collect()
    }
}

impl<V> IntoIterator for Map<V> {
    type Item = (String, V);
    type IntoIter = vec::IntoIter<(String, V)>;

    fn into_iter(self) -> Self::IntoIter {
        self.entries.into_iter()
    }
}

impl<'a, V> IntoIterator for &'a Map<V> {
    type Item = (&'a String, &'a V);
    type IntoIter = Iter<'a, V>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a, V> IntoIterator for &'a mut Map<V> {
    type Item = (&'a String, &'a mut V);
    type IntoIter = IterMut<'a, V>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

#[cfg(feature = "serde")]
impl<V: serde::Serialize> serde::Serialize for Map<V> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self)
    }
}

#[cfg(feature = "serde")]
impl<'de, V: serde::Deserialize<'de>> serde::Deserialize<'de> for Map<V> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        indexmap::IndexMap::<String, V>::deserialize(deserializer).map(Self::from_iter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn behaves_like_an_index_map_across_the_size_at_which_it_gains_an_index() {
        let mut rng = fastrand::Rng::with_seed(2);
        for key_count in [4, 12, 20, 300] {
            let (mut map, mut model) = (Map::new(), indexmap::IndexMap::new());
            for value in 0..2000 {
                let key = rng.u32(..key_count).to_string();
                match rng.u8(..100) {
                    0 => {
                        map.retain(|_, value| *value % 3 != 0);
                        model.retain(|_, value| *value % 3 != 0);
                    }
                    1..30 => assert_eq!(map.remove(&key), model.swap_remove(&key)),
                    30..40 => assert_eq!(
                        map.get_or_insert_with(&key, || value),
                        model.entry(key).or_insert(value)
                    ),
                    40..60 => assert_eq!(map.get(&key), model.get(&key)),
                    _ => assert_eq!(map.insert(&key, value), model.insert(key, value)),
                }
            }
            assert!(map.iter().eq(&model));
            assert_eq!(map, model.into_iter().rev().collect());
        }
    }
}
