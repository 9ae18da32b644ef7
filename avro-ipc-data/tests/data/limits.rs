//! What a writer accepts, a reader with the same limits reads.

use std::collections::{BTreeMap, HashMap};
use std::io::Cursor;

use avro_ipc::codec::{self, DecodeLimits, Decoder};
use avro_ipc::dynamic::Value;
use avro_ipc::{Avro, Bytes, Map};
use avro_ipc_data::container::{Codec, Limits, Reader, WriteOptions, Writer};
use avro_ipc_data::message::{SchemaId, Serializer};
use avro_ipc_data::{Error, ErrorKind};

use crate::{assert_says, codecs, schema};

/// Offers each record to `writer`, and checks that its file holds exactly those that it took.
fn refusals<T: Avro + PartialEq>(
    mut writer: Writer<Vec<u8>, T>,
    limits: Limits,
    records: &[T],
) -> Vec<Option<Error>> {
    let refusals: Vec<_> = records.iter().map(|record| writer.write(record).err()).collect();
    let file = writer.finish().unwrap();
    let taken = records.iter().zip(&refusals).filter(|(_, refusal)| refusal.is_none());
    let open = || Reader::with_limits(&file[..], limits).unwrap();
    let read: Vec<T> = open().records().map(Result::unwrap).collect();
    assert!(read.iter().eq(taken.map(|(record, _)| record)), "the file holds other records");
    assert_eq!(open().values().map(Result::unwrap).count(), read.len());
    refusals
}

fn default_refusals<T: Avro + PartialEq>(records: &[T]) -> Vec<Option<Error>> {
    refusals(Writer::new(Vec::new()).unwrap(), Limits::default(), records)
}

#[track_caller]
fn assert_refused(refusals: &[Option<Error>], expected: &[usize], setting: &str) {
    let refused =
        refusals.iter().enumerate().filter_map(|(at, error)| error.as_ref().and(Some(at)));
    assert_eq!(refused.collect::<Vec<_>>(), expected, "{refusals:?}");
    for error in refusals.iter().flatten() {
        assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
        assert_says(error, "a reader would refuse the record: ");
        assert_says(error, setting);
    }
}

#[test]
fn a_record_may_fill_the_default_block_whatever_came_before_it() {
    // Its length takes 4 bytes.
    let largest = Limits::default().max_block_bytes - 4;
    let zeros = Bytes::from(vec![0; largest + 1]);
    let records = [1, largest, 2, largest + 1, 3].map(|len| zeros.slice(..len));
    assert_refused(&default_refusals(&records), &[3], "max_block_bytes");
}

#[test]
fn no_block_passes_the_limit_before_or_after_compression() {
    let limits = Limits { max_block_bytes: 10_000, ..Limits::default() };
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise = |len| Bytes::from_iter((0..len).map(|_| random.u8(..)));
    let mut records = vec![noise(5), noise(9_997), vec![0; 9_997].into(), vec![0; 9_998].into()];
    records.extend([3_000, 3_000, 3_000, 3_000, 900, 9_000, 1].map(noise));
    for codec in codecs() {
        let options = WriteOptions::new().codec(codec).level(1).limits(limits);
        let refusals = refusals(options.typed(Vec::new()).unwrap(), limits, &records);
        // Compression makes noise larger.
        let expected: &[usize] = if codec == Codec::Null { &[3] } else { &[1, 3] };
        assert_refused(&refusals, expected, "max_block_bytes");
    }
}

#[test]
fn items_of_zero_width_are_held_to_the_default_limit() {
    let most = DecodeLimits::default().max_empty_items;
    let records = [vec![1], vec![most], vec![most + 1], vec![most, 1], vec![2]];
    let records = records.map(|lens| Vec::from_iter(lens.into_iter().map(|len| vec![(); len])));
    assert_refused(&default_refusals(&records), &[2, 3], "max_empty_items");
}

#[derive(Avro, Clone, Debug, Default, PartialEq)]
struct Blank<T> {
    a: T,
    b: T,
    c: T,
    d: T,
}

#[test]
fn fields_of_zero_width_are_held_to_the_default_limit() {
    let item = Some(Blank::<Blank<Blank<()>>>::default());
    let records = [1, 500, 10_000, 2].map(|len| vec![item.clone(); len]);
    assert_refused(&default_refusals(&records), &[2], "max_");
}

#[test]
fn sparse_arrays_of_wide_records_are_read_if_they_were_written() {
    let records = [1, 100, 10_000, 100_000].map(|len| vec![None::<Blank<[u8; 256]>>; len]);
    assert!(default_refusals(&records)[..2].iter().all(Option::is_none));
}

#[test]
fn dense_records_within_the_default_limits_are_written() {
    #[derive(Avro, Clone, Default, PartialEq)]
    struct Tagged {
        tags: Map<i32>,
    }
    assert_refused(&default_refusals(&[vec![Tagged::default(); 500_000]]), &[], "");
    assert_refused(&default_refusals(&[vec![None::<Blank<Map<i32>>>; 3_270]]), &[], "");
}

#[test]
fn other_limits_bind_the_writer_as_they_bind_the_reader() {
    for max_empty_items in [10, 200_000] {
        let record = DecodeLimits { max_empty_items, ..DecodeLimits::default() };
        let limits = Limits { record, ..Limits::default() };
        let options = || WriteOptions::new().limits(limits);

        let arrays = [max_empty_items, max_empty_items + 1].map(|len| vec![(); len]);
        let refused = refusals(options().typed(Vec::new()).unwrap(), limits, &arrays);
        assert_refused(&refused, &[1], "max_empty_items");
        assert_refused(&refusals(options().typed(Vec::new()).unwrap(), limits, &[(); 25]), &[], "");
    }
}

#[test]
fn an_appended_record_is_held_to_the_default_limits() {
    let nulls = schema("{'type':'array','items':'null'}");
    let file = Writer::dynamic(Vec::new(), &nulls).unwrap().finish().unwrap();
    let mut writer = Writer::append_dynamic(Cursor::new(file.clone()), &nulls).unwrap();
    let error = writer.write(&Value::Array(vec![Value::Null; 100_001])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
    assert_eq!(writer.finish().unwrap().into_inner(), file);
}

#[test]
fn a_header_that_would_not_be_read_is_not_written() {
    let record = DecodeLimits { max_depth: 1, ..DecodeLimits::default() };
    let shallow = Limits { record, ..Limits::default() };
    for (options, cause) in [
        (WriteOptions::new().metadata("notes", vec![0; 4 << 20]), "Limits::max_header_bytes"),
        (WriteOptions::new().limits(shallow), "limit of 1"),
    ] {
        let mut file = Vec::new();
        let error = options.typed::<_, Vec<Vec<Vec<i32>>>>(&mut file).unwrap_err();
        assert_says(&error, "a reader would refuse the header: ");
        assert_says(&error, cause);
        assert!(file.is_empty());
    }
}

/// Checks, for ever longer values, that a writer refuses exactly those that a reader would.
fn assert_writer_agrees_with_readers<T: Avro>(make: impl Fn(usize) -> T, limits: DecodeLimits) {
    let schema = T::schema();
    let is_readable = |len| {
        let bytes = codec::to_vec(&make(len)).unwrap();
        let input = || Decoder::from_slice(&bytes, limits);
        T::decode(&mut input()).is_ok() && Value::read(&mut input(), &schema, None).is_ok()
    };
    let refused = (0..17).map(|power| 1 << power).find(|&len| !is_readable(len)).unwrap();
    let lens = Vec::from_iter(0..=refused);
    let first_refused = lens.partition_point(|&len| is_readable(len));
    let serializer = Serializer::<T>::single_object().limits(limits);
    serializer.serialize(&make(first_refused - 1)).unwrap();
    assert_eq!(serializer.serialize(&make(first_refused)).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn a_writer_refuses_from_the_very_size_that_a_reader_does() {
    type Wide = Blank<[u8; 256]>;
    let limits = DecodeLimits { max_expansion: 1, max_empty_items: 200, ..DecodeLimits::default() };
    fn entries<V: Clone>(len: usize, value: V) -> Map<V> {
        (0..len).map(|key| (key.to_string(), value.clone())).collect()
    }
    assert_writer_agrees_with_readers(|len| vec![(); len], limits);
    assert_writer_agrees_with_readers(|len| vec![vec![(); 64]; len], limits);
    assert_writer_agrees_with_readers(|len| vec![Blank::<i32>::default(); len], limits);
    assert_writer_agrees_with_readers(|len| vec![Some(Blank::<Blank<()>>::default()); len], limits);
    assert_writer_agrees_with_readers(|len| vec![None::<Wide>; len], limits);
    assert_writer_agrees_with_readers(|len| vec![Box::new(None::<Wide>); len], limits);
    assert_writer_agrees_with_readers(|len| entries(len, 0), limits);
    assert_writer_agrees_with_readers(|len| entries(len, None::<Wide>), limits);
    assert_writer_agrees_with_readers(
        |len| vec![HashMap::<_, _>::from(entries(1, None::<Wide>)); len],
        limits,
    );
    assert_writer_agrees_with_readers(
        |len| vec![BTreeMap::from(entries(2, None::<Wide>)); len],
        limits,
    );
}

#[test]
fn the_items_of_a_default_count_towards_the_limits() {
    let schema = schema(
        "{'type':'record','name':'R','fields':[
            {'name':'a','type':{'type':'array','items':'null'},'default':[null,null,null]}]}",
    );
    let accepts = |max_empty_items| {
        let limits = DecodeLimits { max_empty_items, ..DecodeLimits::default() };
        let serializer = Serializer::dynamic(SchemaId::Registry(1), &schema).limits(limits);
        serializer.serialize(&Value::Map(Map::new())).is_ok()
    };
    assert_eq!([accepts(3), accepts(2)], [true, false]);
}
