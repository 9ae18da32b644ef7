//! The status of each kind of failure, as a client sees it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use avro_ipc::dynamic::{DynamicClient, Value};
use avro_ipc::layer::from_fn;
use avro_ipc::schema::Protocol;
use avro_ipc::{Channel, Error, ErrorKind, Limits, Status, SystemError};
use tower::ServiceBuilder;

use crate::harness::pipes::Piped;
use crate::harness::{SECOND, every, settle, simulate};
use crate::support::failure;
use crate::support::lab::{Journal, LabClient, SECRET};

/// The status, and whether the call is known not to have run.
fn verdict(error: &Error) -> (Status, bool) {
    assert_eq!(
        error.is_refusal(),
        error.kind() == ErrorKind::Remote && !error.may_have_been_sent()
    );
    (error.status(), !error.may_have_been_sent())
}

#[test]
fn bugs_deadlines_and_unknown_messages_are_told_apart() {
    simulate(every, async |url| {
        let server = Piped::start(url, Limits::default());
        let lab = server.client(Limits::default()).await;
        for (text, status) in
            [("crash", Status::Internal), ("panic", Status::Internal), ("deny", Status::Unknown)]
        {
            let (result, metadata) = lab.echo(text).with_reply_metadata().await;
            assert_eq!(verdict(&failure(result)), (status, false), "{text}");
            assert!(metadata.is_empty(), "{metadata:?}");
        }
        let late = failure(lab.work(1, 2000).timeout(SECOND).await);
        assert_eq!(verdict(&late), (Status::DeadlineExceeded, false));

        let newer = r#"{"protocol":"Lab","namespace":"test","messages":{
            "new":{"request":[],"response":"null"},
            "echo":{"request":[{"name":"text","type":"int"}],"response":"string"}}}"#;
        let channel = server.channel(Limits::default()).await;
        let newer = DynamicClient::new(Protocol::parse(newer).unwrap(), channel);
        let unknown = failure(newer.call("new", &Value::object([("", Value::Null); 0])).await);
        assert_eq!(verdict(&unknown), (Status::Unimplemented, true));
        let misfit = failure(newer.call("echo", &Value::object([("text", Value::Int(1))])).await);
        assert_eq!(verdict(&misfit), (Status::FailedPrecondition, true));
    });
}

#[test]
fn a_layer_sets_a_status_and_a_pause_and_keeps_private_text_to_itself() {
    let guard = || {
        from_fn(|request, _| async move {
            let error = match request.metadata().get_str("case") {
                Some("stranger") => SystemError::new("who?").with_status(Status::Unauthenticated),
                Some("busy") => SystemError::refusal(Status::ResourceExhausted, "later")
                    .with_retry_after(SECOND * 3 / 2),
                _ => SystemError::from(std::io::Error::other(SECRET)).with_status(Status::Aborted),
            };
            if request.metadata().get("as-reply").is_some() {
                return request.fail(error);
            }
            Err(error.into())
        })
    };
    simulate(every, async |url| {
        let server = Piped::with(url, Limits::default(), |lab| lab.server().layer(guard()));
        let lab = server.client(Limits::default()).await;
        for way in ["as-reply", "as-error"] {
            let call =
                async |case| failure(lab.echo("").metadata("case", case).metadata(way, "").await);
            let stranger = call("stranger").await;
            assert_eq!(verdict(&stranger), (Status::Unauthenticated, false));
            assert_eq!((stranger.remote_text(), stranger.retry_after()), (Some("who?"), None));
            let busy = call("busy").await;
            assert_eq!(verdict(&busy), (Status::ResourceExhausted, true));
            assert_eq!(busy.retry_after(), Some(SECOND * 3 / 2));
            let private = call("other").await;
            assert_eq!(verdict(&private), (Status::Aborted, false));
            assert_eq!(private.remote_text(), Some("internal server error"));
        }
    });
}

#[test]
fn towers_load_shed_and_timeout_have_statuses_on_both_sides() {
    let layers = || ServiceBuilder::new().load_shed().concurrency_limit(1).timeout(SECOND);
    simulate(every, async |url| {
        let guarded = Piped::with(url, Limits::default(), |lab| lab.server().layer(layers()));
        let open = Piped::start(url, Limits::default());
        let channels = [
            guarded.channel(Limits::default()).await,
            open.channel(Limits::default()).await.layer(layers()),
        ];
        for lab in channels.map(LabClient::new) {
            let slow = tokio::spawn(lab.work(1, 5000));
            settle().await;
            assert_eq!(verdict(&failure(lab.work(2, 0).await)), (Status::ResourceExhausted, true));
            assert_eq!(verdict(&failure(slow.await.unwrap())), (Status::DeadlineExceeded, false));
        }
        assert_eq!([guarded.journal.started(), open.journal.started()], [[1], [1]]);
    });
}

#[tokio::test]
async fn a_refusal_is_not_claimed_for_a_call_that_has_run() {
    let refusal = || SystemError::refusal(Status::Unavailable, "not now");
    let after_the_handler = from_fn(move |request, next| async move {
        next.run(request).await?;
        Err(refusal().into())
    });
    let journal = Journal::default();
    let lab = LabClient::new(Channel::in_memory(journal.server().layer(after_the_handler)));
    assert_eq!(verdict(&failure(lab.work(1, 0).await)), (Status::Unavailable, false));

    // The same holds if it is the handler that refuses a layer's second try.
    let (tries, protocol) = (Arc::new(AtomicUsize::new(0)), lab.as_ref().protocol().clone());
    let handler = avro_ipc::Responder::new(protocol, move |request| {
        let is_first = tries.fetch_add(1, SeqCst) == 0;
        Box::pin(async move {
            request.fail(if is_first { SystemError::new("half done") } else { refusal() })
        })
    });
    let twice = from_fn(|request, next| async move {
        next.run(request.clone()).await?;
        next.run(request).await
    });
    let lab = LabClient::new(Channel::in_memory(handler.layer(twice)));
    assert_eq!(verdict(&failure(lab.work(1, 0).await)), (Status::Unavailable, false));
}

#[tokio::test]
async fn a_status_from_further_down_is_not_passed_on_by_accident() {
    let refusing =
        from_fn(|_, _| async { Err(SystemError::refusal(Status::Unauthenticated, "who?").into()) });
    let inner = LabClient::new(Channel::in_memory(Journal::default().server().layer(refusing)));
    let calling = from_fn(move |request, next| {
        let inner = inner.clone();
        async move {
            inner.work(1, 0).await?;
            next.run(request).await
        }
    });
    let lab = LabClient::new(Channel::in_memory(Journal::default().server().layer(calling)));
    assert_eq!(verdict(&failure(lab.work(1, 0).await)), (Status::Internal, false));
}

#[test]
fn codes_and_http_statuses_map_as_in_grpc() {
    assert!((1..=16).all(|code| Status::from_code(code).unwrap().code() == code));
    assert_eq!([0, 17].map(Status::from_code), [None, None]);
    assert_eq!((Status::Unauthenticated.code(), Status::Unavailable.code()), (16, 14));
    let of = |status| Error::from_http_status(status, String::new()).status().name();
    assert_eq!(
        [401, 404, 503, 418].map(of),
        ["UNAUTHENTICATED", "UNIMPLEMENTED", "UNAVAILABLE", "UNKNOWN"]
    );
}

#[test]
fn a_one_way_caller_learns_the_status_of_a_failure() {
    simulate(every, async |url| {
        let crash = from_fn(|_, _| async { Err(SystemError::from(SECRET).into()) });
        let server = Piped::with(url, Limits::default(), |lab| lab.server().layer(crash));
        let lab = server.client(Limits::default()).await;
        let error = lab.note(1, 0).await.err().map(Error::from).or(lab.close().await.err());
        assert_eq!(error.unwrap().status(), Status::Internal);
    });
}
