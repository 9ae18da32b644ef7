//! The dynamic client against the dynamic server, in memory.

use std::time::Duration;

use avro_ipc::dynamic::{DynamicClient, DynamicServer, HandlerError, Invocation, Value};
use avro_ipc::layer::from_fn;
use avro_ipc::schema::Protocol;
use avro_ipc::{CallError, Channel, Error, ErrorKind, SystemError};
use tokio::sync::mpsc;
use tokio::time::Instant;

const USERS: &str = "{'protocol': 'Users', 'namespace': 'acme', 'types': [
    {'type': 'record', 'name': 'User', 'fields': [{'name': 'id', 'type': 'long'}, {'name': 'name', 'type': 'string'}]},
    {'type': 'error', 'name': 'NotFound', 'fields': [{'name': 'id', 'type': 'long'}]},
    {'type': 'error', 'name': 'Banned', 'fields': [{'name': 'id', 'type': 'long'}]}
], 'messages': {
    'getUser': {'request': [{'name': 'id', 'type': 'long'}, {'name': 'name', 'type': 'string', 'default': 'Ada'}],
        'response': 'User', 'errors': ['NotFound', 'Banned']},
    'visit': {'request': [{'name': 'id', 'type': 'long'}], 'response': 'null', 'one-way': true}
}}";

fn protocol(text: &str) -> Protocol {
    Protocol::parse(&text.replace('\'', "\"")).unwrap()
}

async fn get_user(call: Invocation) -> Result<Value, HandlerError> {
    if let Some(trace) = call.context().metadata().get("trace") {
        call.context().set_reply_metadata("trace", trace);
    }
    let id = &call.parameters()["id"];
    let fields = Value::object([("id", id.clone())]);
    match id.as_i64() {
        Some(2) => Err(HandlerError::declared("NotFound", fields)),
        Some(3) => Err(HandlerError::declared("acme.Banned", fields)),
        Some(4) => Err(SystemError::new("closed today").into()),
        Some(5) => Ok("secret".parse::<i32>()?.into()),
        Some(6) => Ok("secret".into()),
        Some(7) => Err(HandlerError::Declared("secret".into())),
        _ => Ok(call.into_parameters()),
    }
}

fn channel() -> Channel {
    Channel::in_memory(DynamicServer::new(protocol(USERS), get_user))
}

fn id(id: i32) -> Value {
    Value::object([("id", id.into())])
}

async fn failure(client: &DynamicClient, message: &str, parameters: Value) -> Error {
    client.call(message, &parameters).await.unwrap_err().failure().unwrap().clone()
}

#[tokio::test]
async fn a_client_learns_the_protocol_and_calls_it() {
    let client = DynamicClient::discover(channel()).await.unwrap();
    assert_eq!(client.protocol().full_name(), "acme.Users");
    let (user, metadata) =
        client.call("getUser", &id(1)).metadata("trace", "t1").with_reply_metadata().await;
    assert_eq!(user.unwrap().to_string(), r#"{"id":1,"name":"Ada"}"#);
    assert_eq!(metadata.get("trace"), Some(&b"t1"[..]));
}

#[tokio::test]
async fn declared_errors_of_one_shape_keep_their_names() {
    let client = DynamicClient::new(protocol(USERS), channel());
    for (user, expected) in [(2, r#"acme.NotFound {"id":2}"#), (3, r#"acme.Banned {"id":3}"#)] {
        let error = client.call("getUser", &id(user)).await.unwrap_err();
        assert!(matches!(error, CallError::Declared(_)));
        assert_eq!(error.to_string(), expected);
    }
}

#[tokio::test]
async fn only_text_that_the_handler_chose_reaches_the_client() {
    let client = DynamicClient::new(protocol(USERS), channel());
    assert_eq!(failure(&client, "getUser", id(4)).await.remote_text(), Some("closed today"));
    for user in 5..=7 {
        let error = failure(&client, "getUser", id(user)).await;
        assert_eq!(error.kind(), ErrorKind::Remote);
        assert!(
            !error.to_string().contains("secret") && !error.to_string().contains("digit"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_misspelt_message_or_parameter_is_not_sent() {
    let client = DynamicClient::new(protocol(USERS), channel());
    let misspelt_parameter = Value::object([("id", 1.into()), ("nmae", "x".into())]);
    for (error, hint) in [
        (failure(&client, "get_user", id(1)).await, r#"did you mean "getUser"?"#),
        (failure(&client, "getUser", misspelt_parameter).await, r#"did you mean "name"?"#),
    ] {
        assert_eq!((error.kind(), error.may_have_been_sent()), (ErrorKind::Invalid, false));
        assert!(error.to_string().ends_with(hint), "{error}");
    }
}

#[tokio::test]
async fn an_older_client_is_resolved_both_ways() {
    let older = "{'protocol': 'Users', 'namespace': 'acme', 'types': [
        {'type': 'record', 'name': 'User', 'fields': [{'name': 'name', 'type': ['null', 'string']}]},
        {'type': 'error', 'name': 'NotFound', 'fields': []}
    ], 'messages': {'getUser': {'request': [{'name': 'id', 'type': 'int'}], 'response': 'User', 'errors': ['NotFound']}}}";
    let client = DynamicClient::new(protocol(older), channel());
    assert_eq!(client.call("getUser", &id(1)).await.unwrap().to_string(), r#"{"name":"Ada"}"#);
    assert_eq!(client.call("getUser", &id(2)).await.unwrap_err().to_string(), "acme.NotFound {}");
    let banned = failure(&client, "getUser", id(3)).await;
    assert_eq!(
        banned.undeclared().map(|(name, fields)| (name, &fields["id"])),
        Some(("acme.Banned", &Value::Long(3)))
    );
}

#[tokio::test]
async fn a_one_way_message_reaches_the_handler() {
    let (visits, mut visited) = mpsc::unbounded_channel();
    let server = DynamicServer::new(protocol(USERS), move |call| {
        let visits = visits.clone();
        async move {
            visits.send((call.message().name().to_owned(), call.parameters()["id"].clone()))?;
            Ok(Value::Null)
        }
    });
    let client = DynamicClient::new(protocol(USERS), Channel::in_memory(server));
    assert_eq!(client.call("visit", &id(9)).await.unwrap(), Value::Null);
    assert_eq!(visited.recv().await, Some(("visit".to_owned(), Value::Long(9))));
}

#[tokio::test(start_paused = true)]
async fn a_layer_can_bring_a_deadline_forward_but_not_put_it_back() {
    let server = DynamicServer::new(protocol(USERS), |_| std::future::pending());
    let channel = Channel::in_memory(server).layer(from_fn(|mut request, next| {
        request.limit_deadline(Instant::now() + Duration::from_secs(5));
        next.run(request)
    }));
    let client = DynamicClient::new(protocol(USERS), channel);
    for (timeout, expected) in [(2, 2), (20, 5)] {
        let start = Instant::now();
        let call = client.call("getUser", &id(1)).timeout(Duration::from_secs(timeout));
        assert_eq!(call.await.unwrap_err().failure().unwrap().kind(), ErrorKind::Timeout);
        assert_eq!(start.elapsed().as_secs(), expected);
    }
}
