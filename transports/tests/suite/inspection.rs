//! Layers that read and change parameters and replies, or answer by themselves.

use avro_ipc::dynamic::Value;
use avro_ipc::layer::{FromFn, from_fn};
use avro_ipc::{CallError, Channel, ErrorKind, Limits, Request, Responder, SystemError};
use tower::service_fn;

use crate::support::lab::{EchoError, Journal, LabClient, Refused};
use crate::support::rig::{NETTY, Rig};
use crate::support::{assert_mentions, failure};

/// A client with `layer` on the client's side, and one with it on the server's.
async fn on_each_side(layer: FromFn) -> [(Rig, LabClient); 2] {
    let (plain, layered) = (
        Rig::start(NETTY).await,
        Rig::with(NETTY, Limits::default(), |journal| journal.server().layer(layer.clone())).await,
    );
    let channel = plain.connector().connect(&plain.url).await.unwrap().layer(layer);
    let behind = layered.client().await;
    [(plain, LabClient::new(channel)), (layered, behind)]
}

#[tokio::test]
async fn a_layer_reads_and_changes_parameters_and_replies() {
    let double = from_fn(async |mut request, next| {
        let id: i64 = request.parameter("id").await?;
        assert_eq!(request.parameters().await?.to_string(), format!(r#"{{"id":{id},"millis":1}}"#));
        request.set_parameter("id", &(2 * id)).await?;
        assert_eq!(request.parameter::<i32>("millis").await?, 1);
        let mut reply = next.run(request).await?;
        assert_eq!(reply.response().unwrap(), Value::Long(2 * id));
        reply.set_response_typed(&(reply.response_typed::<i64>().unwrap() + 1))?;
        Ok(reply)
    });
    for (rig, lab) in on_each_side(double).await {
        assert_eq!((lab.work(20, 1).await.unwrap(), rig.journal.started()), (41, vec![40]));
    }
}

#[tokio::test]
async fn a_layer_answers_with_a_response_a_declared_error_or_a_system_error() {
    let answer =
        from_fn(async |mut request, next| match &*request.parameter::<String>("text").await? {
            "typed" => request.respond_typed(&"cached".to_owned()),
            "value" => request.respond(&"cached".into()),
            "raise typed" => request.raise_typed(&Refused { code: 1 }),
            "raise value" => {
                request.raise(&Value::object([("Refused", Value::object([("code", 1.into())]))]))
            }
            "fail" => request.fail(SystemError::new("closed today")),
            _ => {
                let mut reply = next.run(request).await?;
                let Err(CallError::Declared(error)) = reply.response() else { panic!("{reply:?}") };
                let refused: Refused = Value::from(error).to_typed()?;
                reply.set_response(&format!("recovered from {}", refused.code).into())?;
                Ok(reply)
            }
        });
    for (_rig, lab) in on_each_side(answer).await {
        for text in ["typed", "value"] {
            assert_eq!(lab.echo(text).await.unwrap(), "cached");
        }
        for text in ["raise typed", "raise value"] {
            let error = lab.echo(text).await.unwrap_err();
            assert!(matches!(error, CallError::Declared(EchoError::Refused(Refused { code: 1 }))));
        }
        assert_eq!(failure(lab.echo("fail").await).remote_text(), Some("closed today"));
        assert_eq!(lab.echo("refuse").await.unwrap(), "recovered from 7");
    }
}

#[tokio::test]
async fn what_does_not_fit_is_an_error_and_changes_nothing() {
    let misuse = from_fn(async |mut request, next| {
        assert_mentions(
            &request.parameter::<i64>("idd").await.unwrap_err(),
            &["no parameter \"idd\""],
        );
        assert_mentions(&request.parameter::<String>("id").await.unwrap_err(), &["id", "string"]);
        request.set_parameter("id", &true).await.unwrap_err();
        request.set_parameters(&Value::object([("id", 1.into())])).unwrap_err();
        request.clone().raise_typed(&Refused { code: 1 }).unwrap_err();
        let mut reply = next.run(request).await?;
        reply.set_response(&"text".into()).unwrap_err();
        Ok(reply)
    });
    for (_rig, lab) in on_each_side(misuse).await {
        assert_eq!(lab.work(5, 0).await.unwrap(), 5);
    }
}

#[tokio::test(start_paused = true)]
async fn any_tower_service_is_a_channel_or_a_responder() {
    let service = service_fn(async |mut request: Request| {
        let id: i64 = request.parameter("id").await?;
        tokio::time::sleep(std::time::Duration::from_secs(id as u64)).await;
        request.respond_typed(&-id)
    });
    let responder = Responder::from_service(LabClient::protocol(), service);
    for channel in [Channel::from_service(service), Channel::in_memory(responder)] {
        let lab = LabClient::new(channel);
        lab.as_ref().ping().await.unwrap();
        assert_eq!(lab.work(29, 0).await.unwrap(), -29);
        assert_eq!(failure(lab.work(31, 0).await).kind(), ErrorKind::Timeout);
    }
    let direct =
        LabClient::new(Channel::from_service(Responder::from(Journal::default().server())));
    assert_eq!(direct.echo("direct").await.unwrap(), "direct");
}

#[tokio::test]
async fn extensions_take_any_value_and_those_of_an_http_request() {
    struct NotClone(u8);
    let mut http = ::http::Extensions::new();
    http.insert(7_u16);
    let mut extensions = avro_ipc::Extensions::from(http);
    extensions.insert(NotClone(1));
    let copy = extensions.clone();
    assert_eq!((copy.get::<NotClone>().unwrap().0, copy.get::<u16>()), (1, Some(&7)));
}
