//! `#[derive(Avro)]`.

#![deny(clippy::pedantic)]

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use avro_ipc::codec::{self, DataErrorKind, Decoder, Encoder};
use avro_ipc::schema::{Builder, Schema, TypeId};
use avro_ipc::{Avro, Channel, DataError, Map};

use crate::conformance::check;
use crate::support::{evolve, resolve, round_trip};

mod shop {
    avro_ipc::include_protocol!("tests/codegen/protocols/shop.avpr");
}

#[track_caller]
fn assert_schema<T: Avro>(expected: &str) {
    assert_eq!(T::schema(), Schema::parse(expected).unwrap());
}

#[derive(Avro, Debug, PartialEq)]
#[avro(namespace = "bench", rename_all = "SCREAMING_SNAKE_CASE")]
enum OrderStatus {
    Pending,
    Paid,
    Shipped,
    Completed,
    Cancelled,
}

#[derive(Avro, Debug, PartialEq)]
#[avro(namespace = "bench", rename = "OrderItem", rename_all = "camelCase")]
struct Item {
    product_id: i64,
    quantity: i32,
    price: f64,
}

#[derive(Avro, Debug, PartialEq)]
#[avro(namespace = "bench", rename_all = "camelCase")]
struct Order {
    #[avro(rename = "orderId")]
    id: String,
    user_id: i64,
    status: OrderStatus,
    items: Vec<Item>,
    #[avro(default)]
    tags: BTreeMap<String, String>,
    #[avro(default)]
    coupon_code: Option<String>,
}

#[test]
fn a_derived_type_has_the_schema_and_bytes_of_a_generated_one() {
    assert_eq!(Order::schema(), shop::Order::schema());
    let derived = Order {
        id: "é".into(),
        user_id: -1 << 40,
        status: OrderStatus::Shipped,
        items: vec![Item { product_id: 300, quantity: 2, price: 0.5 }],
        tags: [("a".into(), "b".into())].into(),
        coupon_code: Some("c".into()),
    };
    let generated = shop::Order {
        order_id: "é".into(),
        user_id: -1 << 40,
        status: shop::OrderStatus::Shipped,
        items: vec![shop::OrderItem { product_id: 300, quantity: 2, price: 0.5 }],
        tags: Map::from([("a", "b".into())]),
        coupon_code: Some("c".into()),
    };
    assert_eq!(round_trip(&derived), round_trip(&generated));
}

#[test]
fn docs_aliases_and_defaults_reach_the_schema() {
    #[derive(Avro, Debug, PartialEq)]
    enum Colour {
        Red,
        #[avro(default, rename = "OTHER")]
        Unknown,
    }

    /// A pen.
    ///
    /// It writes.
    #[derive(Avro, Debug, PartialEq)]
    #[avro(alias = "Quill")]
    struct Pen {
        /// In microns.
        #[avro(alias = "size", default = 500)]
        width: u32,
        #[avro(default = "plain")]
        r#type: String,
        #[avro(default = Colour::Red)]
        colour: Colour,
        #[avro(default = vec![255])]
        cap: Vec<u8>,
        #[avro(default = Some(0.1))]
        ink: Option<f32>,
        #[avro(skip)]
        uses: u8,
    }

    assert_schema::<Pen>(
        r#"{"type": "record", "name": "Pen", "doc": "A pen.\n\nIt writes.", "aliases": ["Quill"], "fields": [
            {"name": "width", "type": "long", "doc": "In microns.", "default": 500, "aliases": ["size"]},
            {"name": "type", "type": "string", "default": "plain"},
            {"name": "colour", "default": "Red",
             "type": {"type": "enum", "name": "Colour", "symbols": ["Red", "OTHER"], "default": "OTHER"}},
            {"name": "cap", "type": "bytes", "default": "\u00ff"},
            {"name": "ink", "type": ["float", "null"], "default": 0.10000000149011612}]}"#,
    );
    let pen = Pen {
        width: 500,
        r#type: "plain".into(),
        colour: Colour::Red,
        cap: vec![255],
        ink: Some(0.1),
        uses: 0,
    };
    assert_eq!(
        resolve::<Pen>(r#"{"type": "record", "name": "Quill", "fields": []}"#, &[]),
        Ok(pen)
    );
}

#[derive(Avro, Debug, PartialEq)]
#[avro(namespace = "draw", rename_all_fields = "camelCase")]
enum Shape {
    Label(String),
    Circle { outer_radius: i32 },
    Group { shapes: Vec<Shape> },
    Dot,
}

#[test]
fn an_enum_with_data_is_a_union_that_an_option_extends() {
    let branches = r#""string",
        {"type": "record", "name": "draw.Circle", "fields": [{"name": "outerRadius", "type": "int"}]},
        {"type": "record", "name": "draw.Group", "fields": [{"name": "shapes",
         "type": {"type": "array", "items": ["string", "Circle", "Group", {"type": "record", "name": "Dot", "fields": []}]}}]},
        "draw.Dot""#;
    assert_schema::<Shape>(&format!("[{branches}]"));
    assert_schema::<Option<Shape>>(&format!(r#"["null", {branches}]"#));
    assert_eq!(round_trip(&Shape::Circle { outer_radius: 3 }), [2, 6]);
    assert_eq!(round_trip(&Some(Box::new(Shape::Dot))), [8]);
    assert_eq!(evolve(&Shape::Dot), Ok(Some(Shape::Dot)));
    check::<Option<Shape>>();
}

#[test]
#[should_panic(expected = "cannot be in an `Option`")]
fn an_option_refuses_a_hand_written_union() {
    struct ByHand(Shape);
    impl Avro for ByHand {
        fn describe(builder: &mut Builder) -> TypeId {
            Shape::describe(builder)
        }

        fn encode(&self, out: &mut Encoder) -> Result<(), DataError> {
            self.0.encode(out)
        }

        fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
            Shape::decode(input).map(Self)
        }
    }
    assert_eq!(ByHand::schema(), Shape::schema());
    Option::<ByHand>::schema();
}

#[test]
fn a_variant_can_be_the_null_branch() {
    #[derive(Avro, Debug, PartialEq)]
    enum Cell {
        Number(f64),
        #[avro(null)]
        Empty,
    }
    assert_schema::<Cell>(r#"["double", "null"]"#);
    assert_eq!(round_trip(&Cell::Empty), [2]);
    assert_eq!(evolve(&Some(2)), Ok(Cell::Number(2.0)));
}

#[test]
fn a_newtype_is_what_it_holds_unless_that_is_an_array_of_bytes() {
    #[derive(Avro, Debug, PartialEq)]
    struct Id(i64);
    #[derive(Avro, Debug, PartialEq)]
    struct Sketch(Shape);
    #[derive(Avro, Debug, PartialEq)]
    #[avro(namespace = "hash")]
    struct Crc([u8; 4]);

    assert_schema::<Id>(r#""long""#);
    assert_eq!(round_trip(&Some(Sketch(Shape::Dot))), [8]);
    assert_schema::<Crc>(r#"{"type": "fixed", "name": "hash.Crc", "size": 4}"#);
    assert_eq!(round_trip(&Crc([1, 2, 3, 4])), [1, 2, 3, 4]);
}

#[test]
fn each_instance_of_a_generic_type_has_its_own_name_and_schema() {
    #[derive(Avro, Debug, PartialEq)]
    struct List<T> {
        head: T,
        #[avro(default)]
        tail: Option<Box<Self>>,
    }
    #[derive(Avro, Debug, PartialEq)]
    struct Pair<A, B, const N: usize>
    where
        A: PartialEq,
    {
        a: A,
        b: B,
        tag: [u8; N],
    }
    type Mixed = Pair<List<Vec<Item>>, List<Option<String>>, 2>;

    assert_eq!(
        Mixed::schema().root().label(),
        "PairOfListOfOrderItemArrayAndListOfOptionalStringAnd2"
    );
    assert_eq!(List::<i32>::schema().root().label(), "ListOfInt");
    check::<Mixed>();
}

#[test]
fn a_default_may_hold_the_type_that_it_is_in() {
    #[derive(Avro, Debug, Default, PartialEq)]
    struct Folder {
        #[avro(default)]
        links: Links,
    }
    #[derive(Avro, Debug, Default, PartialEq)]
    struct Links {
        #[avro(default)]
        children: Vec<Folder>,
    }
    assert_eq!(
        resolve(r#"{"type": "record", "name": "Folder", "fields": []}"#, &[]),
        Ok(Folder::default())
    );
}

#[tokio::test]
async fn a_default_of_some_puts_null_last() {
    #[derive(Avro, Debug, PartialEq)]
    struct Query {
        #[avro(default = Some(OrderStatus::Paid))]
        status: Option<OrderStatus>,
        #[avro(default = None)]
        limit: Option<i32>,
    }
    #[avro_ipc::service]
    trait Search {
        async fn echo(
            &self,
            #[avro(default = Some("all".into()))] text: Option<String>,
            #[avro(default = Some(OrderStatus::Paid))] status: Option<OrderStatus>,
        ) -> String {
            format!("{text:?} {status:?}")
        }
    }
    impl Search for () {}

    assert_eq!(
        round_trip(&Query { status: Some(OrderStatus::Paid), limit: Some(3) }),
        [0, 2, 2, 6]
    );
    assert_eq!(round_trip(&Query { status: None, limit: None }), [2, 0]);
    check::<Query>();

    let text = r#"{"name":"text","type":["string","null"],"default":"all"}"#;
    assert!(SearchClient::protocol().text().contains(text));
    let client = SearchClient::new(Channel::in_memory(SearchServer::new(())));
    assert_eq!(client.echo(Some("a"), None).await.unwrap(), r#"Some("a") None"#);
    assert_eq!(client.echo(None, Some(&OrderStatus::Paid)).await.unwrap(), "None Some(Paid)");
}

#[tokio::test]
async fn a_default_of_some_puts_null_after_all_the_branches_of_a_union() {
    #[derive(Avro, Debug, PartialEq)]
    enum Size {
        Count(i32),
        Label(String),
    }
    #[derive(Avro, Debug, PartialEq)]
    struct Stamp {
        #[avro(default = Some(Size::Count(1)))]
        size: Option<Size>,
    }
    #[avro_ipc::service]
    trait Press {
        async fn echo(&self, #[avro(default = Some(Size::Count(1)))] size: Option<Size>) -> String {
            format!("{size:?}")
        }
    }
    impl Press for () {}

    let field = r#"{"name":"size","type":["int","string","null"],"default":1}"#;
    assert!(Stamp::schema().to_string().contains(field));
    assert_eq!(round_trip(&Stamp { size: None }), [4]);
    assert_eq!(round_trip(&Stamp { size: Some(Size::Label("x".into())) }), [2, 2, b'x']);
    let writer = |fields| format!(r#"{{"type": "record", "name": "Stamp", "fields": [{fields}]}}"#);
    assert_eq!(resolve(&writer(""), &[]), Ok(Stamp { size: Some(Size::Count(1)) }));
    let null_first = writer(r#"{"name": "size", "type": ["null", "string"]}"#);
    assert_eq!(resolve(&null_first, &[0]), Ok(Stamp { size: None }));
    assert_eq!(resolve(&null_first, &[2, 0]), Ok(Stamp { size: Some(Size::Label(String::new())) }));

    let client = PressClient::new(Channel::in_memory(PressServer::new(())));
    assert_eq!(client.echo(None).await.unwrap(), "None");
    assert_eq!(client.echo(Some(&Size::Count(2))).await.unwrap(), "Some(Count(2))");
}

#[test]
#[should_panic(expected = "earlier branch")]
fn a_default_that_would_change_its_branch_is_refused() {
    #[derive(Avro)]
    enum Switch {
        On {},
        Off {},
    }
    #[derive(Avro)]
    struct Lamp {
        #[avro(default = Switch::Off {})]
        switch: Switch,
    }
    Lamp::schema();
}

#[test]
#[should_panic(expected = "OrderItem")]
fn two_different_types_cannot_share_a_name() {
    #[derive(Avro)]
    #[avro(namespace = "bench")]
    struct OrderItem {
        other: bool,
    }
    #[derive(Avro)]
    struct Both {
        derived: OrderItem,
        generated: shop::OrderItem,
    }
    Both::schema();
}

#[test]
fn integers_that_avro_lacks_are_checked_not_wrapped() {
    assert_eq!(codec::to_vec(&u64::MAX).unwrap_err().kind(), DataErrorKind::Invalid);
    assert_eq!(evolve::<u32, i64>(&-1).unwrap_err().to_string(), "-1 is out of range for u32");
    assert_eq!(evolve::<i16, i32>(&40_000).unwrap_err().kind(), DataErrorKind::Incompatible);
    assert_eq!(evolve::<usize, u16>(&40_000), Ok(40_000));
}

#[test]
fn standard_maps_and_pointers_have_the_bytes_of_what_they_stand_for() {
    let expected = round_trip(&Map::from([("k", "v".to_owned())]));
    assert_eq!(round_trip(&HashMap::from([("k".to_owned(), Arc::<str>::from("v"))])), expected);
    assert_eq!(
        round_trip(&Arc::new(BTreeMap::from([("k".to_owned(), Box::<str>::from("v"))]))),
        expected
    );
}

#[test]
fn a_wide_record_is_read_like_any_other() {
    macro_rules! wide {
        ($($field:ident)*) => {
            #[derive(Avro, Debug, Default, PartialEq)]
            struct Wide {
                $(#[avro(default)] $field: Option<String>,)*
                last: i32,
            }
        };
    }
    wide!(a b c d e f g h i j k l m n o p q r s t);
    check::<Wide>();
    let writer =
        r#"{"type": "record", "name": "Wide", "fields": [{"name": "last", "type": "int"}]}"#;
    assert_eq!(resolve(writer, &[2]), Ok(Wide { last: 1, ..Wide::default() }));
    assert_eq!(codec::from_slice::<Wide>(&[0; 20]).unwrap_err().path(), "last");
}

#[no_implicit_prelude]
#[allow(dead_code, non_camel_case_types)]
mod hostile_scope {
    struct Result;
    struct Option;
    struct Ok;
    struct Err;
    struct Some;
    struct None;
    struct Box;
    struct Vec;
    struct Default;
    mod std {}
    mod avro_ipc {}

    #[derive(::avro_ipc::Avro)]
    #[avro(error)]
    pub(super) struct Fault {
        #[avro(default)]
        pub(super) input: i32,
        pub(super) out: Choice<i64>,
    }

    #[derive(::avro_ipc::Avro)]
    pub(super) enum Choice<T> {
        Ok(T),
        Err { builder: i32, value: bool },
    }

    #[::avro_ipc::service]
    trait Service {
        async fn call(
            &self,
            out: i32,
            request: i32,
            service: Fault,
        ) -> ::std::result::Result<i32, Fault>;
    }
}

#[test]
fn derived_code_does_not_depend_on_its_scope() {
    check::<hostile_scope::Fault>();
}
