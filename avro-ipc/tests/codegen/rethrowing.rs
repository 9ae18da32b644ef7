//! Declared errors on their way through `?`, `anyhow` and other messages.

use anyhow::Context as _;
use avro_ipc::dynamic::{DynamicClient, DynamicServer, HandlerError, Value};
use avro_ipc::{Avro, CallError, Channel, Context, Error, ErrorKind, Rethrow, Status, SystemError};

use self::together::{Denied, OutOfStock, PlaceError, ReserveError};

pub(crate) mod together {
    avro_ipc::include_protocol!(
        "tests/codegen/protocols/stock.avdl",
        "tests/codegen/protocols/orders.avdl",
    );
}

mod apart {
    avro_ipc::include_protocol!("tests/codegen/protocols/orders.avdl");
}

fn sold_out() -> OutOfStock {
    OutOfStock { message: "sold out".into(), left: 2 }
}

fn downstream(error: impl Into<ReserveError>) -> CallError<ReserveError> {
    CallError::Declared(error.into())
}

/// Fails in the way that the item names.
pub(crate) struct Shelves;

impl together::Stock for Shelves {
    async fn reserve(&self, _: &Context, item: String) -> Result<i32, ReserveError> {
        match item.as_str() {
            "gone" => Err(sold_out())?,
            "closed" => Err(together::Closed { message: None })?,
            "busy" => Err(SystemError::refusal(Status::ResourceExhausted, "busy"))?,
            _ => Ok(item.parse::<i32>()?),
        }
    }

    async fn note(&self, _: &Context, _: String) {}
}

fn stock() -> Channel {
    Channel::in_memory(together::StockServer::new(Shelves))
}

impl together::Orders for together::StockClient {
    async fn place(&self, _: &Context, item: String) -> Result<i32, PlaceError> {
        Ok(self.reserve(&item).await?)
    }
}

#[tokio::test]
async fn a_question_mark_passes_on_a_declared_error_of_a_protocol_generated_alongside() {
    let server = together::OrdersServer::new(together::StockClient::new(stock()));
    let orders = together::OrdersClient::new(Channel::in_memory(server));
    assert_eq!(orders.place("3").await.unwrap(), 3);
    let gone = orders.place("gone").await;
    assert!(matches!(gone, Err(CallError::Declared(PlaceError::OutOfStock(e))) if e == sold_out()));
    // `depot.Closed` is not `orders.Closed`, and a downstream's failure is nobody else's business.
    for item in ["closed", "busy"] {
        let error = orders.place(item).await.unwrap_err();
        let error = error.failure().unwrap();
        assert_eq!(
            (error.remote_text(), error.status()),
            (Some("internal server error"), Status::Internal)
        );
    }
}

#[test]
fn a_downstream_error_that_was_given_a_status_stays_a_system_error() {
    let chosen = SystemError::from(downstream(sold_out())).with_status(Status::Aborted);
    assert!(matches!(chosen.into(), PlaceError::System(e) if e.status() == Status::Aborted));
}

#[test]
fn rethrow_matches_errors_by_their_avro_names() {
    let expected = apart::OutOfStock { message: "sold out".into(), left: 2 };
    for error in [
        apart::PlaceError::rethrow(downstream(sold_out())),
        apart::PlaceError::rethrow(ReserveError::OutOfStock(sold_out())),
        apart::PlaceError::rethrow(sold_out()),
    ] {
        assert!(matches!(error, apart::PlaceError::OutOfStock(e) if e == expected));
    }
    let closed = PlaceError::rethrow(downstream(together::Closed { message: Some("late".into()) }));
    assert!(matches!(closed, PlaceError::System(_)));
    assert_eq!(
        closed.to_string(),
        r#"the message does not declare depot.Closed: {"message":"late"}"#
    );
}

#[test]
fn rethrow_keeps_a_handlers_system_error_and_hides_a_calls_failure() {
    let chosen = ReserveError::from(SystemError::new("no").with_status(Status::Aborted));
    assert!(
        matches!(PlaceError::rethrow(chosen), PlaceError::System(e) if e.status() == Status::Aborted)
    );
    let failed: CallError = Error::new(ErrorKind::Timeout, "slow").into();
    let PlaceError::System(error) = PlaceError::rethrow(failed) else { panic!("not declared") };
    assert_eq!(error.downcast::<Error>().unwrap().kind(), ErrorKind::Timeout);
}

#[derive(Avro, Debug, PartialEq)]
#[avro(error)]
struct Late {
    days: i32,
}

impl std::fmt::Display for Late {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} days late", self.days)
    }
}

impl std::error::Error for Late {}

/// It has no `Display`.
#[derive(Avro, Debug)]
#[avro(error)]
struct Mute {}

#[derive(Avro, Debug)]
#[avro(error)]
enum ShipError<T> {
    Late(Late),
    Mute(Mute),
    Lost { parcel: T },
    Other(SystemError),
}

#[derive(Avro, Debug)]
#[avro(error)]
enum QuoteError {
    OutOfStock {
        left: i64,
        #[avro(default = 7)]
        days: i32,
    },
    Denied {
        code: i32,
    },
    Late(Late),
    Other(SystemError),
}

#[test]
fn derived_enums_rethrow_with_their_fields_resolved() {
    let resolved = QuoteError::rethrow(downstream(sold_out()));
    assert!(matches!(resolved, QuoteError::OutOfStock { left: 2, days: 7 }));
    let late = ShipError::<i32>::rethrow(QuoteError::Late(Late { days: 1 }));
    assert!(matches!(QuoteError::rethrow(late), QuoteError::Late(Late { days: 1 })));
    assert!(matches!(ShipError::<i32>::rethrow(CallError::Declared(Mute {})), ShipError::Mute(_)));
    let unfit = QuoteError::rethrow(Denied { reason: "no".into() });
    assert!(matches!(unfit, QuoteError::Other(e) if e.to_string().contains("code")));
}

#[test]
fn rethrow_cause_finds_a_declared_error_inside_anyhow() {
    for error in [
        anyhow::Error::from(sold_out()),
        anyhow::Error::from(sold_out()).context("reserving").context("ordering"),
        anyhow::Error::from(downstream(sold_out())),
        Err::<(), _>(downstream(sold_out())).context("reserving").unwrap_err(),
    ] {
        assert!(
            matches!(PlaceError::rethrow_cause(error), PlaceError::OutOfStock(e) if e == sold_out())
        );
    }
    let boxed: Box<dyn std::error::Error + Send + Sync> = Box::new(Late { days: 3 });
    assert!(matches!(QuoteError::rethrow_cause(boxed), QuoteError::Late(Late { days: 3 })));
    let call = anyhow::Error::from(CallError::Declared(Late { days: 4 })).context("shipping");
    assert!(matches!(ShipError::<i32>::rethrow_cause(call), ShipError::Late(Late { days: 4 })));
    let other = PlaceError::rethrow_cause(anyhow::anyhow!("no disk").context("saving"));
    assert!(matches!(other, PlaceError::System(e) if e.to_string() == "saving: no disk"));
}

#[tokio::test]
async fn a_dynamic_handler_rethrows_what_its_message_declares() {
    let stock = DynamicClient::new(together::StockClient::protocol(), stock());
    let server = DynamicServer::new(together::OrdersServer::protocol(), move |call| {
        let reply =
            stock.call("reserve", &Value::object([("item", call.parameters()["item"].clone())]));
        async move { reply.await.map_err(HandlerError::rethrow) }
    });
    let orders = together::OrdersClient::new(Channel::in_memory(server));
    let gone = orders.place("gone").await;
    assert!(matches!(gone, Err(CallError::Declared(PlaceError::OutOfStock(e))) if e == sold_out()));
    for item in ["closed", "busy"] {
        let error = orders.place(item).await.unwrap_err();
        assert_eq!(
            error.failure().and_then(Error::remote_text),
            Some("internal server error"),
            "{error:?}"
        );
    }
}

#[test]
fn an_error_is_shown_by_its_message_if_it_has_one() {
    assert_eq!(downstream(sold_out()).to_string(), "sold out");
    let closed =
        |message: Option<&str>| together::Closed { message: message.map(Into::into) }.to_string();
    assert_eq!(closed(Some("it's\nlate")), r"it's\nlate");
    assert_eq!(closed(Some("")), r#"Closed { message: Some("") }"#);
    assert_eq!(closed(None), "Closed { message: None }");
    assert_eq!(Denied { reason: "no".into() }.to_string(), r#"Denied { reason: "no" }"#);
}

#[test]
fn a_declared_error_that_has_become_a_system_error_stays_hidden() {
    let helper = || -> Result<(), SystemError> { Err(downstream(sold_out()))? };
    let handler = || -> Result<(), PlaceError> { Ok(helper()?) };
    assert!(matches!(handler(), Err(PlaceError::System(_))));
}
