//! The timing loops that every codec runs under.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::round::{Round, Rounds};

/// Times an operation that handles `items` at a go, reading the clock only between batches.
pub fn repeat(items: u64, mut operation: impl FnMut() -> Result<()> + 'static) -> Rounds {
    Rounds(Box::new(move |settings| {
        let start = Instant::now();
        let mut done = 0;
        while done == 0 || start.elapsed() < settings.length {
            let batch = 1 + done / 16;
            for _ in 0..batch {
                operation()?;
            }
            done += batch;
        }
        let seconds = start.elapsed().as_secs_f64();
        Ok(Round { calls: done * items, seconds, ..Round::default() })
    }))
}

/// Checks once that `decode` gives the expected value, then times it and the dropping of its result.
pub fn decoding<T: PartialEq>(
    expected: &T,
    mut decode: impl FnMut() -> Result<T> + 'static,
) -> Result<Rounds> {
    ensure!(decode()? == *expected, "the value was read wrongly");
    Ok(repeat(1, move || decode().map(|value| drop(black_box(value)))))
}

/// Checks once that a file of orders is read as it was written, then times writing or reading it.
pub fn file_rounds<T: PartialEq + 'static>(
    orders: Vec<T>,
    writes: bool,
    write: impl Fn(&[T], &mut Vec<u8>) -> Result<()> + 'static,
    read: impl Fn(&[u8], &mut dyn FnMut(T)) -> Result<()> + 'static,
) -> Result<Rounds> {
    let (mut file, mut read_back) = (Vec::new(), Vec::new());
    write(&orders, &mut file)?;
    read(&file, &mut |order| read_back.push(order))?;
    ensure!(read_back == orders, "the file was read wrongly");
    Ok(repeat(orders.len() as u64, move || {
        if writes {
            file.clear();
            write(black_box(&orders), black_box(&mut file))
        } else {
            read(black_box(&file), &mut |order| drop(black_box(order)))
        }
    }))
}
