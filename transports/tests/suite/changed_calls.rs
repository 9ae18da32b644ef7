//! Layers that change calls, across protocol versions, limits and odd values.

use crate::direct::Own;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::support::lab::{Journal, LabClient};
use crate::support::rig::{HTTP, NETTY, Rig};
use avro_ipc::codec::Encoder;
use avro_ipc::dynamic::{DynamicClient, DynamicServer, HandlerError, Invocation, Value};
use avro_ipc::layer::from_fn;
use avro_ipc::proto::client::Remote;
use avro_ipc::schema::Protocol;
use avro_ipc::{CallError, Channel, Limits, Request, Responder, SystemError};
use tokio::time::Instant;
use tower::service_fn;

fn protocol(types: &str, messages: &str) -> Protocol {
    Protocol::parse(&format!(r#"{{"protocol":"P","types":[{types}],"messages":{{{messages}}}}}"#))
        .unwrap()
}

fn with_x(ty: &str) -> Protocol {
    protocol(
        "",
        &format!(
            r#""m":{{"request":[{{"name":"id","type":"long"}},{{"name":"x","type":{ty}}}],"response":"null"}}"#
        ),
    )
}

fn versions() -> [Protocol; 2] {
    [
        protocol(
            r#"{"type":"record","name":"R","fields":[{"name":"a","type":"long"}]},
               {"type":"error","name":"E","fields":[{"name":"c","type":"int"}]}"#,
            r#""m":{"request":[{"name":"id","type":"long"},{"name":"x","type":"R"}],"response":"R","errors":["E"]}"#,
        ),
        protocol(
            r#"{"type":"record","name":"R","fields":[{"name":"b","type":"string","default":"d"},{"name":"a","type":"long"}]},
               {"type":"error","name":"F","fields":[]},
               {"type":"error","name":"E","fields":[{"name":"w","type":"string","default":"w"},{"name":"c","type":"int"}]}"#,
            r#""z":{"request":[],"response":"null"},
               "m":{"request":[{"name":"n","type":"int","default":3},{"name":"x","type":"R"},{"name":"id","type":"long"}],"response":"R","errors":["F","E"]}"#,
        ),
    ]
}

#[tokio::test]
async fn layers_on_three_hops_of_any_version() {
    let layer = from_fn(async |mut request, next| {
        for _ in 0..2 {
            let id: i64 = request.parameter("id").await?;
            request.set_parameter("id", &(id * 2)).await?;
        }
        let copy = request.clone();
        next.run(request.clone()).await?;
        let mut reply = next.run(request).await?;
        match reply.response() {
            Ok(mut value) => {
                let a = value["a"].as_i64().unwrap();
                *value.get_mut("a").unwrap() = (a + 1).into();
                reply.set_response(&value)?;
                assert_eq!(reply.response().unwrap(), value);
                Ok(reply)
            }
            Err(CallError::Declared(error)) => copy.raise(&error.into()),
            Err(_) => Ok(reply),
        }
    });
    let all = versions();
    for n in 0..8 {
        let [client, gateway, back] = [0, 1, 2].map(|bit| all[n >> bit & 1].clone());
        let server =
            DynamicServer::new(back, async |call: Invocation| {
                match call.parameters()["id"].as_i64().unwrap() {
                    0 => Err(HandlerError::declared("E", Value::object([("c", 9.into())]))),
                    id => Ok(Value::object([(
                        "a",
                        (id + call.parameters()["x"]["a"].as_i64().unwrap()).into(),
                    )])),
                }
            });
        let gateway =
            Responder::from_service(gateway, Channel::in_memory(server.layer(layer.clone())));
        let channel = Channel::in_memory(gateway.layer(layer.clone())).layer(layer.clone());
        let client = DynamicClient::new(client, channel);
        let call = |id: i64| {
            client.call(
                "m",
                &Value::object([("id", id.into()), ("x", Value::object([("a", 1000.into())]))]),
            )
        };
        assert_eq!(call(1).await.unwrap()["a"].as_i64(), Some(1067), "{n}");
        let Err(CallError::Declared(error)) = call(0).await else { panic!("{n}") };
        assert_eq!(Value::from(error)["c"].as_i64(), Some(9));
    }
}

#[tokio::test]
async fn a_gateway_keeps_its_reply_metadata_when_it_changes_the_response() {
    let mut seen = Vec::new();
    for change in [false, true] {
        let layer = from_fn(move |request, next| async move {
            request.context().set_reply_metadata("via", "gateway");
            let mut reply = next.run(request).await?;
            if change {
                reply.set_response(&"changed".into())?;
            }
            Ok(reply)
        });
        let back = Channel::in_memory(Journal::default().server());
        let gateway = Responder::from_service(LabClient::protocol(), back).layer(layer);
        let lab = LabClient::new(Channel::in_memory(gateway));
        let (result, metadata) = lab.echo("a").with_reply_metadata().await;
        result.unwrap();
        seen.push(metadata.get("via").is_some());
    }
    assert_eq!(seen, [true, true]);
}

#[tokio::test]
async fn reply_metadata_set_after_the_handler_is_sent() {
    let layer = from_fn(async |request, next| {
        let copy = request.clone();
        let reply = next.run(request).await?;
        copy.context().set_reply_metadata("late", "yes");
        Ok(reply)
    });
    let lab = LabClient::new(Channel::in_memory(Journal::default().server().layer(layer)));
    assert!(lab.echo("a").with_reply_metadata().await.1.get("late").is_some());
}

#[tokio::test]
async fn one_ways_through_layers() {
    let layer = from_fn(async |mut request, next| {
        match request.parameter::<i64>("id").await? {
            0 => return request.respond_typed(&()),
            1 => return request.fail(SystemError::new("no")),
            _ => request.set_parameter("id", &70_i64).await?,
        }
        let mut reply = next.run(request).await?;
        assert_eq!(reply.response().unwrap(), Value::Null);
        reply.set_response(&1.into()).unwrap_err();
        reply.set_response(&Value::Null)?;
        Ok(reply)
    });
    for url in [NETTY, HTTP] {
        let rig = Rig::start(url).await;
        let lab =
            LabClient::new(rig.connector().connect(&rig.url).await.unwrap().layer(layer.clone()));
        lab.note(0, 0).await.unwrap();
        lab.note(1, 0).await.unwrap_err();
        lab.note(2, 0).await.unwrap();
        lab.close().await.unwrap();
        assert_eq!(rig.journal.started(), [70]);
    }
}

#[tokio::test]
async fn a_one_way_that_a_servers_layer_fails_is_reported_by_close() {
    let mut reported = Vec::new();
    for by_fail in [false, true] {
        let layer = from_fn(move |request, next| async move {
            match request.message().is_one_way() {
                false => next.run(request).await,
                true if by_fail => request.fail(SystemError::new("not allowed")),
                true => Err(SystemError::new("not allowed").into()),
            }
        });
        let rig = Rig::with(NETTY, Limits::default(), |it| it.server().layer(layer)).await;
        let lab = rig.client().await;
        lab.echo("a").await.unwrap();
        let sent = lab.note(1, 0).await;
        reported.push(sent.is_err() | lab.close().await.is_err());
    }
    assert_eq!(reported, [true, true], "[return Err, request.fail]");
}

async fn reads_under_a_budget(reads: usize) -> Result<(), String> {
    let protocol = with_x(r#"{"type":"array","items":"long"}"#);
    let layer = from_fn(move |mut request, next| async move {
        for _ in 0..reads {
            request.parameter::<i64>("id").await?;
        }
        next.run(request).await
    });
    let server = DynamicServer::new(protocol.clone(), async |_| Ok(Value::Null)).layer(layer);
    let limits = Limits { max_memory: 32 << 20, ..Limits::default() };
    let channel = Channel::new(Own::serving(server, limits, true), Limits::default());
    let x = Value::Array(vec![Value::Long(1 << 40); 200_000]);
    let (client, began) = (DynamicClient::new(protocol, channel), Instant::now());
    let result = client.call("m", &Value::object([("id", 1.into()), ("x", x)])).await;
    match (result, began.elapsed()) {
        (Ok(_), Duration::ZERO) => Ok(()),
        (result, waited) => Err(format!("{reads} reads: {result:?} after {waited:?}")),
    }
}

#[tokio::test(start_paused = true)]
async fn reading_a_small_parameter_again_takes_no_more_memory() {
    let mut faults = Vec::new();
    for reads in [0, 1, 2, 3, 4, 6] {
        faults.extend(reads_under_a_budget(reads).await.err());
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[tokio::test]
async fn typed_forms_keep_to_the_configured_limits() {
    let protocol = with_x(r#"{"type":"array","items":"null"}"#);
    let layer = from_fn(async |mut request, next| {
        request.parameters().await.expect("as a Value");
        let typed = request.parameter::<Vec<()>>("x").await;
        typed.map_err(|error| SystemError::new(error.to_string()))?;
        next.run(request).await
    });
    let server = DynamicServer::new(protocol.clone(), async |_| Ok(Value::Null)).layer(layer);
    let limits = Limits { max_empty_items: 1_000_000, ..Limits::default() };
    let client =
        DynamicClient::new(protocol, Channel::new(Own::serving(server, limits, true), limits));
    let x = Value::Array(vec![Value::Null; 100_500]);
    client.call("m", &Value::object([("id", 1.into()), ("x", x)])).await.unwrap();
}

#[tokio::test]
async fn changing_one_parameter_keeps_the_bytes_of_the_others() {
    let cases: [(&str, &[u8]); 11] = [
        (r#"["int","long"]"#, &[2, 2]),
        (r#"["double","float"]"#, &[2, 1, 0, 0xc0, 0x7f]),
        (r#"["string","bytes"]"#, &[2, 2, b'a']),
        (r#"{"type":"string","logicalType":"uuid"}"#, &[2, b'a']),
        (r#"{"type":"string","logicalType":"uuid"}"#, &[0]),
        (r#"{"type":"bytes","logicalType":"decimal","precision":2,"scale":0}"#, &[4, 0x7f, 0]),
        (r#"{"type":"bytes","logicalType":"decimal","precision":2,"scale":0}"#, &[0]),
        (r#"{"type":"int","logicalType":"time-millis"}"#, &[1]),
        (r#"["long",{"type":"int","logicalType":"date"}]"#, &[2, 2]),
        (
            r#"[{"type":"record","name":"A","fields":[{"name":"k","type":"int"}]},{"type":"map","values":"int"}]"#,
            &[2, 2, 2, b'k', 2, 0],
        ),
        (r#"["int",{"type":"map","values":"int"}]"#, &[2, 2, 6, b'i', b'n', b't', 2, 0]),
    ];
    let mut faults = Vec::new();
    for (ty, bytes) in cases {
        let got = Arc::new(Mutex::new(Vec::new()));
        let seen = got.clone();
        let service = service_fn(move |mut request: Request| {
            let seen = seen.clone();
            async move {
                request.set_parameter("id", &2_i64).await?;
                let (limits, mut out) = (Limits::default(), Encoder::new());
                let remote = Remote::without_handshake(request.protocol(), &limits);
                remote.write_call(&request, Instant::now(), &mut out, &limits)?;
                let all = out.into_bytes();
                *seen.lock().unwrap() = all[all.len() - request.size() + 1..].to_vec();
                request.respond(&Value::Null)
            }
        });
        let requestor = avro_ipc::Requestor::new(with_x(ty), Channel::from_service(service));
        let write = |out: &mut Encoder| {
            out.long(1);
            out.raw(bytes);
            Ok(())
        };
        let result = requestor.call(0, write, avro_ipc::Reply::response).await;
        let got = got.lock().unwrap().clone();
        if got != bytes {
            faults.push(format!("{ty} {bytes:?}: {got:?} {result:?}"));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[tokio::test]
async fn a_failed_set_parameter_names_its_mistake() {
    let layer = from_fn(async |mut request, next| {
        request.set_parameter("millis", &(1_i64 << 40)).await.unwrap_err();
        request.set_parameter("id", &1.5_f64).await.unwrap_err();
        request.set_parameter("id", &None::<i64>).await.unwrap_err();
        request.set_parameters(&Value::Null).unwrap_err();
        let extra = Value::object([("id", 1.into()), ("millis", 0.into()), ("idd", 1.into())]);
        request.set_parameters(&extra).unwrap_err();
        request.clone().raise(&"text".into()).unwrap_err();
        request.set_parameter("id", &Some(9_i32)).await?;
        next.run(request).await
    });
    let lab = LabClient::new(Channel::in_memory(Journal::default().server().layer(layer)));
    assert_eq!(lab.work(1, 0).await.unwrap(), 9);
}

#[tokio::test]
async fn a_reply_to_another_message_is_not_passed_off_as_this_ones() {
    let cached = Arc::new(Mutex::new(None::<avro_ipc::Reply>));
    let layer = from_fn(move |request, next| {
        let cached = cached.clone();
        async move {
            let hit = cached.lock().unwrap().clone();
            let reply = match hit {
                Some(reply) => reply,
                None => next.run(request).await?,
            };
            *cached.lock().unwrap() = Some(reply.clone());
            Ok(reply)
        }
    });
    let lab = LabClient::new(Channel::in_memory(Journal::default().server().layer(layer)));
    lab.echo("hello").await.unwrap();
    let result = lab.work(1, 0).await;
    assert!(result.is_err(), "{result:?}");
}

#[tokio::test]
async fn a_server_layer_changes_a_call_that_has_an_empty_uuid() {
    let protocol = with_x(r#"{"type":"string","logicalType":"uuid"}"#);
    let mut results = Vec::new();
    for change in [false, true] {
        let layer = from_fn(move |mut request, next| async move {
            if change {
                request.set_parameter("id", &2_i64).await?;
            }
            next.run(request).await
        });
        let server = DynamicServer::new(protocol.clone(), async |_| Ok(Value::Null)).layer(layer);
        let client = DynamicClient::new(with_x(r#""string""#), Channel::in_memory(server));
        results.push(client.call("m", &Value::object([("id", 1.into()), ("x", "".into())])).await);
    }
    assert!(results.iter().all(Result::is_ok), "{results:?}");
}
