//! A server's layer that answers by itself, or passes its request on to another server.

use avro_ipc::dynamic::{DynamicClient, DynamicServer, HandlerError, Value};
use avro_ipc::layer::from_fn;
use avro_ipc::schema::Protocol;
use avro_ipc::{CallError, Limits, SystemError};
use tower::ServiceExt;

use crate::support::failure;
use crate::support::rig::Rig;

crate::on_every_transport!(
    a_forwarded_call_and_its_reply_are_resolved_on_each_hop,
    reply_metadata_arrives_when_a_layer_fails,
);

/// A version of one protocol, whose record and whose error both have `fields`.
fn version(fields: &[&str]) -> Protocol {
    let fields =
        fields.iter().map(|name| format!(r#"{{"name":"{name}","type":"long","default":-1}}"#));
    let fields = fields.collect::<Vec<_>>().join(",");
    let text = format!(
        r#"{{"protocol":"P","types":[{{"type":"record","name":"R","fields":[{fields}]}},
            {{"type":"error","name":"E","fields":[{fields}]}}],
            "messages":{{"echo":{{"request":[{{"name":"r","type":"R"}}],"response":"R","errors":["E"]}}}}}}"#
    );
    Protocol::parse(&text).unwrap()
}

async fn a_forwarded_call_and_its_reply_are_resolved_on_each_hop(url: &str) {
    let echo = DynamicServer::new(version(&["b", "a"]), async |call| {
        let record = call.parameters()["r"].clone();
        if record["a"].as_i64() == Some(0) {
            Err(HandlerError::declared("E", record))
        } else {
            Ok(record)
        }
    });
    let backend = Rig::with(url, Limits::default(), |_| echo.into()).await;
    let channel = backend.connector().connect(&backend.url).await.unwrap();
    let forward = from_fn(move |request, _| {
        request.context().set_reply_metadata("via", "front");
        channel.clone().oneshot(request)
    });
    let unused = DynamicServer::new(version(&["a", "b", "c"]), async |_| unreachable!());
    let front = Rig::with(url, Limits::default(), |_| unused.layer(forward)).await;

    let channel = front.connector().connect(&front.url).await.unwrap();
    let client = DynamicClient::new(version(&["c", "d", "b", "a"]), channel);
    let call = |a: i64| {
        let record =
            Value::object([("a", a.into()), ("b", 2.into()), ("c", 3.into()), ("d", 4.into())]);
        client.call("echo", &Value::object([("r", record)])).with_reply_metadata()
    };
    let (response, metadata) = call(1).await;
    assert_eq!(response.unwrap().to_string(), r#"{"c":-1,"d":-1,"b":2,"a":1}"#);
    assert_eq!(metadata.get_str("via"), Some("front"));
    let (Err(CallError::Declared(error)), _) = call(0).await else { panic!("no declared error") };
    assert_eq!(Value::from(error).to_string(), r#"{"c":-1,"d":-1,"b":2,"a":0}"#);
}

async fn reply_metadata_arrives_when_a_layer_fails(url: &str) {
    let refuse = from_fn(async |request, _| {
        request.context().set_reply_metadata("retry-in", "5");
        assert!(request.metadata().is_empty(), "it was asked to panic");
        Err(SystemError::new("not now").into())
    });
    let rig = Rig::with(url, Limits::default(), |journal| journal.server().layer(refuse)).await;
    let lab = rig.client().await;
    for (call, text) in [
        (lab.work(1, 0), "not now"),
        (lab.work(1, 0).metadata("panic", ""), "internal server error"),
    ] {
        let (result, metadata) = call.with_reply_metadata().await;
        assert_eq!(
            (failure(result).remote_text(), metadata.get_str("retry-in")),
            (Some(text), Some("5"))
        );
    }
}
