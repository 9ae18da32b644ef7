//! How much memory an allocation takes, with the allocator's own overhead.

const SMALLEST_BLOCK: usize = 32;
/// The most that [`block`] adds to a size.
pub const MOST_OVERHEAD: usize = SMALLEST_BLOCK - 1;

/// The memory behind one allocation of `bytes`. Allocators add a header, round up, and have a smallest block.
#[inline]
pub fn block(bytes: usize) -> usize {
    const HEADER: usize = 8;
    const ALIGNMENT: usize = 16;
    match bytes {
        0 => 0,
        _ => (bytes.saturating_add(HEADER + ALIGNMENT - 1) & !(ALIGNMENT - 1)).max(SMALLEST_BLOCK),
    }
}

/// The memory of a vector or boxed slice with room for `capacity` items.
#[inline]
pub fn slice<T>(capacity: usize) -> usize {
    block(capacity.saturating_mul(size_of::<T>()))
}

/// The memory of an `Arc` whose contents take `bytes`.
#[inline]
pub fn arc(bytes: usize) -> usize {
    block(bytes.saturating_add(2 * size_of::<usize>()))
}

/// The memory of a hash table with room for `capacity` entries.
///
/// A table has a power of two of buckets, an eighth of which stay empty, and a control byte for each.
pub fn hash_table<T>(capacity: usize) -> usize {
    const SPARE_CONTROL_BYTES: usize = 16;
    let buckets = match capacity {
        0 => return 0,
        1..8 => (capacity + 1).next_power_of_two().max(4),
        _ => (capacity.saturating_mul(8) / 7).next_power_of_two(),
    };
    block(buckets.saturating_mul(size_of::<T>() + 1).saturating_add(SPARE_CONTROL_BYTES))
}
