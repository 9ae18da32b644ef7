//! What the client sends, what it caches, and how it takes answers that no sound registry gives.
//! `interop-tests` runs it against a real one.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use avro_ipc_data::message::Serializer;
use avro_ipc_data::registry::{Client, ErrorKind, Version};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::{assert_says, schema};

type Requests = Arc<Mutex<Vec<String>>>;

/// Answers each request with the status and body, in single quotes, that `answer` gives its path.
async fn canned(answer: impl Fn(&str) -> (u16, String) + Send + 'static) -> (String, Requests) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, requests) =
        (format!("http://{}", listener.local_addr().unwrap()), Requests::default());
    let log = requests.clone();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let mut request = String::new();
            while !request.ends_with(if request.starts_with("GET") { "\r\n\r\n" } else { ":[]}" }) {
                request.push(stream.read_u8().await.unwrap().into());
            }
            let (status, body) = answer(request.split(' ').nth(1).unwrap());
            log.lock().unwrap().push(request);
            let body = body.replace('\'', "\"");
            let reply =
                format!("HTTP/1.1 {status} -\r\nconnection: close\r\nlocation: /\r\n\r\n{body}");
            // A client that refuses a long answer closes before its end.
            let _ = stream.write_all(reply.as_bytes()).await;
        }
    });
    (url, requests)
}

const AN_INT: &str = r"{'id':7,'version':1,'schema':'\'int\''}";

#[tokio::test]
async fn what_cannot_change_is_fetched_once() {
    let (url, requests) = canned(|_| (200, AN_INT.into())).await;
    let client = Client::new(&url).unwrap();
    let deserializer = client.deserializer::<f64>();
    for _ in 0..3 {
        let message = client.serializer::<i32>("s").await.unwrap().serialize(&5).unwrap();
        assert_eq!(deserializer.deserialize(&message).await.unwrap(), 5.0);
        assert_eq!(client.schema(7).await.unwrap(), schema("'int'"));
        assert_eq!(client.version("s", Version::Number(1)).await.unwrap().id, 7);
    }
    assert_eq!(requests.lock().unwrap().len(), 3);
    client.version("s", Version::Latest).await.unwrap();
    client.version("s", Version::Latest).await.unwrap();
    assert_eq!(requests.lock().unwrap().len(), 5);
}

#[tokio::test]
async fn credentials_are_sent_and_a_subject_stays_one_segment() {
    let (url, requests) = canned(|_| (200, "[1]".into())).await;
    let builder = || Client::builder(&format!("{url}/api/"));
    for builder in [builder().basic_auth("me", "pw"), builder().bearer_token("t0ken")] {
        assert_eq!(builder.build().unwrap().versions("a/b ?#%").await.unwrap(), [1]);
    }
    assert_eq!(
        builder().build().unwrap().versions("..").await.unwrap_err().kind(),
        ErrorKind::Invalid
    );
    let requests = requests.lock().unwrap();
    assert_says(&requests[0], "GET /api/subjects/a%2Fb%20%3F%23%25/versions ");
    assert_says(&requests[0], "authorization: Basic bWU6cHc=\r\n");
    assert_says(&requests[1], "authorization: Bearer t0ken\r\n");
}

#[tokio::test]
async fn a_subject_is_escaped_as_a_java_server_needs() {
    let (url, requests) = canned(|_| (200, "[1]".into())).await;
    Client::new(&url).unwrap().versions(":.eu:a-b_c;v=[1|é]").await.unwrap();
    let expected = "GET /subjects/:.eu:a-b_c%3Bv%3D%5B1%7C%C3%A9%5D/versions ";
    assert_says(&requests.lock().unwrap()[0], expected);
}

#[tokio::test]
async fn credentials_in_the_url_are_sent_unless_others_are_set() {
    let (url, requests) = canned(|_| (200, "[]".into())).await;
    let builder = || Client::builder(&url.replace("//", "//me:pw@"));
    for (builder, sent) in
        [(builder(), "Basic bWU6cHc="), (builder().bearer_token("t"), "Bearer t")]
    {
        builder.build().unwrap().subjects().await.unwrap();
        let request = requests.lock().unwrap().pop().unwrap();
        let headers = request.lines().filter_map(|line| line.strip_prefix("authorization: "));
        assert_eq!(headers.collect::<Vec<_>>(), [sent]);
    }
}

#[tokio::test]
async fn refusals_and_bad_answers_have_their_kinds() {
    for (status, body, kind, cause) in [
        (
            404,
            r"{'error_code':40403,'message':'no\u001b'}",
            ErrorKind::SchemaNotFound,
            r"40403: no\u{1b}",
        ),
        (422, "{'error_code':42202}", ErrorKind::InvalidVersion, "42202"),
        (409, "{'error_code':409}", ErrorKind::IncompatibleSchema, "409"),
        (409, "{'error_code':40901}", ErrorKind::IncompatibleSchema, "40901"),
        (409, "{'error_code':40908}", ErrorKind::Refused, "40908"),
        (403, "{'error_code':40301}", ErrorKind::Forbidden, "40301"),
        (502, "<html>Bad Gateway", ErrorKind::Unavailable, "502: <html>Bad Gateway"),
        (307, "", ErrorKind::Refused, "307"),
        (200, "<html>", ErrorKind::BadAnswer, "is not JSON"),
        (200, "{}", ErrorKind::BadAnswer, "has no valid \"schema\""),
        (200, "{'schema':'{}'}", ErrorKind::BadAnswer, "is no valid schema"),
        (200, "{'schemaType':'PROTOBUF'}", ErrorKind::BadAnswer, "a PROTOBUF schema"),
        (200, &" ".repeat(17 << 20), ErrorKind::BadAnswer, "passes 16777216 bytes"),
    ] {
        let body = body.to_owned();
        let (url, requests) = canned(move |_| (status, body.clone())).await;
        let error = Client::new(&url).unwrap().schema(1).await.unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert_says(error, cause);
        assert_eq!(requests.lock().unwrap().len(), 1, "no retry and no redirect");
    }
}

#[tokio::test]
async fn references_may_form_a_cycle_but_must_end() {
    for step in [0, 1] {
        let (url, requests) = canned(move |path| {
            // References are asked for even if they have been soft-deleted.
            let path = if path.contains("/versions/") {
                path.strip_suffix("?deleted=true").unwrap()
            } else {
                path
            };
            let version: u32 = path.rsplit('/').next().unwrap().parse().unwrap();
            let references =
                format!("[{{'name':'n{0}','subject':'s','version':{0}}}]", version + step);
            (
                200,
                AN_INT
                    .replace('}', &format!(",'references':{references}}}"))
                    .replace(":1,", &format!(":{version},")),
            )
        })
        .await;
        let outcome = Client::new(&url).unwrap().schema(1).await;
        if step == 0 {
            assert_eq!((outcome.unwrap(), requests.lock().unwrap().len()), (schema("'int'"), 2));
        } else {
            assert_says(outcome.unwrap_err(), "more than 1000 schemas");
        }
    }
}

/// An answer with the id 7. Each reference is to a subject of the type's own name.
fn stored(subject: &str, schema: &str, references: &[(&str, u32)]) -> (u16, String) {
    let references = references.iter().map(|(name, version)| {
        format!("{{'name':'{name}','subject':'{name}','version':{version}}}")
    });
    let (schema, references) = (schema.replace('\'', r"\'"), Vec::from_iter(references).join(","));
    let entries = format!("'subject':'{subject}','schema':'{schema}','references':[{references}]");
    (200, format!("{{'id':7,'version':1,{entries}}}"))
}

fn key(size: u32) -> String {
    format!("{{'type':'fixed','name':'Key','size':{size}}}")
}

fn not_found() -> (u16, String) {
    (404, "{'error_code':40402}".into())
}

#[tokio::test]
async fn of_two_versions_of_a_name_the_first_in_depth_is_taken() {
    let lock = |key: &str| {
        format!("{{'type':'record','name':'Lock','fields':[{{'name':'key','type':{key}}}]}}")
    };
    let (url, _) = canned(move |path| match path {
        "/schemas/ids/1" => stored("", "'Lock'", &[("Lock", 1), ("Key", 2)]),
        "/schemas/ids/2" => stored("", "'Lock'", &[("Key", 2), ("Lock", 1)]),
        "/subjects/Lock/versions/1?deleted=true" => stored("Lock", &lock("'Key'"), &[("Key", 1)]),
        "/subjects/Key/versions/1?deleted=true" => stored("Key", &key(1), &[]),
        "/subjects/Key/versions/2?deleted=true" => stored("Key", &key(2), &[]),
        _ => not_found(),
    })
    .await;
    let client = Client::new(&url).unwrap();
    for id in [1, 2] {
        assert_eq!(client.schema(id).await.unwrap(), schema(&lock(&key(id))));
    }
}

#[tokio::test]
async fn a_context_has_its_own_ids_and_references() {
    let (url, _) = canned(|path| match path {
        "/schemas/ids/7" => stored("", "'int'", &[]),
        "/subjects/doors/versions/1" => stored(":.eu:doors", "'Key'", &[("Key", 1)]),
        "/subjects/:.eu:Key/versions/1?deleted=true" => stored(":.eu:Key", &key(2), &[]),
        "/subjects/Key/versions/1?deleted=true" => stored("Key", &key(1), &[]),
        _ => not_found(),
    })
    .await;
    for id_comes_first in [false, true] {
        let client = Client::new(&url).unwrap();
        if id_comes_first {
            client.schema(7).await.unwrap();
        }
        let doors = client.version("doors", Version::Number(1)).await.unwrap();
        assert_eq!((doors.id, doors.schema), (7, schema(&key(2))));
        assert_eq!(client.schema(7).await.unwrap(), schema("'int'"));
    }
}

#[tokio::test]
async fn a_deleted_reference_is_not_taken_for_a_live_version_or_for_its_successor() {
    let lives = AtomicU32::new(1);
    let (url, _) = canned(move |path| match path {
        "/schemas/ids/1" | "/schemas/ids/2" => stored("", "'Key'", &[("Key", 1)]),
        "/subjects/Key/versions/1?deleted=true" => {
            stored("Key", &key(lives.fetch_add(1, Ordering::Relaxed)), &[])
        }
        _ => not_found(),
    })
    .await;
    let client = Client::new(&url).unwrap();
    assert_eq!(client.schema(1).await.unwrap(), schema(&key(1)));
    let deleted = client.version("Key", Version::Number(1)).await.unwrap_err();
    assert_eq!(deleted.kind(), ErrorKind::VersionNotFound);
    assert_eq!(client.schema(2).await.unwrap(), schema(&key(2)));
}

#[tokio::test]
async fn a_context_cannot_multiply_the_size_of_an_answer() {
    let subject = format!(":.{}:s", "c".repeat(20_000));
    let (url, _) = canned(move |_| stored(&subject, "'int'", &[("Key", 1); 1000])).await;
    assert_says(Client::new(&url).unwrap().schema(1).await.unwrap_err(), "passes 16777216 bytes");
}

#[tokio::test]
async fn a_silent_registry_times_out_and_the_error_holds_no_password() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://me:secret@{}/?token=secret", silent.local_addr().unwrap());
    let client = Client::builder(&url).timeout(Duration::from_millis(50)).build().unwrap();
    let error = client.subjects().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout);
    assert!(!format!("{error:?} {client:?}").contains("secret"));
}

#[test]
fn wrong_settings_fail_when_the_client_is_built() {
    let not_pem = tempfile::NamedTempFile::new().unwrap();
    for (builder, cause) in [
        (Client::builder("localhost:8081"), "must start with http://"),
        (Client::builder("http://127.0.0.1").ca_file(not_pem.path()), "need https://"),
        (Client::builder("https://127.0.0.1").ca_file(not_pem.path()), "no PEM certificate"),
    ] {
        assert_says(builder.build().unwrap_err(), cause);
    }
}

#[test]
fn a_url_that_is_refused_is_not_repeated() {
    for url in ["http://me:secret@127.0.0.1:x", "ftp://127.0.0.1?token=secret", "me:secret@[::1"] {
        let builder = Client::builder(url);
        let shown = format!("{builder:?}");
        let error = builder.build().unwrap_err();
        assert!(!format!("{shown} {error} {error:?}").contains("secret"), "{error}");
    }
}

/// A registry whose one schema has these rules. Only newer ones answer a registration in full.
async fn with_rules(rule_set: &str, answers_in_full: bool) -> String {
    let full = AN_INT.replace('}', &format!(",'ruleSet':{rule_set}}}"));
    let answer = move |path: &str| match path {
        "/subjects/s/versions" if !answers_in_full => (200, "{'id':7}".into()),
        _ => (200, full.clone()),
    };
    canned(answer).await.0
}

/// The errors of all the ways to get the schema or its id.
async fn failures(client: &Client) -> Vec<avro_ipc_data::registry::Error> {
    let (int, message) = (schema("'int'"), [0, 0, 0, 0, 7, 2]);
    let failures = [
        client.register("s", &int).await.err(),
        client.serializer::<i32>("s").await.err(),
        client.look_up("s", &int).await.err(),
        client.version("s", Version::Latest).await.err(),
        client.version("s", Version::Number(1)).await.err(),
        client.schema(7).await.err(),
        client.schema_in("s", 7).await.err(),
        client.deserializer::<i32>().deserialize(&message).await.err(),
    ];
    failures.into_iter().flatten().collect()
}

#[tokio::test]
async fn a_schema_whose_rules_change_its_messages_is_refused_unless_they_are_ignored() {
    for rule_set in [
        "{'domainRules':[{'kind':'CONDITION'},{'name':'r','kind':'TRANSFORM','type':'ENCRYPT'}]}",
        "{'domainRules':[{'name':'r','type':'CEL_FIELD','disabled':false}]}",
        "{'encodingRules':[{'name':'r','kind':'TRANSFORM','type':'ENCRYPT_PAYLOAD'}]}",
        "{'migrationRules':[{'name':'r','kind':'TRANSFORM','type':'JSONATA'}],'enableAt':'ALL'}",
    ] {
        for answers_in_full in [false, true] {
            let url = with_rules(rule_set, answers_in_full).await;
            let refusals = failures(&Client::new(&url).unwrap()).await;
            assert_eq!(refusals.len(), 8, "{rule_set}");
            for error in refusals {
                assert_eq!(error.kind(), ErrorKind::UnsupportedRule);
                assert_says(error, "rule \"r\"");
            }
            let ignoring = Client::builder(&url).ignore_rules().build().unwrap();
            assert!(failures(&ignoring).await.is_empty());
        }
    }
}

#[tokio::test]
async fn rules_that_change_nothing_are_accepted() {
    for rule_set in [
        "null",
        "{'domainRules':[],'encodingRules':null}",
        "{'domainRules':[{'kind':'CONDITION','type':'CEL'}]}",
        "{'domainRules':[{'kind':'TRANSFORM','type':'ENCRYPT','disabled':true}]}",
    ] {
        let client = Client::new(&with_rules(rule_set, false).await).unwrap();
        assert!(failures(&client).await.is_empty(), "{rule_set}");
    }
}

#[tokio::test]
async fn no_id_is_given_for_a_version_whose_rules_cannot_be_seen() {
    let (url, _) = canned(|path| match path {
        "/subjects/s/versions" => (200, "{'id':7}".into()),
        "/schemas/ids/7?subject=s" => (403, String::new()),
        _ => (200, AN_INT.into()),
    })
    .await;
    let error = Client::new(&url).unwrap().register("s", &schema("'int'")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Forbidden);
    let ignoring = Client::builder(&url).ignore_rules().build().unwrap();
    assert_eq!(ignoring.register("s", &schema("'int'")).await.unwrap(), 7);
}

#[derive(avro_ipc::Avro, Debug, PartialEq)]
struct Door {
    width: i32,
    height: i32,
}

/// The id 7 means a door in two contexts, with the fields in opposite orders.
async fn with_two_contexts() -> (String, Requests) {
    let door = |subject, [first, second]: [&str; 2]| {
        let fields =
            format!("{{'name':'{first}','type':'int'}},{{'name':'{second}','type':'int'}}");
        stored(subject, &format!("{{'type':'record','name':'Door','fields':[{fields}]}}"), &[])
    };
    canned(move |path| match path {
        "/schemas/ids/7" | "/schemas/ids/7?subject=gates" => door("gates", ["height", "width"]),
        _ => door(":.eu:doors", ["width", "height"]),
    })
    .await
}

#[tokio::test]
async fn an_id_is_read_in_the_context_of_its_subject() {
    let (url, requests) = with_two_contexts().await;
    let client = Client::new(&url).unwrap();
    let message = [0, 0, 0, 0, 7, 2, 4];
    let mut deserializer = client.deserializer::<Door>();
    for (subject, width, height) in
        [("doors", 1, 2), ("gates", 2, 1), (":.eu:doors", 1, 2)].repeat(2)
    {
        deserializer = deserializer.subject(subject);
        assert_eq!(deserializer.deserialize(&message).await.unwrap(), Door { width, height });
    }
    let requests = requests.lock().unwrap();
    assert_eq!(requests.len(), 3);
    assert_says(&requests[2], "GET /schemas/ids/7?subject=%3A.eu%3Adoors ");
}

#[tokio::test]
async fn an_id_that_came_from_another_context_is_not_read_without_a_subject() {
    let client = Client::new(&with_two_contexts().await.0).unwrap();
    let (door, own) = (Door { width: 1, height: 2 }, <Door as avro_ipc::Avro>::schema());
    let without_subject = client.deserializer::<Door>();
    client.look_up(":.eu:doors", &own).await.unwrap();
    assert_eq!(without_subject.deserialize(&[0, 0, 0, 0, 7, 4, 2]).await.unwrap(), door);

    let id = client.look_up("doors", &own).await.unwrap().id;
    let message = Serializer::confluent(id).serialize(&door).unwrap();
    assert_says(without_subject.deserialize(&message).await.unwrap_err(), "name the subject");
    assert_eq!(without_subject.subject("doors").deserialize(&message).await.unwrap(), door);
}

#[tokio::test]
async fn references_may_reach_their_limits_and_no_further() {
    for (count, bytes, fits) in
        [(1000, 0, true), (1001, 0, false), (3, 4 << 20, true), (4, 4 << 20, false)]
    {
        let (url, _) = canned(move |path| {
            let Some(name) =
                path.strip_prefix("/subjects/").and_then(|rest| rest.split('/').next())
            else {
                let names = Vec::from_iter((0..count).map(|n| format!("Key{n}")));
                return stored("", "'int'", &Vec::from_iter(names.iter().map(|name| (&**name, 1))));
            };
            stored(name, &(key(1).replace("Key", name) + &" ".repeat(bytes)), &[])
        })
        .await;
        match Client::new(&url).unwrap().schema(1).await {
            Ok(found) => assert!(fits && found == schema("'int'"), "{count}"),
            Err(error) => assert!(!fits && error.to_string().contains("more than"), "{error}"),
        }
    }
}
