//! Peak memory, counted by the allocator. The tests take turns, since it counts for the process.

use std::sync::Mutex;

use avro_ipc::Bytes;
use avro_ipc_data::ErrorKind;
use avro_ipc_data::container::{Codec, Limits, Reader, WriteOptions};
use peak_alloc::PeakAlloc;

#[global_allocator]
static ALLOCATOR: PeakAlloc = PeakAlloc;
static TURN: Mutex<()> = Mutex::new(());

fn peak_of(work: impl FnOnce()) -> usize {
    let before = ALLOCATOR.current_usage();
    ALLOCATOR.reset_peak_usage();
    work();
    ALLOCATOR.peak_usage().saturating_sub(before)
}

#[test]
fn memory_stays_flat_on_a_stream_of_1_gib() {
    const RECORDS: usize = 1 << 18;
    let _turn = TURN.lock();
    let record = Bytes::from(vec![7; 4096]);
    let (input, output) = std::io::pipe().unwrap();
    let peak = peak_of(|| {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let mut writer = WriteOptions::new().typed(output).unwrap();
                (0..RECORDS).for_each(|_| writer.write(&record).unwrap());
                writer.finish().unwrap();
            });
            let records = Reader::new(input).unwrap().records::<Bytes>();
            assert_eq!(records.filter(|read| *read.as_ref().unwrap() == record).count(), RECORDS);
        });
    });
    assert!(peak < 1 << 20, "the peak was {peak} bytes");
}

#[test]
fn a_decompression_bomb_is_refused_before_it_is_expanded() {
    const LIMIT: usize = 1 << 20;
    let _turn = TURN.lock();
    for codec in Codec::ALL.into_iter().filter(|codec| codec.is_available()) {
        let mut writer = WriteOptions::new().codec(codec).level(1).typed(Vec::new()).unwrap();
        writer.write(&Bytes::from(vec![0; 16 * LIMIT])).unwrap();
        let bomb = writer.finish().unwrap();
        let peak = peak_of(|| {
            let limits = Limits { max_block_bytes: LIMIT, ..Limits::default() };
            let error =
                Reader::with_limits(&bomb[..], limits).unwrap().count_records().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Limit);
        });
        assert!(peak < 5 * LIMIT, "{codec} peaked at {peak} bytes");
    }
}
