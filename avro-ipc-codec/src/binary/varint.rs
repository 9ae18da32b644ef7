//! Zigzag variable-length integers, handled a machine word at a time.

const CONTINUATION_BITS: u64 = 0x8080_8080_8080_8080;

/// The most bytes that an `int` takes.
pub(super) const MAX_INT_LEN: usize = 5;
const MAX_LONG_LEN: usize = 10;

#[inline]
pub(super) fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

#[inline]
pub(super) fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

#[inline]
pub(super) fn write(out: &mut Vec<u8>, value: u64) {
    if value < 1 << 7 { out.push(value as u8) } else { write_wide(out, value) }
}

/// Takes one path for all widths from 2 to 8 bytes, since the widths of real numbers are hard to predict.
fn write_wide(out: &mut Vec<u8>, value: u64) {
    if value < 1 << 56 {
        let groups = spread(value);
        let last = groups.ilog2() as usize / 8;
        let end = out.len() + last + 1;
        // Storing a whole word and cutting it back is cheaper than a copy of variable length.
        out.extend_from_slice(
            &(groups | CONTINUATION_BITS & !(u64::MAX << (8 * last))).to_le_bytes(),
        );
        out.truncate(end);
    } else {
        write_widest(out, value);
    }
}

#[inline(never)]
fn write_widest(out: &mut Vec<u8>, value: u64) {
    let top = (value >> 56) as u8;
    out.extend_from_slice(&(spread(value) | CONTINUATION_BITS).to_le_bytes());
    out.extend_from_slice(&[top, 1][..1 + usize::from(top >> 7)]);
}

/// Reads an integer that ends within the next word, and returns it with its length.
#[inline]
pub(super) fn read_word(input: &[u8]) -> Option<(u64, usize)> {
    let word = u64::from_le_bytes(*input.first_chunk()?);
    let ends = !word & CONTINUATION_BITS;
    (ends != 0)
        .then(|| (gather(word & (ends ^ (ends - 1))), ends.trailing_zeros() as usize / 8 + 1))
}

/// Reads any integer and returns it with its length, or `None` if it is cut short or has more than 64 bits.
#[inline]
pub(super) fn read(input: &[u8]) -> Option<(u64, usize)> {
    let Some((word, tail)) = input.split_first_chunk::<8>() else {
        let len = input.iter().position(|&byte| byte < 0x80)? + 1;
        let value =
            input[..len].iter().rfold(0, |value, &byte| value << 7 | u64::from(byte & 0x7f));
        return Some((value, len));
    };
    read_word(input).or_else(|| {
        let low = gather(u64::from_le_bytes(*word));
        match *tail {
            [ninth @ ..0x80, ..] => Some((low | u64::from(ninth) << 56, 9)),
            [ninth, tenth @ ..2, ..] => {
                Some((low | u64::from(ninth & 0x7f) << 56 | u64::from(tenth) << 63, MAX_LONG_LEN))
            }
            _ => None,
        }
    })
}

/// Whether [`read`] failed because the input ended.
pub(super) fn is_cut_short(input: &[u8]) -> bool {
    input.len() < MAX_LONG_LEN
}

/// Puts each 7 of the low 56 bits in a byte of their own.
#[inline]
fn spread(value: u64) -> u64 {
    let value = value & 0x0fff_ffff | (value & 0x00ff_ffff_f000_0000) << 4;
    let value = value & 0x0000_3fff_0000_3fff | (value & 0x0fff_c000_0fff_c000) << 2;
    value & 0x007f_007f_007f_007f | (value & 0x3f80_3f80_3f80_3f80) << 1
}

/// The inverse of [`spread`]; continuation bits are dropped.
#[inline]
fn gather(word: u64) -> u64 {
    let word = word & 0x007f_007f_007f_007f | (word & 0x7f00_7f00_7f00_7f00) >> 1;
    let word = word & 0x0000_3fff_0000_3fff | (word & 0x3fff_0000_3fff_0000) >> 2;
    word & 0x0fff_ffff | (word & 0x0fff_ffff_0000_0000) >> 4
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write_bytewise(mut value: u64) -> Vec<u8> {
        let mut out = Vec::new();
        while value >= 0x80 {
            out.push(value as u8 | 0x80);
            value >>= 7;
        }
        out.push(value as u8);
        out
    }

    #[test]
    fn agrees_with_the_bytewise_definition_at_every_width() {
        let mut rng = fastrand::Rng::with_seed(1);
        for bits in 0..64 {
            let random: Vec<u64> = (0..50).map(|_| rng.u64(..) >> bits).collect();
            for value in [1 << bits, (1 << bits) - 1, u64::MAX >> bits].into_iter().chain(random) {
                let mut bytes = Vec::new();
                write(&mut bytes, value);
                assert_eq!(bytes, write_bytewise(value));
                let len = bytes.len();
                assert_eq!(read(&bytes[..len - 1]), None);
                assert_eq!(read(&bytes), Some((value, len)));
                bytes.extend([0xff; 9]);
                assert_eq!(read(&bytes), Some((value, len)));
                assert_eq!(zigzag(unzigzag(value)), value);
            }
        }
    }

    #[test]
    fn refuses_more_than_64_bits() {
        assert_eq!(read(&[[0xff; 9].as_slice(), &[2]].concat()), None);
        assert_eq!(read(&[[0x80; 10].as_slice(), &[0]].concat()), None);
    }
}
