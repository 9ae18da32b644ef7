//! Code generated from a protocol whose names and shapes get in a generator's way.

use avro_ipc::schema::Protocol;
use avro_ipc::{CallError, Channel, Context, ErrorKind, Map, SystemError, logical};

use self::generated as g;
use crate::conformance::check;
use crate::support::{resolve, round_trip};

#[deny(clippy::pedantic, missing_docs, warnings)]
#[no_implicit_prelude]
mod generated {
    ::avro_ipc::include_protocol!("tests/codegen/protocols/awkward.avpr");
}

fn unions() -> g::Unions {
    g::Unions {
        null_last: None,
        nested: Some(vec![Map::from([("k", Some(g::Item { home: 1 }))])]),
        many: g::UnionsMany::RightV1Item(g::RightV1Item { n: 2 }),
        single: 0.0.into(),
        only_null: g::UnionsOnlyNull::Null,
    }
}

#[test]
fn every_type_agrees_with_the_dynamic_codec() {
    check::<g::Result>();
    check::<g::Unions>();
    check::<g::UnionsMany>();
    check::<g::Node>();
    check::<g::Tree>();
    check::<g::Defaults>();
    check::<g::Logicals>();
    check::<g::System>();
}

#[test]
fn the_protocol_has_the_md5_of_its_file() {
    let file = Protocol::load("tests/codegen/protocols/awkward.avpr").unwrap();
    assert_eq!(g::ResultClient::protocol().md5(), file.md5());
    assert_eq!(g::ResultServer::protocol().text(), file.text());
}

#[test]
fn keywords_and_near_twins_get_distinct_names_and_keep_their_order() {
    let value = g::Option {
        r#type: g::Self_::Type,
        r#loop: g::Ok([]),
        self_: g::Some([0; 40]),
        self_2: g::Box {},
        crate_: g::String { str: String::new() },
        user_id_2: 1,
        user_id: 2,
        input: (),
        _1: g::Page(Box::new([0; 4096])),
    };
    assert_eq!(round_trip(&value)[41..44], [0, 2, 4]);
    let symbols =
        [g::Self_::Self_, g::Self_::Self_2, g::Self_::A1_2, g::Self_::A1, g::Self_::Unnamed];
    assert_eq!(symbols.map(g::Self_::symbol), ["Self", "self", "A_1", "A1", "_"]);
    assert_eq!(g::Self_::from_symbol("type"), Some(g::Self_::Type));
}

#[test]
fn one_short_name_in_several_namespaces_gives_distinct_types() {
    fn name<T: avro_ipc::Avro>() -> String {
        T::schema().root().label().to_owned()
    }
    assert_eq!(name::<g::Item>(), "awkward.Item");
    assert_eq!(name::<g::LeftV1Item>(), "left.v1.Item");
    assert_eq!(name::<g::RightV1Item>(), "right.v1.Item");
    assert_eq!(name::<g::Lone>(), "awkward.Lone");
    assert_eq!(name::<g::Lone_2>(), "Lone");
}

#[test]
fn unions_have_the_branch_numbers_of_the_schema() {
    let (null_last, nested, many) = ([2], [2, 2, 2, 2, b'k', 0, 2, 0, 0], [10, 4]);
    assert_eq!(round_trip(&unions()), [&null_last[..], &nested, &many, &[0; 5], &[0]].concat());
}

#[test]
fn only_a_cycle_without_a_collection_is_boxed() {
    let leaf = g::Tree { children: Vec::new(), edge: None };
    let edge = g::Edge { to: g::EdgeTo::Tree(Box::new(leaf.clone())) };
    round_trip(&g::Tree { children: vec![leaf], edge: Some(edge) });
}

#[test]
fn avro_defaults_give_default() {
    let expected = g::Defaults {
        zero: 0,
        ratio: -1.5,
        raw: vec![255].into(),
        text: Some(String::new()),
        kind: g::Self_::Type,
        item: g::Item { home: 7 },
        tags: Map::from([("a", vec![1, 2])]),
    };
    assert_eq!(g::Defaults::default(), expected);
    assert_eq!(g::Self_::default(), g::Self_::A1);
}

#[test]
fn bare_nan_and_infinity_are_defaults_that_survive_the_embedded_text() {
    let resolved = resolve(r#"{"type": "record", "name": "NotFinite", "fields": []}"#, &[]);
    for value in [g::NotFinite::default(), resolved.unwrap()] {
        assert!(value.nan.is_nan() && value.low == f64::NEG_INFINITY);
    }
}

#[test]
fn logical_types_map_to_their_own_types() {
    round_trip(&g::Logicals {
        date: logical::Date(1),
        at: Some(logical::TimestampMicros(2)),
        local: logical::LocalTimestampNanos(3).into(),
        id: logical::Uuid([4; 16]),
        price: logical::Decimal::<9, 2>::default(),
        big: logical::BigDecimal::default(),
        money: g::Money(logical::FixedDecimal::from_unscaled(-1).unwrap()),
        key: g::Key(logical::FixedUuid([5; 16])),
        span: g::Span(logical::Duration::default()),
        unknown: 6,
    });
    let negative = g::Money(logical::FixedDecimal::from_unscaled(-1).unwrap());
    assert_eq!(round_trip(&negative), [0xff; 8]);
}

struct Handlers;

impl g::ResultService for Handlers {
    async fn new_(
        &self,
        _: &Context,
        a: i32,
        b: String,
        c: i64,
        (): (),
    ) -> Result<String, SystemError> {
        Ok(format!("{a} {b} {c}"))
    }

    async fn clone_(&self, _: &Context, request: g::Unions) -> Result<g::Unions, SystemError> {
        Ok(request)
    }

    async fn close(&self, _: &Context, how: i32) -> Result<(), g::ResultCloseError> {
        match how {
            0 => Ok(()),
            1 => Err(g::System { message: "declared".into() })?,
            2 => Err(g::CloseError {}.into()),
            3 => Err(SystemError::new("chosen").into()),
            _ => Err(std::io::Error::other("secret"))?,
        }
    }

    async fn into_(
        &self,
        _: &Context,
        text: Option<String>,
        items: Option<Vec<Option<g::Item>>>,
        item: Option<g::Item>,
        either: g::IntoEither,
    ) -> Result<Option<String>, SystemError> {
        Ok(text.map(|text| format!("{text} {items:?} {item:?} {either:?}")))
    }

    async fn with_space_and_dot(&self, _: &Context) {}
}

fn client() -> g::ResultClient {
    g::ResultClient::new(Channel::in_memory(g::ResultServer::new(Handlers)))
}

#[tokio::test]
async fn messages_and_parameters_may_have_any_name() {
    let client = client().clone();
    assert_eq!(client.new_(1, "b", 3, ()).await.unwrap(), "1 b 3");
    assert_eq!(client.clone_(unions()).await.unwrap(), unions());
    client.with_space_and_dot().await.unwrap();

    let (item, either) = (g::Item { home: 1 }, g::IntoEither::Int(2));
    let reply = client
        .into_(Some("t"), Some(&[None, Some(item.clone())]), Some(&item), &either)
        .await
        .unwrap();
    assert_eq!(
        reply.unwrap(),
        "t Some([None, Some(Item { home: 1 })]) Some(Item { home: 1 }) Int(2)"
    );
    assert_eq!(client.into_(None, None, None, either).await.unwrap(), None);
}

#[tokio::test]
async fn any_error_converts_and_declared_ones_stay_declared() {
    let client = client();
    client.close(0).await.unwrap();
    let declared = client.close(1).await.unwrap_err();
    assert!(
        matches!(declared, CallError::Declared(g::ResultCloseError::System_2(e)) if e.message == "declared")
    );
    assert!(matches!(
        client.close(2).await,
        Err(CallError::Declared(g::ResultCloseError::CloseError(_)))
    ));
    for (how, text) in [(3, "chosen"), (4, "internal server error")] {
        let Err(CallError::Failed(error)) = client.close(how).await else {
            panic!("expected a system error")
        };
        assert_eq!((error.kind(), error.remote_text()), (ErrorKind::Remote, Some(text)));
    }
}
