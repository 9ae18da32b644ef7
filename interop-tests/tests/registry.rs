//! The registry client against Apicurio Registry's Confluent-compatible API, with nginx in front
//! for TLS and credentials, and its messages against the `confluent-kafka` Python package.

use std::fs;
use std::sync::LazyLock;

use avro_ipc::dynamic::Value;
use avro_ipc::schema::Schema;
use avro_ipc::schema::compatibility::Mode;
use avro_ipc::{Avro, Bytes};
use avro_ipc_data::message::{self, SchemaId, Serializer};
use avro_ipc_data::registry::{Client, Definition, Deserializer, ErrorKind, Reference, Version};
use interop_tests::{Certificates, Nginx, Registry};
use tokio::sync::Mutex;

/// One registry serves all the tests, each under subjects of its own. It ends with the process.
static REGISTRY: LazyLock<Registry> = LazyLock::new(Registry::start);

/// The registry's in-memory database fails under concurrent writes, so the tests take turns.
static TURN: Mutex<()> = Mutex::const_new(());

fn client() -> Client {
    Client::new(&REGISTRY.url()).unwrap()
}

fn record(name: &str, fields: &str) -> String {
    format!("{{'type':'record','name':'{name}','fields':[{fields}]}}").replace('\'', "\"")
}

fn user(fields: &str) -> Schema {
    Schema::parse(&record("test.User", fields)).unwrap()
}

const NAME: &str = "{'name':'name','type':'string'}";
const NAME_AND_AGE: &str =
    "{'name':'name','type':'string'},{'name':'age','type':'int','default':7}";

#[tokio::test]
async fn schemas_are_found_by_id_subject_and_version() {
    let _turn = TURN.lock().await;
    let (subject, old, new) = ("look-ups", user(NAME), user(NAME_AND_AGE));
    let first = client().register(subject, &old).await.unwrap();
    let second = client().register(subject, &new).await.unwrap();
    assert_eq!(client().register(subject, &old).await.unwrap(), first);

    assert_eq!(client().schema(first).await.unwrap(), old);
    assert_eq!(client().schema_in(subject, second).await.unwrap(), new);
    assert_eq!(client().versions(subject).await.unwrap(), [1, 2]);
    assert!(client().subjects().await.unwrap().contains(&subject.to_owned()));
    let latest = client().version(subject, Version::Latest).await.unwrap();
    assert_eq!((latest.id, latest.version, &latest.schema), (second, 2, &new));
    let earliest = client().version(subject, Version::Number(1)).await.unwrap();
    assert_eq!((earliest.id, earliest.version), (first, 1));
    assert_eq!(client().look_up(subject, &old).await.unwrap(), earliest);
}

#[tokio::test]
async fn the_compatibility_setting_decides_what_may_be_registered() {
    let _turn = TURN.lock().await;
    let (client, subject) = (client(), "settings");
    let breaking = user("{'name':'name','type':'int'}");
    client.register(subject, &user(NAME)).await.unwrap();
    for mode in [Some(Mode::FullTransitive), None, Some(Mode::Backward)] {
        client.set_compatibility(Some(subject), mode).await.unwrap();
        assert_eq!(client.compatibility(Some(subject)).await.unwrap(), mode);
    }
    for (schema, expected) in [(&user(NAME_AND_AGE), true), (&breaking, false)] {
        let verdict = client.test_compatibility(subject, Version::Latest, schema).await.unwrap();
        assert_eq!(verdict.is_compatible, expected);
    }
    let refusal = client.register(subject, &breaking).await.unwrap_err();
    assert_eq!((refusal.kind(), refusal.status()), (ErrorKind::IncompatibleSchema, Some(409)));

    for mode in [Some(Mode::Forward), None] {
        client.set_compatibility(None, mode).await.unwrap();
        assert_eq!(client.compatibility(None).await.unwrap(), mode);
    }
}

#[tokio::test]
async fn the_registrys_error_codes_have_their_kinds() {
    let _turn = TURN.lock().await;
    let client = client();
    client.register("errors", &user(NAME)).await.unwrap();
    let invalid =
        Definition { text: record("R", "{'name':'a','type':'Gone'}"), references: vec![] };
    for (error, kind) in [
        (client.versions("absent").await.unwrap_err(), ErrorKind::SubjectNotFound),
        (
            client.version("errors", Version::Number(9)).await.unwrap_err(),
            ErrorKind::VersionNotFound,
        ),
        (client.schema(99_999).await.unwrap_err(), ErrorKind::SchemaNotFound),
        (client.register("errors", invalid).await.unwrap_err(), ErrorKind::InvalidSchema),
    ] {
        assert_eq!(error.kind(), kind, "{error}");
    }
}

#[tokio::test]
async fn a_schema_comes_with_all_that_it_refers_to() {
    let _turn = TURN.lock().await;
    let mut id = client().register("test.User", &user(NAME)).await.unwrap();
    for (name, inner) in [("test.Team", "test.User"), ("test.Match", "test.Team")] {
        let text = record(name, &format!("{{'name':'first','type':'{inner}'}}"));
        let references = vec![Reference { name: inner.into(), subject: inner.into(), version: 1 }];
        id = client().register(name, Definition { text, references }).await.unwrap();
    }
    let message = [&[0][..], &id.to_be_bytes(), b"\x06Ada"].concat();
    let deserializer = Deserializer::new(client(), message::Deserializer::dynamic(None));
    let value = deserializer.deserialize(&message).await.unwrap();
    assert_eq!(value.to_string(), r#"{"first":{"first":{"name":"Ada"}}}"#);
}

#[tokio::test]
async fn a_message_of_an_old_version_is_resolved() {
    let _turn = TURN.lock().await;
    let id = client().register("evolution-value", &user(NAME)).await.unwrap();
    let serializer = Serializer::dynamic(SchemaId::Registry(id), &user(NAME));
    let message = serializer.serialize(&Value::object([("name", "Ada".into())])).unwrap();
    let local = message::Deserializer::dynamic(Some(&user(NAME_AND_AGE)));
    let value = Deserializer::new(client(), local).deserialize(&message).await.unwrap();
    assert_eq!(value.to_string(), r#"{"name":"Ada","age":7}"#);
}

/// Has Python read our message and write it again; it must see `seen`, and write our bytes.
async fn relay<T: Avro + PartialEq + std::fmt::Debug>(topic: &str, value: T, seen: &str) {
    let serializer = client().serializer::<T>(&format!("{topic}-value")).await.unwrap();
    let message = serializer.serialize(&value).unwrap();
    let hex = hex::encode(&message);
    assert_eq!(REGISTRY.relay(topic, &hex), format!("{seen}\n{hex}\n"));
    let deserializer = client().deserializer::<T>().subject(format!("{topic}-value"));
    assert_eq!(deserializer.deserialize(&message).await.unwrap(), value);
}

#[tokio::test]
async fn confluent_kafka_reads_and_writes_the_same_bytes() {
    let _turn = TURN.lock().await;
    relay("lists", vec![Some("é".to_owned()), None], r"['\xe9', None]").await;
    relay("blobs", Bytes::from_static(b"\x00\xff"), r"b'\x00\xff'").await;
}

#[tokio::test]
async fn tls_is_verified_both_ways_and_credentials_are_checked() {
    let _turn = TURN.lock().await;
    let certificates = Certificates::default();
    let passwords = tempfile::NamedTempFile::new().unwrap();
    fs::write(&passwords, "key:{PLAIN}secret\n").unwrap();
    let Certificates { ca, server, client: own, .. } = &certificates;
    let directives = format!(
        "ssl_certificate {:?}; ssl_certificate_key {:?};
         ssl_client_certificate {ca:?}; ssl_verify_client on;
         location /basic/ {{ auth_basic r; auth_basic_user_file {:?}; proxy_pass {url}/; }}
         location /bearer/ {{
             if ($http_authorization != \"Bearer t0ken\") {{ return 401; }}
             proxy_pass {url}/;
         }}",
        server.certificate,
        server.key,
        passwords.path(),
        url = REGISTRY.url(),
    );
    let nginx = Nginx::http("ssl", &directives);
    let anonymous = |path| Client::builder(&format!("https://127.0.0.1:{}/{path}", nginx.port()));
    let at = |path| anonymous(path).ca_file(ca).identity_files(&own.certificate, &own.key);

    let stranger = Certificates::default();
    for (builder, failure) in [
        (at("basic").basic_auth("key", "secret"), None),
        (at("basic").basic_auth("key", "guess"), Some(ErrorKind::Unauthorized)),
        (at("bearer").bearer_token("t0ken"), None),
        (at("bearer"), Some(ErrorKind::Unauthorized)),
        (at("bearer").bearer_token("t0ken").ca_file(&stranger.ca), Some(ErrorKind::Connection)),
        (anonymous("bearer").bearer_token("t0ken"), Some(ErrorKind::Connection)),
        (anonymous("bearer").bearer_token("t0ken").ca_file(ca), Some(ErrorKind::Refused)),
    ] {
        let outcome = builder.build().unwrap().register("secured", &user(NAME)).await;
        assert_eq!(outcome.as_ref().err().map(|error| error.kind()), failure, "{outcome:?}");
    }
}
