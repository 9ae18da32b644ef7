//! Java's reflection API. peers/java/rpc/ReflectedBank.java has the same handlers and calls.

use avro_ipc::dynamic::{DynamicClient, Value as AvroValue};
use avro_ipc::schema::{Logical, Protocol};
use avro_ipc::{Avro, Channel, SystemError};
use interop_tests::{Peer, Runtime};
use serde_json::{Value, json};

use crate::support::{Transport, assert_mentions, declared, failure};

const SCHEMES: [&str; 2] = ["netty", "http"];
/// The bytes of this text are also a well-formed `big-decimal`, of quite another value.
const RATE: &str = "0.333333333333333333333332";

#[derive(Avro, Clone, Debug, PartialEq)]
pub(crate) struct Account {
    cents: i64,
    owner: Option<String>,
    notes: Vec<String>,
}

#[derive(Avro, Debug, PartialEq)]
#[avro(error, rename_all = "camelCase")]
pub(crate) struct Overdrawn {
    missing: i64,
    detail_message: Option<String>,
}

/// The aliases are the names in Avro 1.8.
#[avro_ipc::service(namespace = "peer", numbered_parameters)]
pub(crate) trait Bank {
    async fn withdraw(
        &self,
        #[avro(alias = "Account0")] account: Account,
        #[avro(alias = "int1")] cents: i32,
        #[avro(alias = "string2")] note: String,
    ) -> Result<Account, Overdrawn>;
    async fn audit(&self, #[avro(alias = "string0")] reason: String) -> Result<(), SystemError>;
    async fn rate(&self) -> String;
}

pub(crate) struct Teller;

impl Bank for Teller {
    async fn withdraw(
        &self,
        mut account: Account,
        cents: i32,
        note: String,
    ) -> Result<Account, Overdrawn> {
        account.cents -= i64::from(cents);
        account.notes.push(note);
        if account.cents < 0 { Err(overdrawn(-account.cents)) } else { Ok(account) }
    }

    async fn audit(&self, reason: String) -> Result<(), SystemError> {
        if reason.is_empty() { Ok(()) } else { Err(SystemError::new(reason)) }
    }

    async fn rate(&self) -> String {
        RATE.to_owned()
    }
}

/// The same service with Rust's own parameter names.
#[avro_ipc::service(namespace = "peer", rename = "Bank")]
trait NamedBank {
    async fn withdraw(&self, account: Account, cents: i32, note: String) -> Account;
}

impl NamedBank for Teller {
    async fn withdraw(&self, account: Account, _: i32, _: String) -> Account {
        account
    }
}

fn overdrawn(missing: i64) -> Overdrawn {
    Overdrawn { missing, detail_message: Some("not enough".into()) }
}

fn account(cents: i64, notes: &[&str]) -> Account {
    Account { cents, owner: Some("Ada".into()), notes: notes.iter().map(|&n| n.into()).collect() }
}

/// Checks a response, a declared error, a `void` and a system error.
pub(crate) async fn visit(bank: &BankClient) {
    let withdraw = |cents, note| bank.withdraw(account(100, &["opened"]), cents, note);
    assert_eq!(withdraw(30, "lunch").await.unwrap(), account(70, &["opened", "lunch"]));
    assert_eq!(declared(withdraw(130, "dinner").await), overdrawn(30));
    bank.audit("").await.unwrap();
    assert_mentions(failure(bank.audit("no books").await), "no books");
}

async fn java_bank(java: &mut Peer, scheme: &'static str) -> Channel {
    let port = java.ask("serve_bank", json!({"url": format!("{scheme}://127.0.0.1:0")}));
    Transport::new(scheme).connect(&format!("{scheme}://127.0.0.1:{port}")).await
}

#[tokio::test(flavor = "multi_thread")]
async fn requestors_of_both_versions_call_one_rust_trait() {
    let expected: Value = json!({
        "after": {"cents": 70, "owner": "Ada", "notes": ["opened", "lunch"]},
        "overdrawn": [30, "not enough"], "failure": "no books", "rate": RATE,
    });
    for runtime in [Runtime::Java, Runtime::Java1_8] {
        let mut java = Peer::start(runtime);
        for scheme in SCHEMES {
            let url = Transport::new(scheme).serve(BankServer::new(Teller)).await;
            let seen = java.ask("visit_bank", json!({"url": url}));
            assert_eq!(seen, expected, "{runtime:?} on {scheme}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn responder_answers_the_client_of_a_trait() {
    let mut java = Peer::start(Runtime::Java);
    for scheme in SCHEMES {
        let bank = BankClient::new(java_bank(&mut java, scheme).await);
        visit(&bank).await;
        assert_eq!(bank.rate().await.unwrap(), RATE);
    }
}

mod file {
    avro_ipc::include_protocol!("protocols/bank.avdl");
}

#[tokio::test(flavor = "multi_thread")]
async fn responder_1_8_answers_the_client_of_a_protocol_file() {
    let mut java = Peer::start(Runtime::Java1_8);
    let account = |cents, notes| file::Account { cents, owner: None, notes };
    for scheme in SCHEMES {
        let bank = file::BankClient::new(java_bank(&mut java, scheme).await);
        let withdraw = |cents| bank.withdraw(account(100, vec![]), cents, "lunch");
        assert_eq!(withdraw(30).await.unwrap(), account(70, vec!["lunch".into()]));
        let expected = file::Overdrawn { missing: 30, detail_message: Some("not enough".into()) };
        assert_eq!(declared(withdraw(130).await).to_string(), expected.to_string());
        bank.audit("").await.unwrap();
        assert_mentions(failure(bank.audit("no books").await), "no books");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn numbered_parameters_still_answer_to_their_own_names() {
    let url = Transport::new("netty").serve(BankServer::new(Teller)).await;
    let bank = NamedBankClient::new(Transport::new("netty").connect(&url).await);
    assert_eq!(bank.withdraw(account(3, &[]), 1, "tea").await.unwrap(), account(2, &["tea"]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_with_other_parameter_names_lists_those_of_the_requestor() {
    let url = Transport::new("netty").serve(NamedBankServer::new(Teller)).await;
    for (runtime, names) in [
        (Runtime::Java, "`arg0`, `arg1`, `arg2`"),
        (Runtime::Java1_8, "`Account0`, `int1`, `string2`"),
    ] {
        let error = Peer::start(runtime).try_ask("visit_bank", json!({"url": url})).unwrap_err();
        assert_mentions(&error, "the writer has no field `account`");
        assert_mentions(&error, &format!("the writer has {names}"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_big_decimal_is_printed_as_one_but_travels_as_text() {
    let mut java = Peer::start(Runtime::Java);
    let printed = Protocol::parse(java.ask("print_bank", json!({})).as_str().unwrap()).unwrap();
    let rate = printed.message("rate").unwrap().response().root();
    assert_eq!(rate.logical(), Some(Logical::BigDecimal));

    let bank = DynamicClient::new(printed, java_bank(&mut java, "netty").await);
    let error = bank.call("rate", &AvroValue::Map(Default::default())).await.unwrap_err();
    assert_mentions(error, "the writer's string cannot be read as bytes (big-decimal)");
}
