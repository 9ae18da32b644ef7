//! Reading Avro's binary encoding, strictly and within limits.

use avro_ipc_schema::heap;
use bytes::Bytes;

use super::limits::{Budget, Depth};
use super::memory::{Memory, Meter};
use super::{DataError, DecodeLimits, MemoryMeter, SHARE_FROM, stack, varint};

/// A cursor over encoded values.
///
/// Every read fails with a [`DataError`] if the input ends early, is not a valid encoding, or exceeds the
/// [`DecodeLimits`]. After an error the decoder must not be read again.
#[derive(Clone, Debug)]
pub struct Decoder<'a> {
    rest: &'a [u8],
    input_len: usize,
    /// The buffer that large `bytes` values are sliced from.
    source: Option<&'a Bytes>,
    depth: Depth,
    budget: Budget,
    memory: Memory,
    meter: Meter<'a>,
}

impl<'a> Decoder<'a> {
    /// Reads from a buffer that a large `bytes` value may share. See [`bytes`](Self::bytes).
    #[inline]
    pub fn new(input: &'a Bytes, limits: DecodeLimits) -> Self {
        Self { source: Some(input), ..Self::from_slice(input, limits) }
    }

    /// Reads from a slice; all `bytes` values are copied.
    #[inline]
    pub fn from_slice(input: &'a [u8], limits: DecodeLimits) -> Self {
        Self {
            rest: input,
            input_len: input.len(),
            source: None,
            depth: Depth::new(limits.max_depth),
            budget: Budget::new(limits, input.len()),
            memory: Memory::UNLIMITED,
            meter: Meter(None),
        }
    }

    /// Lets the decoded values take `prepaid` bytes of memory, and whatever more `meter` grants.
    ///
    /// The meter is asked before the memory is allocated: for what is missing, or for a quarter of what is in use if
    /// that is more. If it refuses, the read fails with [`DataErrorKind::Limit`](super::DataErrorKind::Limit).
    #[inline]
    #[must_use]
    pub fn metered(mut self, prepaid: usize, meter: &'a dyn MemoryMeter) -> Self {
        self.memory.limit_to(prepaid);
        self.meter = Meter(Some(meter));
        self
    }

    /// The bytes of memory that the values read so far hold, with spare capacity and the allocator's overhead.
    ///
    /// The input is not included, even if a `bytes` value shares it.
    #[inline]
    pub fn memory_used(&self) -> usize {
        self.memory.used()
    }

    /// Counts one allocation of `bytes` that is about to be made. A hand-written [`Avro`](trait@crate::Avro) calls it
    /// before it copies what [`str`](Self::str), [`byte_slice`](Self::byte_slice) or [`fixed`](Self::fixed) returned.
    #[inline]
    pub fn count_allocation(&mut self, bytes: usize) -> Result<(), DataError> {
        self.charge(heap::block(bytes))
    }

    #[inline(always)]
    pub(crate) fn charge(&mut self, bytes: usize) -> Result<(), DataError> {
        if self.memory.take(bytes) { Ok(()) } else { self.ask_meter(bytes) }
    }

    #[cold]
    #[inline(never)]
    fn ask_meter(&mut self, bytes: usize) -> Result<(), DataError> {
        self.memory.grow(bytes, self.meter)
    }

    /// Counts a copy of `bytes`. Strings are so common that this takes the allocator's most overhead, which is one
    /// addition, in place of the exact figure.
    #[inline(always)]
    fn count_copy(&mut self, bytes: &[u8]) -> Result<(), DataError> {
        if bytes.is_empty() { Ok(()) } else { self.charge(bytes.len() + heap::MOST_OVERHEAD) }
    }

    /// Counts a collection's move to a larger allocation. It holds both while its items are copied.
    #[inline]
    pub(crate) fn charge_growth(&mut self, old: usize, new: usize) -> Result<(), DataError> {
        self.charge(new)?;
        self.memory.give_back(old);
        Ok(())
    }

    /// Reads a `string` into an allocation of its own.
    #[inline]
    pub(crate) fn owned_str<T: From<&'a str>>(&mut self) -> Result<T, DataError> {
        let text = self.str()?;
        self.count_copy(text.as_bytes())?;
        Ok(text.into())
    }

    /// The number of bytes read.
    #[inline]
    pub fn position(&self) -> usize {
        self.input_len - self.rest.len()
    }

    /// The number of bytes left.
    #[inline]
    pub fn remaining(&self) -> usize {
        self.rest.len()
    }

    /// Reads a `boolean`.
    #[inline]
    pub fn boolean(&mut self) -> Result<bool, DataError> {
        match self.fixed_array()? {
            [0] => Ok(false),
            [1] => Ok(true),
            [other] => Err(unexpected("a boolean of 0 or 1", other.into())),
        }
    }

    /// Reads an `int`.
    #[inline]
    pub fn int(&mut self) -> Result<i32, DataError> {
        match self.short_varint() {
            Some(value) => Ok(varint::unzigzag(value) as i32),
            None => self.wide_int(),
        }
    }

    /// Reads a `long`.
    #[inline]
    pub fn long(&mut self) -> Result<i64, DataError> {
        // One path takes all widths from 2 to 8 bytes, since the widths of real numbers are hard to predict.
        let value = if let [byte @ ..0x80, rest @ ..] = self.rest {
            self.rest = rest;
            u64::from(*byte)
        } else if let Some((value, len)) = varint::read_word(self.rest) {
            self.rest = &self.rest[len..];
            value
        } else {
            self.wide_varint()?
        };
        Ok(varint::unzigzag(value))
    }

    /// Reads a `float`.
    #[inline]
    pub fn float(&mut self) -> Result<f32, DataError> {
        self.fixed_array().map(f32::from_le_bytes)
    }

    /// Reads a `double`.
    #[inline]
    pub fn double(&mut self) -> Result<f64, DataError> {
        self.fixed_array().map(f64::from_le_bytes)
    }

    /// Reads a `string`.
    #[inline]
    pub fn str(&mut self) -> Result<&'a str, DataError> {
        as_text(self.byte_slice()?)
            .ok_or_else(|| DataError::malformed("a string is not valid UTF-8"))
    }

    /// Reads `bytes` without copying them.
    #[inline]
    pub fn byte_slice(&mut self) -> Result<&'a [u8], DataError> {
        let len = self.count()?;
        self.fixed(usize::try_from(len).map_err(|_| unexpected("a length", len))?)
    }

    /// Reads `bytes`. They share the input if they are 16 KiB or more and at least half of it. Others are copied, so
    /// that a small value does not keep a large input alive.
    #[inline]
    pub fn bytes(&mut self) -> Result<Bytes, DataError> {
        let bytes = self.byte_slice()?;
        match self.source {
            Some(source) if bytes.len() >= SHARE_FROM && 2 * bytes.len() >= source.len() => {
                // A buffer allocates its reference count when it is first shared.
                self.count_allocation(size_of::<Bytes>())?;
                Ok(source.slice_ref(bytes))
            }
            _ => {
                self.count_copy(bytes)?;
                Ok(Bytes::copy_from_slice(bytes))
            }
        }
    }

    /// Reads a `fixed` of `len` bytes.
    #[inline]
    pub fn fixed(&mut self, len: usize) -> Result<&'a [u8], DataError> {
        self.rest.split_off(..len).ok_or_else(cut_short)
    }

    /// Reads a `fixed` whose size is known at compile time.
    #[inline]
    pub fn fixed_array<const N: usize>(&mut self) -> Result<[u8; N], DataError> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(cut_short)?;
        self.rest = rest;
        Ok(*bytes)
    }

    /// Reads which of a union's `count` branches follows.
    #[inline]
    pub fn branch(&mut self, count: usize) -> Result<usize, DataError> {
        self.index(count, "union branch")
    }

    /// Reads one of an enum's `count` symbols.
    #[inline]
    pub fn symbol(&mut self, count: usize) -> Result<usize, DataError> {
        self.index(count, "enum symbol")
    }

    #[inline]
    fn index(&mut self, count: usize, what: &'static str) -> Result<usize, DataError> {
        let index = self.int()?;
        usize::try_from(index)
            .ok()
            .filter(|&index| index < count)
            .ok_or_else(|| no_such(what, index, count))
    }

    /// Reads the number of items in the next block of an array or map; 0 ends it.
    ///
    /// The count is the writer's claim. [`array`](Self::array) and [`map`](Self::map) hold it to the limits.
    #[inline]
    pub fn block_len(&mut self) -> Result<usize, DataError> {
        Ok(self.block()?.0)
    }

    /// Reads a block's count, and its size in bytes if the writer gave one.
    #[inline]
    pub(crate) fn block(&mut self) -> Result<(usize, Option<usize>), DataError> {
        let count = self.count()?;
        let size = if count < 0 { Some(self.block_size()?) } else { None };
        Ok((usize::try_from(count.unsigned_abs()).unwrap_or(usize::MAX), size))
    }

    #[cold]
    fn block_size(&mut self) -> Result<usize, DataError> {
        let size = self.long()?;
        let size = usize::try_from(size).map_err(|_| unexpected("the size of a block", size))?;
        if size > self.remaining() { Err(cut_short()) } else { Ok(size) }
    }

    /// Starts a record, array or map. Pair it with [`leave`](Self::leave).
    #[inline]
    pub fn enter(&mut self) -> Result<(), DataError> {
        self.depth.enter()
    }

    /// Ends what [`enter`](Self::enter) started.
    #[inline]
    pub fn leave(&mut self) {
        self.depth.leave();
    }

    /// Reads an array, calling `read` for each item.
    #[inline]
    pub fn array<T>(
        &mut self,
        mut read: impl FnMut(&mut Self) -> Result<T, DataError>,
    ) -> Result<Vec<T>, DataError> {
        self.array_by(|input, items| read(input).map(|item| push(items, item)))
    }

    /// Reads an array, calling `append` to add each item.
    #[inline]
    pub(crate) fn array_by<T>(
        &mut self,
        mut append: impl FnMut(&mut Self, &mut Vec<T>) -> Result<(), DataError>,
    ) -> Result<Vec<T>, DataError> {
        if stack::is_short_for::<T>() {
            return stack::grow::<T, _>(|| self.array_by(append));
        }
        let mut items = Vec::new();
        self.blocks(|input, count| {
            // Only items of zero width can outnumber the bytes. All items have one type, so if the first takes no
            // bytes, none does.
            let before = input.remaining();
            input.count_expansion::<T>(count.min(before))?;
            input.make_room(&mut items, count.min(before + 1))?;
            let (mut goal, mut after_first) =
                (items.len() + 1, Some(items.len().saturating_add(count)));
            loop {
                while let index = items.len()
                    && index < goal
                {
                    append(input, &mut items).map_err(|error| error.at_index(index))?;
                }
                let Some(end) = after_first.take() else { return Ok(()) };
                if input.remaining() == before {
                    input.budget.spend_empty_items(count)?;
                    input.count_expansion::<T>(count.saturating_sub(before))?;
                    input.make_more_room(&mut items, count - 1)?;
                } else if count > before {
                    return Err(cut_short());
                }
                goal = end;
            }
        })?;
        Ok(items)
    }

    /// Makes room for a block of an array. The first, which is usually the only one, gets exactly what it needs.
    #[inline(always)]
    fn make_room<T>(&mut self, items: &mut Vec<T>, additional: usize) -> Result<(), DataError> {
        if items.capacity() != 0 {
            return self.make_more_room(items, additional);
        }
        self.charge(heap::slice::<T>(additional))?;
        *items = Vec::with_capacity(additional);
        Ok(())
    }

    #[cold]
    fn make_more_room<T>(
        &mut self,
        items: &mut Vec<T>,
        additional: usize,
    ) -> Result<(), DataError> {
        if let Some(capacity) = grown_capacity(items, additional) {
            self.charge_growth(heap::slice::<T>(items.capacity()), heap::slice::<T>(capacity))?;
            grow(items, capacity);
        }
        Ok(())
    }

    /// Reads a map into any collection: `reserve` makes room for a number of entries, `read` reads one value, and
    /// `insert` stores it under its key. Its memory is counted as that of a `HashMap` with `String` keys.
    #[inline]
    pub fn map<M: Default, V>(
        &mut self,
        mut reserve: impl FnMut(&mut M, usize),
        read: impl FnMut(&mut Self) -> Result<V, DataError>,
        insert: impl FnMut(&mut M, &'a str, V),
    ) -> Result<M, DataError> {
        let (mut len, mut size) = (0, 0);
        let make_room = |input: &mut Self, map: &mut M, count| {
            len += count;
            let needed = heap::hash_table::<(String, V)>(len);
            if needed > size {
                input.charge_growth(std::mem::replace(&mut size, needed), needed)?;
            }
            reserve(map, count);
            Ok(())
        };
        self.map_by(make_room, read, insert)
    }

    /// Like [`map`](Self::map), but `make_room` counts the memory of the collection itself.
    #[inline]
    pub(crate) fn map_by<M: Default, V>(
        &mut self,
        mut make_room: impl FnMut(&mut Self, &mut M, usize) -> Result<(), DataError>,
        mut read: impl FnMut(&mut Self) -> Result<V, DataError>,
        mut insert: impl FnMut(&mut M, &'a str, V),
    ) -> Result<M, DataError> {
        if stack::is_short_for::<V>() {
            return stack::grow::<V, _>(|| self.map_by(make_room, read, insert));
        }
        let mut map = M::default();
        self.blocks(|input, count| {
            if count > input.remaining() {
                return Err(cut_short());
            }
            input.count_expansion::<(String, V)>(count)?;
            make_room(input, &mut map, count)?;
            for _ in 0..count {
                let key = input.str()?;
                input.count_copy(key.as_bytes())?;
                insert(&mut map, key, read(input).map_err(|error| error.at_key(key))?);
            }
            Ok(())
        })?;
        Ok(map)
    }

    #[inline]
    fn blocks(
        &mut self,
        mut read: impl FnMut(&mut Self, usize) -> Result<(), DataError>,
    ) -> Result<(), DataError> {
        self.enter()?;
        while let (count @ 1.., size) = self.block()? {
            let before = self.remaining();
            read(self, count)?;
            // A reader that skips trusts the size, so it must not see other values than one that reads.
            if size.is_some_and(|size| size != before - self.remaining()) {
                return Err(DataError::malformed(
                    "a block's items do not have the size that it declares",
                ));
            }
        }
        self.leave();
        Ok(())
    }

    /// Holds `count` values of `T` that are about to be put on the heap to [`DecodeLimits::max_expansion`].
    #[inline]
    pub(crate) fn count_expansion<T>(&mut self, count: usize) -> Result<(), DataError> {
        self.budget.spend_memory(count.saturating_mul(size_of::<T>()))
    }

    /// Accounts for `count` values that took no input, such as a record's fields of zero width. Code that follows a
    /// peer's schema calls it, because a small schema can describe a vast number of them.
    #[inline]
    pub(crate) fn count_empty_values(&mut self, count: usize) -> Result<(), DataError> {
        self.budget.spend_unpaid_values(count)
    }

    /// Reads a field's encoded default in place of the input, within the same limits.
    #[inline]
    pub(crate) fn default_value<T>(
        &mut self,
        encoded: &[u8],
        read: impl FnOnce(&mut Decoder<'_>) -> Result<T, DataError>,
    ) -> Result<T, DataError> {
        self.count_empty_values(1 + encoded.len() / 32)?;
        self.count_expansion::<u8>(encoded.len())?;
        let mut default =
            Decoder { rest: encoded, input_len: encoded.len(), source: None, ..self.clone() };
        let value = read(&mut default);
        (self.budget, self.memory) = (default.budget, default.memory);
        value
    }

    #[inline]
    fn short_varint(&mut self) -> Option<u64> {
        let (value, rest) = match self.rest {
            [low @ ..0x80, rest @ ..] => (u64::from(*low), rest),
            [low, high @ ..0x80, rest @ ..] => {
                (u64::from(low & 0x7f) | u64::from(*high) << 7, rest)
            }
            _ => return None,
        };
        self.rest = rest;
        Some(value)
    }

    /// Reads a length or a count, which is nearly always short.
    #[inline]
    fn count(&mut self) -> Result<i64, DataError> {
        self.short_varint().map_or_else(|| self.wide_varint(), Ok).map(varint::unzigzag)
    }

    fn wide_varint(&mut self) -> Result<u64, DataError> {
        match varint::read(self.rest) {
            Some((value, len)) => self.fixed(len).map(|_| value),
            None if varint::is_cut_short(self.rest) => Err(cut_short()),
            None => Err(DataError::malformed("an integer has more than 64 bits")),
        }
    }

    fn wide_int(&mut self) -> Result<i32, DataError> {
        let before = self.remaining();
        let value = varint::unzigzag(self.wide_varint()?);
        match i32::try_from(value) {
            Ok(value) if before - self.remaining() <= varint::MAX_INT_LEN => Ok(value),
            Ok(_) => Err(DataError::malformed("an int takes more than 5 bytes")),
            Err(_) => Err(unexpected("an int of 32 bits", value)),
        }
    }
}

#[inline]
#[expect(
    unsafe_code,
    reason = "validating short strings as UTF-8 was an eighth of decoding an order"
)]
fn as_text(bytes: &[u8]) -> Option<&str> {
    // simdutf8 is fast from 64 bytes on, and leaves shorter strings to a loop over their bytes.
    if bytes.len() < 64 && bytes.is_ascii() {
        // SAFETY: ASCII is valid UTF-8.
        return Some(unsafe { str::from_utf8_unchecked(bytes) });
    }
    simdutf8::basic::from_utf8(bytes).ok()
}

/// The capacity that `items` needs for `additional` more, unless it has room. The first block, which is usually the
/// only one, gets no spare room. After that the capacity at least doubles, so that many small blocks take linear time.
#[inline]
pub(crate) fn grown_capacity<T>(items: &Vec<T>, additional: usize) -> Option<usize> {
    let needed = items.len().saturating_add(additional);
    (needed > items.capacity()).then(|| needed.max(items.capacity().saturating_mul(2)))
}

/// `Vec::reserve_exact`, but cheaper for a vector that has no allocation yet.
#[inline]
pub(crate) fn grow<T>(items: &mut Vec<T>, capacity: usize) {
    if items.capacity() == 0 {
        *items = Vec::with_capacity(capacity);
    } else {
        items.reserve_exact(capacity - items.len());
    }
}

/// `Vec::push`, but an item for which there is room goes straight from registers to its place.
#[inline(always)]
pub(crate) fn push<T>(items: &mut Vec<T>, item: T) {
    #[cold]
    fn grow_and_push<T>(items: &mut Vec<T>, item: T) {
        items.push(item);
    }

    if items.len() < items.capacity() { items.push(item) } else { grow_and_push(items, item) }
}

#[cold]
fn cut_short() -> DataError {
    DataError::malformed("the input ends inside a value")
}

#[cold]
fn unexpected(expected: &str, found: i64) -> DataError {
    DataError::malformed(format_args!("expected {expected}, found {found}"))
}

#[cold]
fn no_such(what: &str, index: i32, count: usize) -> DataError {
    DataError::malformed(format_args!("{what} {index} does not exist: the schema has {count}"))
}

/// Reads one value that fills `bytes`, within the default limits.
pub(crate) fn read_whole<T>(
    bytes: &[u8],
    read: impl FnOnce(&mut Decoder<'_>) -> Result<T, DataError>,
) -> Result<T, DataError> {
    let mut input = Decoder::from_slice(bytes, DecodeLimits::default());
    let value = read(&mut input)?;
    match input.remaining() {
        0 => Ok(value),
        left => Err(DataError::malformed(format_args!("{left} bytes follow the value"))),
    }
}
