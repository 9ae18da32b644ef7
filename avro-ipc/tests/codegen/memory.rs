//! The decoder's count of memory, against what the allocator hands out.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use allocation_counter::measure;
use avro_ipc::codec::{self, DataErrorKind, DecodeLimits, Decoder, MemoryMeter};
use avro_ipc::dynamic::Value;
use avro_ipc::schema::{Plan, Schema};
use avro_ipc::{Avro, Bytes, DataError, Map};

use crate::support::{longs, written};

/// Grants up to `most` bytes in all, and notes each request that it grants.
struct Meter {
    most: usize,
    steps: Mutex<Vec<usize>>,
}

impl Meter {
    fn new(most: usize) -> Self {
        Self { most, steps: Mutex::new(Vec::with_capacity(1000)) }
    }

    fn granted(&self) -> usize {
        self.steps.lock().unwrap().iter().sum()
    }
}

impl MemoryMeter for Meter {
    fn grow(&self, bytes: usize) -> bool {
        let has_room = self.granted() + bytes <= self.most;
        self.steps.lock().unwrap().extend(has_room.then_some(bytes));
        has_room
    }
}

#[track_caller]
fn assert_counted<T>(bytes: &[u8], read: impl Fn(&mut Decoder<'_>) -> Result<T, DataError>) {
    let meter = Meter::new(usize::MAX);
    let mut input = Decoder::from_slice(bytes, DecodeLimits::default()).metered(0, &meter);
    let mut value = None;
    let heap = measure(|| value = Some(read(&mut input).unwrap()));
    // The allocator's own header is at least a word.
    let held = (heap.bytes_current + 8 * heap.count_current) as usize;
    let (used, name) = (input.memory_used(), std::any::type_name::<T>());
    assert!(held <= used && used <= held * 9 / 4, "{name}: counted {used}, holds {held}");
    assert!(heap.bytes_max as usize <= meter.granted(), "{name}: the peak was not granted");

    // With half of that, the refusal must come before the allocation.
    let meter = Meter::new(used / 2);
    let mut input = Decoder::from_slice(bytes, DecodeLimits::default()).metered(0, &meter);
    let heap = measure(|| assert_eq!(read(&mut input).err().unwrap().kind(), DataErrorKind::Limit));
    const ERROR: usize = 1000;
    assert!(heap.bytes_max as usize <= meter.granted() + ERROR, "{name}: {}", heap.bytes_max);
}

#[track_caller]
fn assert_both_counted<T: Avro>(bytes: &[u8]) {
    let schema = T::schema();
    assert_counted(bytes, T::decode);
    assert_counted(bytes, |input| Value::read(input, &schema, None));
}

#[track_caller]
fn assert_many_counted<T: Avro + Clone>(value: T) {
    assert_both_counted::<Vec<T>>(&codec::to_vec(&vec![value; 1000]).unwrap());
}

#[test]
fn strings_bytes_and_pointers_are_counted() {
    for len in [0, 1, 24, 25, 1000] {
        let text = "x".repeat(len);
        assert_many_counted(Box::<str>::from(&*text));
        assert_many_counted(Arc::<str>::from(&*text));
        assert_many_counted(Bytes::from(text.clone()));
        assert_many_counted(text.clone().into_bytes());
        assert_many_counted(text);
    }
    assert_many_counted(Box::new(7i64));
    assert_many_counted(Some(Arc::new([7u8; 100])));
    assert_many_counted(vec![7i64]);
}

#[test]
fn arrays_and_maps_are_counted_in_one_block_or_many() {
    for (blocks, count) in [(1, 1), (1, 8), (1, 9), (1, 12), (1, 897), (9, 1), (1025, 1), (30, 70)]
    {
        let encode = |with_keys: bool| {
            written(|out| {
                for block in 0..blocks {
                    out.count(count);
                    for item in 0..count {
                        if with_keys {
                            out.string(&format!("{block:05}{item:05}"));
                        }
                        out.long(7);
                    }
                }
                out.count(0);
            })
        };
        assert_both_counted::<Vec<i64>>(&encode(false));
        assert_both_counted::<Map<i64>>(&encode(true));
        assert_counted(&encode(true), HashMap::<String, i64>::decode);
        assert_counted(&encode(true), BTreeMap::<String, i64>::decode);
    }
}

#[test]
fn values_that_take_no_input_are_counted() {
    #[derive(Avro)]
    struct Row {
        #[avro(default = vec!["x".repeat(20); 3])]
        texts: Vec<String>,
    }
    let (reader, bytes) = (Vec::<Option<Row>>::schema(), longs(&[5000, 0]));
    for items in [r#""null""#, r#"{"type": "record", "name": "Row", "fields": []}"#] {
        let writer = Schema::parse(&format!(r#"{{"type": "array", "items": {items}}}"#)).unwrap();
        let plan = Plan::new(&writer, &reader);
        assert_counted(&bytes, |input| input.read::<Vec<Option<Row>>>(Some(&plan)));
        assert_counted(&bytes, |input| Value::read(input, &reader, Some(&plan)));
    }
}

#[test]
fn logical_values_that_allocate_are_counted() {
    for (items, len) in [
        (r#"{"type": "string", "logicalType": "uuid"}"#, 500),
        (r#"{"type": "bytes", "logicalType": "decimal", "precision": 2000}"#, 500),
        (r#"{"type": "bytes", "logicalType": "decimal", "precision": 2000}"#, 16),
    ] {
        let schema = Schema::parse(&format!(r#"{{"type": "array", "items": {items}}}"#)).unwrap();
        let bytes = codec::to_vec(&vec!["x".repeat(len); 100]).unwrap();
        assert_counted(&bytes, |input| Value::read(input, &schema, None));
    }
}

#[test]
fn the_meter_is_asked_only_past_what_was_prepaid_and_in_growing_steps() {
    let bytes = codec::to_vec(&vec!["x".repeat(100); 10_000]).unwrap();
    let read = |prepaid, meter: &Meter| {
        let mut input =
            Decoder::from_slice(&bytes, DecodeLimits::default()).metered(prepaid, meter);
        input.read::<Vec<String>>(None).map(|_| input.memory_used())
    };
    let meter = Meter::new(usize::MAX);
    let used = read(0, &meter).unwrap();
    assert!((used..=used + used / 4).contains(&meter.granted()));
    assert!(meter.steps.lock().unwrap().len() <= 10);
    assert_eq!(read(used, &Meter::new(0)), Ok(used));
    assert_eq!(read(used - 1, &Meter::new(0)).unwrap_err().kind(), DataErrorKind::Limit);
}

#[test]
fn bytes_share_the_input_only_if_they_are_half_of_it() {
    let shares = |len: usize, input_len: usize| {
        let mut buffer = codec::to_vec(&vec![7u8; len]).unwrap();
        buffer.resize(input_len, 0);
        let buffer = Bytes::from(buffer);
        let value = Decoder::new(&buffer, DecodeLimits::default()).bytes().unwrap();
        assert_eq!(value, vec![7; len]);
        !buffer.is_unique()
    };
    assert!(!shares(16 << 10, 4 << 20));
    assert!(shares(2 << 20, 4 << 20) && !shares(2 << 20, (4 << 20) + 1));
    assert!(shares(16 << 10, 17 << 10) && !shares((16 << 10) - 1, 17 << 10));
}
