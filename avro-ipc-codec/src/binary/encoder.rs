//! Writing Avro's binary encoding.

use bytes::Bytes;

use super::limits::Depth;
use super::{DataError, SHARE_FROM, Tally, stack, varint};

/// A growing buffer of encoded values.
///
/// Large [`Bytes`] values are held by reference, so the output is a sequence of [`chunks`](Self::chunks).
/// After an error the contents are unspecified until [`clear`](Self::clear).
#[derive(Clone, Debug, Default)]
pub struct Encoder {
    buffer: Vec<u8>,
    /// Shared values, each with the offset in `buffer` at which it belongs.
    shared: Vec<(usize, Bytes)>,
    shared_len: usize,
    depth: Depth,
    tally: Tally,
}

/// A place in an [`Encoder`]'s output. It is valid until the encoder is cleared or cut back to before it.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    offset: usize,
    shared_count: usize,
    shared_len: usize,
}

impl Encoder {
    /// An empty encoder.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty encoder with room for `capacity` bytes.
    #[inline]
    pub fn with_capacity(capacity: usize) -> Self {
        Self { buffer: Vec::with_capacity(capacity), ..Self::default() }
    }

    /// Sets how deep records, arrays and maps may nest. The default is 256.
    #[inline]
    pub fn set_max_depth(&mut self, max_depth: usize) {
        self.depth = Depth::new(max_depth);
    }

    /// Writes a `boolean`.
    #[inline]
    pub fn boolean(&mut self, value: bool) {
        self.buffer.push(u8::from(value));
    }

    /// Writes an `int`.
    #[inline]
    pub fn int(&mut self, value: i32) {
        self.long(value.into());
    }

    /// Writes a `long`.
    #[inline]
    pub fn long(&mut self, value: i64) {
        varint::write(&mut self.buffer, varint::zigzag(value));
    }

    /// Writes a length, a block's count, or the index of a branch or symbol.
    #[inline]
    pub fn count(&mut self, value: usize) {
        varint::write(&mut self.buffer, (value as u64) << 1);
    }

    /// Writes a `float`.
    #[inline]
    pub fn float(&mut self, value: f32) {
        self.raw(&value.to_le_bytes());
    }

    /// Writes a `double`.
    #[inline]
    pub fn double(&mut self, value: f64) {
        self.raw(&value.to_le_bytes());
    }

    /// Writes a `string`.
    #[inline]
    pub fn string(&mut self, value: &str) {
        self.bytes(value.as_bytes());
    }

    /// Writes `bytes`, copying them.
    #[inline]
    pub fn bytes(&mut self, value: &[u8]) {
        self.count(value.len());
        self.raw(value);
    }

    /// Writes `bytes`, keeping a reference if they are 16 KiB or more.
    #[inline]
    pub fn shared_bytes(&mut self, value: &Bytes) {
        self.count(value.len());
        self.raw_shared(value);
    }

    /// Copies in bytes with no length before them: a `fixed`, or something already encoded.
    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    /// Like [`raw`](Self::raw), keeping a reference if the bytes are 16 KiB or more.
    #[inline]
    pub fn raw_shared(&mut self, bytes: &Bytes) {
        if bytes.len() < SHARE_FROM {
            self.raw(bytes)
        } else {
            self.share(self.buffer.len(), bytes)
        }
    }

    fn share(&mut self, offset: usize, bytes: &Bytes) {
        self.shared.push((offset, bytes.clone()));
        self.shared_len += bytes.len();
    }

    /// Writes everything that `other` holds. What it shares stays shared.
    #[inline]
    pub fn append(&mut self, other: &Encoder) {
        for (offset, bytes) in &other.shared {
            self.share(self.buffer.len() + offset, bytes);
        }
        self.tally.is_partial = true;
        self.raw(&other.buffer);
    }

    /// Starts a record, array or map. Pair it with [`leave`](Self::leave).
    ///
    /// # Errors
    /// If the value nests too deep.
    #[inline]
    pub fn enter(&mut self) -> Result<(), DataError> {
        self.tally.is_partial = true;
        self.depth.enter()
    }

    /// Like [`enter`](Self::enter), and adds the record's `fields` to the [tally](Self::take_tally).
    ///
    /// # Errors
    /// If the value nests too deep.
    #[inline]
    pub fn enter_record(&mut self, fields: usize) -> Result<(), DataError> {
        self.tally.fields = self.tally.fields.wrapping_add(fields);
        self.depth.enter()
    }

    /// Returns the count of the fields, items and entries written since the last call, and starts a new one.
    #[inline]
    pub fn take_tally(&mut self) -> Tally {
        std::mem::take(&mut self.tally)
    }

    /// Notes that a typed reader will put `count` values of `T` on the heap.
    #[inline]
    pub(crate) fn count_expansion<T>(&mut self, count: usize) {
        let bytes = count.saturating_mul(size_of::<T>());
        self.tally.typed_memory = self.tally.typed_memory.saturating_add(bytes);
    }

    /// Keeps the tally of what `write` writes, but not its bytes. It must share none.
    pub(crate) fn count_only(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<(), DataError>,
    ) -> Result<(), DataError> {
        let len = self.buffer.len();
        write(self).map(|()| self.buffer.truncate(len))
    }

    /// Ends what [`enter`](Self::enter) started.
    #[inline]
    pub fn leave(&mut self) {
        self.depth.leave();
    }

    /// Writes an array, calling `write` for each item.
    ///
    /// # Errors
    /// If the value nests too deep, or `write` fails.
    #[inline]
    pub fn array<T>(
        &mut self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        write: impl FnMut(T, &mut Self) -> Result<(), DataError>,
    ) -> Result<(), DataError> {
        self.tally.is_partial = true;
        self.counted_array(items, write)
    }

    /// Like [`array`](Self::array), for a caller that has counted what a typed reader will allocate.
    #[inline]
    pub(crate) fn counted_array<T>(
        &mut self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut write: impl FnMut(T, &mut Self) -> Result<(), DataError>,
    ) -> Result<(), DataError> {
        let items = items.into_iter();
        let (count, start) = (items.len(), self.len());
        self.block(items.enumerate(), |(index, item), out| {
            write(item, out).map_err(|error| error.at_index(index))
        })?;
        self.tally.items = self.tally.items.saturating_add(count);
        // If the items took no bytes, only the block's count and the closing zero were written.
        let count_len = (usize::BITS - count.leading_zeros() + 1).div_ceil(7) as usize;
        if self.len() - start == count_len + 1 {
            self.tally.empty_items = self.tally.empty_items.saturating_add(count);
        }
        Ok(())
    }

    /// Writes a map, calling `write` for each value.
    ///
    /// # Errors
    /// If the value nests too deep, or `write` fails.
    #[inline]
    pub fn map<K: AsRef<str>, V>(
        &mut self,
        entries: impl IntoIterator<Item = (K, V), IntoIter: ExactSizeIterator>,
        write: impl FnMut(V, &mut Self) -> Result<(), DataError>,
    ) -> Result<(), DataError> {
        self.tally.is_partial = true;
        self.counted_map(entries, write)
    }

    /// Like [`map`](Self::map), for a caller that has counted what a typed reader will allocate.
    #[inline]
    pub(crate) fn counted_map<K: AsRef<str>, V>(
        &mut self,
        entries: impl IntoIterator<Item = (K, V), IntoIter: ExactSizeIterator>,
        mut write: impl FnMut(V, &mut Self) -> Result<(), DataError>,
    ) -> Result<(), DataError> {
        let entries = entries.into_iter();
        self.tally.entries = self.tally.entries.saturating_add(entries.len());
        self.block(entries, |(key, value), out| {
            out.string(key.as_ref());
            write(value, out).map_err(|error| error.at_key(key.as_ref()))
        })
    }

    #[inline]
    fn block<T>(
        &mut self,
        items: impl ExactSizeIterator<Item = T>,
        mut write: impl FnMut(T, &mut Self) -> Result<(), DataError>,
    ) -> Result<(), DataError> {
        if stack::is_short_for::<()>() {
            return stack::grow::<(), _>(|| self.block(items, write));
        }
        self.depth.enter()?;
        if items.len() > 0 {
            self.count(items.len());
            for item in items {
                write(item, self)?;
            }
        }
        self.count(0);
        self.leave();
        Ok(())
    }

    /// The current end of the output.
    #[inline]
    pub fn mark(&self) -> Mark {
        Mark {
            offset: self.buffer.len(),
            shared_count: self.shared.len(),
            shared_len: self.shared_len,
        }
    }

    /// Replaces bytes that were copied in right after `mark`, such as a length that was not yet known.
    ///
    /// # Panics
    /// If fewer bytes than that follow the mark.
    #[inline]
    pub fn overwrite(&mut self, mark: Mark, bytes: &[u8]) {
        self.buffer[mark.offset..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Forgets what was written after `mark`, which must lie outside any record, array or map.
    #[inline]
    pub fn truncate(&mut self, mark: Mark) {
        self.buffer.truncate(mark.offset);
        self.shared.truncate(mark.shared_count);
        self.shared_len = mark.shared_len;
        self.depth.reset();
    }

    /// The number of bytes written, shared ones included.
    #[inline]
    pub fn len(&self) -> usize {
        self.buffer.len() + self.shared_len
    }

    /// Whether nothing has been written.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Forgets the contents and keeps the allocation.
    #[inline]
    pub fn clear(&mut self) {
        self.buffer.clear();
        self.shared.clear();
        self.shared_len = 0;
        self.depth.reset();
    }

    /// The size of the encoder's own allocation.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.buffer.capacity()
    }

    /// The output in order, in pieces that are never empty.
    pub fn chunks(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        let tail = self.shared.last().map_or(0, |(offset, _)| *offset);
        let pairs = self.shared.iter().flat_map(move |(offset, bytes)| {
            let before = std::mem::replace(&mut start, *offset)..*offset;
            [&self.buffer[before], &bytes[..]]
        });
        pairs.chain([&self.buffer[tail..]]).filter(|chunk| !chunk.is_empty())
    }

    /// Hands over the [`chunks`](Self::chunks), without a copy.
    #[inline]
    pub fn into_chunks(self, mut take: impl FnMut(Bytes)) {
        let (mut rest, mut start) = (Bytes::from(self.buffer), 0);
        for (offset, bytes) in self.shared {
            if offset > start {
                take(rest.split_to(offset - start));
            }
            take(bytes);
            start = offset;
        }
        if !rest.is_empty() {
            take(rest);
        }
    }

    /// Makes a large output shared, so that [`append`](Self::append) and `clone` do not copy it.
    #[inline]
    pub fn freeze(&mut self) {
        if self.buffer.len() >= SHARE_FROM {
            std::mem::take(self).into_chunks(|chunk| self.share(0, &chunk));
        }
    }

    /// The output in one piece. Shared values are copied, unless one is all there is.
    pub fn into_bytes(self) -> Bytes {
        match &self.shared[..] {
            [(_, only)] if self.buffer.is_empty() => only.clone(),
            _ => self.into_vec().into(),
        }
    }

    /// The output as a vector. Shared values are copied.
    #[inline]
    pub fn into_vec(self) -> Vec<u8> {
        if self.shared.is_empty() {
            self.buffer
        } else {
            self.chunks().collect::<Vec<_>>().concat()
        }
    }
}

/// Writes one value into a vector of its own.
pub(crate) fn write_whole(
    write: impl FnOnce(&mut Encoder) -> Result<(), DataError>,
) -> Result<Vec<u8>, DataError> {
    let mut out = Encoder::with_capacity(128);
    write(&mut out)?;
    Ok(out.into_vec())
}
