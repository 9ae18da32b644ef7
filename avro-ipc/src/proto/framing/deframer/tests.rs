use fastrand::Rng;

use super::*;
use crate::proto::memory::MemoryBudget;

fn deframer(framing: Framing, max_message_size: usize) -> Deframer {
    let limits = Limits { max_message_size, ..Limits::default() };
    Deframer::new(framing, &limits, MemoryBudget::new(&limits).account())
}

fn capacity(deframer: Deframer) -> usize {
    deframer.partial.unwrap().body.unwrap().0.capacity()
}

fn no_message(frame: Frame) {
    panic!("{frame:?} came early");
}

const LIMIT: usize = 100_000;

/// Frames `message` in buffers of random sizes, with empty ones where the framing allows them.
fn cut_up(framing: Framing, serial: u32, message: &[u8], rng: &mut Rng) -> Vec<u8> {
    let (mut rest, mut buffers) = (message, Vec::new());
    let largest = *rng.choice(&[3, 8192, usize::MAX]).unwrap();
    while !rest.is_empty() {
        let least = usize::from(framing == Framing::Plain);
        let size = if largest == usize::MAX {
            rest.len()
        } else {
            rng.usize(least..=largest.min(rest.len()))
        };
        buffers.push(rest.split_off(..size).unwrap());
    }
    let mut bytes = Vec::new();
    match framing {
        Framing::Netty => {
            bytes.extend([serial, buffers.len() as u32].map(u32::to_be_bytes).concat())
        }
        Framing::Plain => buffers.push(&[]),
    }
    for buffer in buffers {
        bytes.extend((buffer.len() as u32).to_be_bytes());
        bytes.extend(buffer);
    }
    bytes
}

/// Feeds `stream` in random pieces, through both ways of reading.
fn read_all(mut deframer: Deframer, mut stream: &[u8], rng: &mut Rng) -> Vec<Frame> {
    let mut frames = Vec::new();
    while !stream.is_empty() {
        let most = *rng.choice(&[1, 13, 70_000]).unwrap();
        let piece = &stream[..rng.usize(1..=most.min(stream.len()))];
        let direct = deframer.read_directly(|body| {
            let size = piece.len().min(body.chunk_mut().len());
            body.put_slice(&piece[..size]);
            size
        });
        let fed = if direct.is_some() { &[] } else { piece };
        deframer.feed(fed, |frame| frames.push(frame)).unwrap();
        stream = &stream[direct.unwrap_or(piece.len())..];
    }
    assert!(!deframer.is_midway());
    frames
}

#[test]
fn any_buffers_in_any_reads_give_the_same_messages() {
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let framing = if rng.bool() { Framing::Netty } else { Framing::Plain };
        let messages: Vec<Vec<u8>> = (0..5)
            .map(|_| {
                let size = *rng.choice(&[0, 1, 40, 40, 20_000, LIMIT, LIMIT + 1]).unwrap();
                (0..size).map(|_| rng.u8(..)).collect()
            })
            .collect();
        let stream: Vec<u8> = (0..)
            .zip(&messages)
            .flat_map(|(serial, message)| cut_up(framing, serial, message, rng))
            .collect();
        let frames = read_all(deframer(framing, LIMIT), &stream, rng);
        assert_eq!(frames.len(), messages.len(), "seed {seed}");
        for ((serial, message), frame) in (0..).zip(&messages).zip(frames) {
            assert_eq!(frame.serial, if framing == Framing::Netty { serial } else { 0 });
            assert_eq!(frame.refusal.is_some(), message.len() > LIMIT, "seed {seed}");
            assert!(message.starts_with(&frame.bytes), "seed {seed}");
            assert!(frame.refusal.is_some() || frame.bytes.len() == message.len(), "seed {seed}");
        }
    }
}

#[test]
fn a_declared_length_reserves_nothing_until_its_bytes_come() {
    let mut deframer = deframer(Framing::Plain, usize::MAX);
    deframer.feed(&[&(1i32 << 28).to_be_bytes()[..], &[0; 100]].concat(), no_message).unwrap();
    assert!(capacity(deframer) <= 400);
}

#[test]
fn a_buffer_is_charged_and_does_not_grow_past_the_limit_however_its_message_arrives() {
    const SIZE: usize = 60 * 1024;
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let stream = cut_up(Framing::Plain, 0, &[7; SIZE], rng);
        let mut deframer = deframer(Framing::Plain, SIZE);
        for piece in stream[..stream.len() - 1].chunks(rng.usize(100..20_000)) {
            deframer.feed(piece, no_message).unwrap();
        }
        assert_eq!((deframer.account.budget().used(), capacity(deframer)), (SIZE, SIZE));
    }
}

#[test]
fn negative_lengths_and_counts_end_the_stream() {
    for words in [[1, 1, -1], [1, -1, 0], [1, i32::MAX, 0]] {
        let fed = deframer(Framing::Netty, LIMIT).feed(&words.map(i32::to_be_bytes).concat(), drop);
        assert_eq!(fed.unwrap_err().kind(), io::ErrorKind::InvalidData);
    }
}
