//! What a call inherits from the handler that makes it.

use std::time::Duration;

use avro_ipc::layer::from_fn;
use avro_ipc::{Channel, Context, Limits, Peer, Status};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::harness::pipes::Piped;
use crate::harness::{SECOND, every, settle, simulate, stateful};
use crate::support::failure;
use crate::support::lab::{Journal, Lab, LabClient};

fn lab(journal: &Journal, timeout: Duration) -> LabClient {
    LabClient::new(Channel::in_memory(journal.server()).timeout(timeout))
}

#[tokio::test(start_paused = true)]
async fn a_handlers_deadline_shortens_a_call_and_never_lengthens_it() {
    let lab = lab(&Journal::default(), 5 * SECOND);
    for (inherited, own, expected) in
        [(2, None, 2), (60, None, 5), (60, Some(9), 9), (7, Some(9), 7)]
    {
        let call = lab.whoami().within(&Context::new().with_timeout(inherited * SECOND));
        let call = own.into_iter().fold(call, |call, own| call.timeout(own * SECOND));
        assert_eq!(call.await.unwrap().remaining_millis, Some(expected * 1000));
    }
    assert_eq!(lab.whoami().within(&Context::new()).await.unwrap().remaining_millis, Some(5000));
    let late = failure(lab.whoami().within(&Context::new().with_deadline(Instant::now())).await);
    assert_eq!((late.status(), late.may_have_been_sent()), (Status::DeadlineExceeded, false));
}

#[tokio::test]
async fn the_trace_is_passed_on_and_no_other_metadata() {
    let cx = Context::new().with_metadata("traceparent", "t").with_metadata("token", "secret");
    let seen = lab(&Journal::default(), SECOND).whoami().within(&cx).await.unwrap().metadata;
    assert_eq!(seen.iter().map(|(key, _)| &**key).collect::<Vec<_>>(), ["traceparent"]);
}

#[tokio::test(start_paused = true)]
async fn a_built_context_has_a_peer_a_cancellation_and_reply_metadata() {
    let (token, journal) = (CancellationToken::new(), Journal::default());
    let peer = Peer::new("10.0.0.7:4000".parse().ok(), Vec::new());
    let cx = Context::new().with_cancellation(token.clone()).with_peer(peer).with_timeout(SECOND);
    let caller = journal.whoami(&cx.clone()).await.unwrap();
    assert_eq!(
        (caller.address.unwrap(), caller.remaining_millis),
        ("10.0.0.7:4000".into(), Some(1000))
    );
    assert_eq!(cx.reply_metadata().get_str("seen"), Some("yes"));

    let lab = lab(&journal, 5 * SECOND);
    let call = tokio::spawn(lab.linger(1).within(&cx));
    settle().await;
    token.cancel();
    let error = failure(call.await.unwrap());
    assert_eq!((error.status(), error.may_have_been_sent()), (Status::Cancelled, true));
    assert!(!failure(lab.work(2, 0).within(&cx).await).may_have_been_sent());
    settle().await;
    assert_eq!(journal.finished(), [1]);
}

#[test]
fn a_client_that_leaves_cancels_the_next_hop_unless_its_call_was_one_way() {
    simulate(every, async |url| {
        let backend = Journal::default();
        let next_hop = lab(&backend, 60 * SECOND);
        let relay = from_fn(move |request, next| {
            let (lab, cx) = (next_hop.clone(), request.context().clone());
            async move {
                if request.message().is_one_way() {
                    sleep(5 * SECOND).await;
                    lab.work(2, 1000).within(&cx).await?;
                } else {
                    lab.linger(1).within(&cx).await?;
                }
                next.run(request).await
            }
        });
        let front = Piped::with(url, Limits::default(), |lab| lab.server().layer(relay));
        let client = front.client(Limits::default()).await;
        tokio::time::timeout(SECOND, client.echo("")).await.unwrap_err();
        drop(client);
        sleep(5 * SECOND).await;
        assert_eq!(backend.finished(), [1]);
        if stateful(url) {
            front.client(Limits::default()).await.note(0, 0).await.unwrap();
            sleep(10 * SECOND).await;
            assert_eq!(backend.finished(), [1, 2]);
        }
    });
}

#[test]
fn work_that_a_handler_leaves_behind_outlives_its_client_and_its_deadline() {
    simulate(every, async |url| {
        let backend = Journal::default();
        let next_hop = lab(&backend, 60 * SECOND);
        let follow_up = from_fn(move |request, next| {
            let call = next_hop.work(1, 0).within(request.context());
            tokio::spawn(async move {
                sleep(10 * SECOND).await;
                call.await
            });
            next.run(request)
        });
        let front = Piped::with(url, Limits::default(), |lab| lab.server().layer(follow_up));
        front.client(Limits::default()).await.echo("").timeout(SECOND).await.unwrap();
        sleep(11 * SECOND).await;
        assert_eq!(backend.finished(), [1]);
    });
}
