//! Strictness, limits and buffer sharing in the binary codec.

use std::collections::BTreeMap;

use avro_ipc::codec::{self, DataErrorKind, DecodeLimits, Decoder, Encoder};
use avro_ipc::dynamic::Value;
use avro_ipc::schema::{Builder, Plan, Schema, TypeId};
use avro_ipc::{Avro, Bytes, DataError, Map};

use crate::support::{longs, on_a_small_stack, resolve, round_trip};

#[derive(Avro, Debug, PartialEq)]
struct Node {
    next: Option<Box<Node>>,
}

fn list(nodes: usize) -> Node {
    (1..nodes).fold(Node { next: None }, |next, _| Node { next: Some(Box::new(next)) })
}

fn list_bytes(nodes: usize) -> Vec<u8> {
    [vec![2; nodes - 1], vec![0]].concat()
}

#[track_caller]
fn assert_limit<T>(result: Result<T, DataError>, setting: &str) {
    let error = result.err().expect("the limit was not enforced");
    assert_eq!(error.kind(), DataErrorKind::Limit, "{error}");
    assert!(error.to_string().contains(setting) && error.to_string().len() < 300, "{error}");
}

#[track_caller]
fn assert_malformed<T: Avro>(bytes: &[u8], reason: &str) {
    let error = codec::from_slice::<T>(bytes).err().expect("the bytes were accepted");
    assert_eq!((error.kind(), error.reason()), (DataErrorKind::Malformed, reason));
}

#[test]
fn invalid_encodings_are_refused() {
    assert_malformed::<bool>(&[2], "expected a boolean of 0 or 1, found 2");
    assert_malformed::<String>(&[2, 0xff], "a string is not valid UTF-8");
    assert_malformed::<Map<()>>(&[2, 2, 0xff, 0], "a string is not valid UTF-8");
    assert_malformed::<Bytes>(&[1], "expected a length, found -1");
    assert_malformed::<i32>(&longs(&[1 << 31]), "expected an int of 32 bits, found 2147483648");
    assert_malformed::<i32>(&[0x80, 0x80, 0x80, 0x80, 0x80, 0], "an int takes more than 5 bytes");
    assert_malformed::<i64>(&[0xff; 11], "an integer has more than 64 bits");
    assert_malformed::<Option<i32>>(&[4], "union branch 2 does not exist: the schema has 2");
    assert_malformed::<Vec<i32>>(
        &longs(&[-1, 2, 5, 0]),
        "a block's items do not have the size that it declares",
    );
    assert_malformed::<i32>(&[0, 0], "1 bytes follow the value");
}

#[test]
fn a_stray_byte_is_found_at_any_place_in_a_string_of_any_length() {
    for len in 1..140 {
        for place in 0..len {
            let mut text = vec![b'a'; len];
            text[place] = 0x80;
            assert_malformed::<String>(
                &codec::to_vec(&text).unwrap(),
                "a string is not valid UTF-8",
            );
        }
    }
}

#[test]
fn every_prefix_of_a_value_is_cut_short() {
    type Nested = Vec<Map<Option<Vec<i64>>>>;
    let bytes = round_trip::<Nested>(&vec![Map::from([("key", Some(vec![i64::MIN, 300, 0]))])]);
    for len in 0..bytes.len() {
        assert_malformed::<Nested>(&bytes[..len], "the input ends inside a value");
    }
}

#[test]
fn nesting_works_up_to_the_limit_and_fails_past_it() {
    on_a_small_stack(|| {
        assert_eq!(round_trip(&list(256)), list_bytes(256));
        assert_limit(codec::to_vec(&list(257)), "Limits::max_depth");
        assert_limit(codec::from_slice::<Node>(&list_bytes(257)), "Limits::max_depth");

        let writer = r#"{"type": "record", "name": "Node", "fields": [{"name": "next", "type": ["Node", "null"]}]}"#;
        assert_eq!(resolve(writer, &[vec![0; 255], vec![2]].concat()), Ok(list(256)));
        assert_limit(resolve::<Node>(writer, &[0; 1000]), "Limits::max_depth");
    });
}

#[test]
fn the_depth_limit_can_be_set() {
    let (limits, bytes) = (DecodeLimits { max_depth: 2, ..DecodeLimits::default() }, list_bytes(3));
    assert_eq!(Decoder::from_slice(&bytes[1..], limits).read(None), Ok(list(2)));
    assert_limit(Decoder::from_slice(&bytes, limits).read::<Node>(None), "limit of 2 ");
    let mut out = Encoder::new();
    out.set_max_depth(300);
    assert_eq!(list(300).encode(&mut out), Ok(()));
}

#[test]
fn a_huge_count_is_refused_without_being_allocated() {
    let cut_short = "the input ends inside a value";
    for count in [1 << 40, i64::MAX] {
        assert_malformed::<Vec<[u8; 4096]>>(&[longs(&[count]), vec![0; 4096]].concat(), cut_short);
        assert_malformed::<Map<()>>(&longs(&[count, 0]), cut_short);
        assert_malformed::<Vec<Vec<Vec<String>>>>(&longs(&[count; 3]), cut_short);
        assert_malformed::<String>(&longs(&[count]), cut_short);
    }
    assert_malformed::<Vec<i32>>(&longs(&[i64::MIN, 0]), cut_short);
}

#[test]
fn items_of_zero_width_share_one_budget() {
    assert_eq!(codec::from_slice::<Vec<()>>(&longs(&[100_000, 0])).unwrap().len(), 100_000);
    assert_limit(codec::from_slice::<Vec<()>>(&longs(&[i64::MAX, 0])), "Limits::max_empty_items");
    assert_limit(
        codec::from_slice::<Vec<()>>(&longs(&[60_000, 60_000, 0])),
        "Limits::max_empty_items",
    );
    let nested = longs(&[2, 60_000, 0, 60_000, 0, 0]);
    assert_limit(codec::from_slice::<Vec<Vec<[u8; 0]>>>(&nested), "Limits::max_empty_items");
}

#[test]
fn nulls_that_are_wide_in_memory_are_bounded_by_the_input() {
    type Wide = Option<[u8; 1023]>;
    let nulls = |count: usize| [longs(&[count as i64]), vec![0; count + 1]].concat();
    let most = (64 << 20) / size_of::<Wide>();
    assert_eq!(codec::from_slice::<Vec<Wide>>(&nulls(most)).unwrap().len(), most);
    let (over, setting) = (nulls(most + 1), "Limits::max_expansion");
    assert_limit(codec::from_slice::<Vec<Wide>>(&over), setting);
    assert_limit(codec::from_slice::<Vec<Box<Wide>>>(&over), setting);
    assert_limit(codec::from_slice::<Vec<Wide>>(&nulls(60 << 20)), setting);
    let entries = [longs(&[most as i64]), vec![0; 2 * most + 1]].concat();
    assert_limit(codec::from_slice::<Map<Wide>>(&entries), setting);
    let small_maps = [longs(&[10_000]), [2, 0, 0, 0].repeat(10_000), vec![0]].concat();
    assert!(codec::from_slice::<Vec<Map<Wide>>>(&small_maps).is_ok());
    assert_limit(codec::from_slice::<Vec<BTreeMap<String, Wide>>>(&small_maps), setting);
    let unwritten = r#"{"type": "array", "items": "null"}"#;
    assert_limit(resolve::<Vec<Wide>>(unwritten, &longs(&[100_000, 0])), setting);

    // The allowance grows with the input, and can be set.
    assert!(codec::from_slice::<Vec<Option<[u8; 127]>>>(&nulls(600_000)).is_ok());
    assert_limit(codec::from_slice::<Vec<Option<[u8; 128]>>>(&nulls(600_000)), setting);
    let limits = DecodeLimits { max_expansion: 129, ..DecodeLimits::default() };
    assert!(Decoder::from_slice(&over, limits).read::<Vec<Wide>>(None).is_ok());
}

#[test]
fn defaults_are_bounded_by_the_input() {
    #[derive(Avro)]
    struct Row {
        #[avro(default = "x".repeat(10_000))]
        text: String,
    }
    #[derive(Avro)]
    #[avro(rename = "Row")]
    struct Flagged {
        #[avro(default)]
        flag: bool,
    }
    let rows = |fields| {
        format!(
            r#"{{"type": "array", "items": {{"type": "record", "name": "Row", "fields": [{fields}]}}}}"#
        )
    };
    assert_limit(resolve::<Vec<Row>>(&rows(""), &longs(&[50_000, 0])), "Limits::max_empty_items");

    let many = [longs(&[300_000]), vec![0; 300_001]].concat();
    let with_id = rows(r#"{"name": "id", "type": "int"}"#);
    assert_limit(resolve::<Vec<Row>>(&with_id, &many), "Limits::max_expansion");
    assert_eq!(resolve::<Vec<Flagged>>(&with_id, &many).unwrap().len(), 300_000);
}

#[test]
fn a_small_schema_cannot_make_a_vast_value_from_no_bytes() {
    #[derive(Avro)]
    struct Tree {
        left: Option<Box<Tree>>,
        right: Option<Box<Tree>>,
    }
    let level = |depth: usize, left: &str, right: &str| {
        let fields =
            format!(r#"{{"name": "left", "type": {left}}}, {{"name": "right", "type": {right}}}"#);
        format!(r#"{{"type": "record", "name": "n{depth}.Tree", "fields": [{fields}]}}"#)
    };
    let leaf = level(0, r#""null""#, r#""null""#);
    let writer = (1..40)
        .fold(leaf, |inner, depth| level(depth, &inner, &format!(r#""n{}.Tree""#, depth - 1)));
    assert_limit(resolve::<Tree>(&writer, &[]), "Limits::max_empty_items");
}

#[test]
fn large_bytes_are_shared_and_small_ones_copied() {
    let values = vec![
        Bytes::from(vec![1; 16 << 10]),
        Bytes::from(vec![2; 100]),
        Bytes::from(vec![3; 1 << 20]),
    ];
    let (mut inner, mut out) = (Encoder::new(), Encoder::new());
    values.encode(&mut inner).unwrap();
    out.boolean(true);
    out.append(&inner);
    let is_shared = |value: &Bytes| out.chunks().any(|chunk| chunk.as_ptr() == value.as_ptr());
    assert_eq!(values.iter().map(is_shared).collect::<Vec<_>>(), [true, false, true]);
    let mut owned = Vec::new();
    out.clone().into_chunks(|chunk| owned.push(chunk));
    assert!(out.chunks().eq(owned));

    let (len, buffer) = (out.len(), out.into_bytes());
    assert_eq!(buffer.len(), len);
    let mut input = Decoder::new(&buffer, DecodeLimits::default());
    assert_eq!(input.boolean(), Ok(true));
    let read: Vec<Bytes> = input.read(None).unwrap();
    assert_eq!(read, values);
    let is_shared = |value: &Bytes| buffer.as_ptr_range().contains(&value.as_ptr());
    assert_eq!(read.iter().map(is_shared).collect::<Vec<_>>(), [false, false, true]);
}

#[test]
fn output_can_be_patched_and_rolled_back() {
    let mut out = Encoder::new();
    let start = out.mark();
    out.raw(&[0, 0, 3]);
    let end = out.mark();
    out.shared_bytes(&vec![9; 1 << 20].into());
    out.truncate(end);
    out.overwrite(start, &[1, 2]);
    assert_eq!((out.len(), out.into_vec()), (3, vec![1, 2, 3]));
}

#[test]
fn random_bytes_are_an_error_or_a_value_that_encodes() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut accepted = 0;
    for _ in 0..20_000 {
        let bytes: Vec<_> = (0..rng.usize(..12))
            .map(|_| rng.u8(..5) | rng.u8(..) & rng.u8(..) & rng.u8(..) & 0x80)
            .collect();
        if let Ok(value) = codec::from_slice::<Vec<Map<Option<Vec<i32>>>>>(&bytes) {
            accepted += usize::from(!round_trip(&value).is_empty());
        }
    }
    assert!(accepted > 100);
}

/// The schema of `leaf` inside 250 records, each of which only wraps the next.
fn wrapped(leaf: &str) -> String {
    (0..250).fold(format!("{leaf:?}"), |inner, level| {
        format!(r#"{{"type": "record", "name": "n{level}.Node", "fields": [{{"name": "next", "type": {inner}}}]}}"#)
    })
}

#[test]
fn skipping_does_not_enter_records_that_only_wrap_a_value() {
    #[derive(Avro, Debug, PartialEq)]
    struct Row {
        id: i32,
    }
    let read = |dropped: &str, bytes: &[u8]| {
        let writer = format!(
            r#"{{"type": "record", "name": "Row", "fields": [{{"name": "old", "type": {dropped}}}, {{"name": "id", "type": "int"}}]}}"#
        );
        let plan = Plan::new(&Schema::parse(&writer).unwrap(), &Row::schema());
        let limits = DecodeLimits { max_depth: 2, ..DecodeLimits::default() };
        Decoder::from_slice(bytes, limits).read::<Row>(Some(&plan))
    };
    let array = format!(r#"{{"type": "array", "items": {}}}"#, wrapped("int"));
    assert_eq!(read(&array, &longs(&[3, 1, 1000, 3, 0, 7])), Ok(Row { id: 7 }));
    let endless =
        r#"{"type": "record", "name": "Loop", "fields": [{"name": "a", "type": "Loop"}]}"#;
    assert_limit(read(endless, &[0; 100]), "Limits::max_depth");
}

#[test]
fn reading_makes_at_most_16_records_for_each_byte_however_deep_they_nest() {
    const ITEMS: usize = 1 << 19;
    let bytes = [longs(&[ITEMS as i64]), vec![0; ITEMS + 1]].concat();
    let array = |leaf| {
        Schema::parse(&format!(r#"{{"type": "array", "items": {}}}"#, wrapped(leaf))).unwrap()
    };
    let mut input = Decoder::from_slice(&bytes, DecodeLimits::default());
    assert_limit(Value::read(&mut input, &array("int"), None), "Limits::max_e");
    assert!(250 * input.position() <= 16 * bytes.len());

    let writer = array("int").to_string().replace(r#""int""#, r#"["null"]"#);
    let plan = Plan::new(&Schema::parse(&writer).unwrap(), &Vec::<Node>::schema());
    let mut input = Decoder::from_slice(&bytes, DecodeLimits::default());
    assert_limit(input.read::<Vec<Node>>(Some(&plan)), "Limits::max_expansion");
    assert!(250 * input.position() <= 16 * bytes.len());
}

#[test]
fn a_hand_written_union_of_one_branch_cannot_be_in_an_option() {
    struct Only(i32);
    impl Avro for Only {
        fn describe(builder: &mut Builder) -> TypeId {
            builder.union([TypeId::INT])
        }

        fn encode(&self, out: &mut Encoder) -> Result<(), DataError> {
            out.count(0);
            self.0.encode(out)
        }

        fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
            input.branch(1)?;
            input.int().map(Self)
        }
    }
    #[derive(Avro, Debug, PartialEq)]
    enum Derived {
        Only(i32),
    }
    assert_eq!(round_trip(&Some(Derived::Only(7))), [2, 14]);
    let panic = std::panic::catch_unwind(Option::<Only>::schema).unwrap_err();
    assert!(panic.downcast_ref::<String>().unwrap().contains("cannot be in an `Option`"));
}
