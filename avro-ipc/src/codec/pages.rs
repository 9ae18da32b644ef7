//! Filling memory with large values, whose speed depends on the pages that they lie in.

pub(super) const PAGE: usize = 4096;
/// glibc maps every block this large afresh, and faulting it in a page at a time takes longer than filling it.
const HUGE_FROM: usize = 32 << 20;

/// `Vec::extend_from_slice`, for a page or more.
pub(super) fn extend_by_pages(buffer: &mut Vec<u8>, bytes: &[u8]) {
    super::decoder::reserve(buffer, bytes.len());
    // AMD's Zen 3 copies ten times slower to a place just past the source's in its page, where a short prefix puts it
    // when both blocks are mapped. glibc copies short pieces another way.
    let ahead = buffer.as_ptr_range().end.addr().wrapping_sub(bytes.as_ptr().addr()) % PAGE;
    let piece = if (1..32).contains(&ahead) { PAGE / 2 } else { usize::MAX };
    bytes.chunks(piece).for_each(|piece| buffer.extend_from_slice(piece));
}

/// Call it when `items` has been given room that it is about to fill.
#[inline]
pub fn prefer_huge_pages<T>(items: &mut Vec<T>) {
    let size = items.capacity() * size_of::<T>();
    if size >= HUGE_FROM {
        advise(items.as_mut_ptr().cast(), size);
    }
}

#[cfg(target_os = "linux")]
#[cold]
#[expect(unsafe_code, reason = "page faults were two thirds of a 60 MiB call")]
fn advise(start: *mut u8, size: usize) {
    // With the allocator's header the advice covers the whole mapping, which can then still grow without a copy.
    let header = start.addr() % PAGE;
    // SAFETY: this advice changes neither the contents of a page nor the access to it. A kernel may refuse it.
    unsafe { libc::madvise(start.wrapping_sub(header).cast(), header + size, libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
fn advise(_: *mut u8, _: usize) {}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use crate::codec::{from_slice, to_vec};

    fn is_advised<T>(items: &[T]) -> bool {
        let holds_items = |line: &str| {
            let (start, end) = line.split(' ').next()?.split_once('-')?;
            let [start, end] = [start, end].map(|address| usize::from_str_radix(address, 16).ok());
            Some((start?..end?).contains(&items.as_ptr().addr()))
        };
        let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
        let mut lines = maps.lines().skip_while(|line| holds_items(line) != Some(true));
        lines.find(|line| line.starts_with("VmFlags:")).unwrap().contains(" hg")
    }

    #[test]
    fn large_bytes_are_copied_whole_to_every_place_in_a_page() {
        let bytes: Vec<u8> = (0..3 * PAGE + 5).map(|at| (at % 251) as u8).collect();
        let mut buffer = Vec::with_capacity(5 * PAGE);
        for before in 0..PAGE {
            buffer.resize(before, 0);
            extend_by_pages(&mut buffer, &bytes);
            assert!(buffer[before..] == bytes);
        }
    }

    #[test]
    fn only_a_very_large_array_asks_for_huge_pages() {
        let kernel_has_them = std::fs::exists("/sys/kernel/mm/transparent_hugepage").unwrap();
        for (count, expected) in [(1000, false), (1025, kernel_has_them)] {
            let nulls = to_vec(&vec![None::<bool>; count]).unwrap();
            let items: Vec<Option<[u8; 32 * 1024]>> = from_slice(&nulls).unwrap();
            assert_eq!(is_advised(&items), expected, "{count} items");
        }
    }
}
