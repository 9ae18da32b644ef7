//! Layers, which work alike on clients and servers.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use avro_ipc::layer::{FromFn, from_fn};
use avro_ipc::{Channel, ErrorKind, Limits, Outcome, SystemError};
use futures_util::future::join_all;
use tower::ServiceBuilder;

use crate::support::lab::{Journal, LabClient};
use crate::support::rig::Rig;
use crate::support::{assert_mentions, eventually, failure};

type Seen = Arc<Mutex<Vec<(&'static str, String, Option<String>, usize, Outcome, usize)>>>;

fn recorder(side: &'static str, seen: &Seen) -> FromFn {
    let seen = seen.clone();
    from_fn(move |mut request, next| {
        let seen = seen.clone();
        async move {
            let (name, size) = (request.message().name().to_owned(), request.size());
            let via = request.metadata().get_str("via").map(str::to_owned);
            request.metadata_mut().insert("via", side);
            let reply = next.run(request).await?;
            seen.lock().unwrap().push((side, name, via, size, reply.outcome(), reply.size()));
            Ok(reply)
        }
    })
}

crate::on_every_transport!(layers_see_name_metadata_outcome_and_sizes_on_both_sides);

async fn layers_see_name_metadata_outcome_and_sizes_on_both_sides(url: &str) {
    let seen = Seen::default();
    let rig = Rig::with(url, Limits::default(), |journal| {
        journal.server().layer(recorder("server", &seen))
    })
    .await;
    let channel = rig.connector().connect(&rig.url).await.unwrap();
    let lab =
        LabClient::new(channel.layer(recorder("inner", &seen)).layer(recorder("outer", &seen)));
    for (text, outcome, size) in [
        ("hi", Outcome::Success, 3),
        ("refuse", Outcome::DeclaredError, 2),
        ("crash", Outcome::SystemError, 23),
    ] {
        let _ = lab.echo(text).await;
        let row = |side, via: Option<&str>| {
            (side, "echo".to_owned(), via.map(str::to_owned), text.len() + 1, outcome, size)
        };
        let expected =
            [row("server", Some("inner")), row("inner", Some("outer")), row("outer", None)];
        assert_eq!(std::mem::take(&mut *seen.lock().unwrap()), expected);
    }
}

#[tokio::test]
async fn a_server_layer_sends_only_the_text_that_it_chose() {
    let guard = from_fn(async |request, _| match request.metadata().get("kind") {
        Some(b"chosen") => Err(SystemError::new("go away").into()),
        Some(_) => Err(avro_ipc::Error::new(ErrorKind::Other, "a private matter")),
        None => panic!("a private matter"),
    });
    let lab = LabClient::new(Channel::in_memory(Journal::default().server().layer(guard)));
    assert_eq!(
        failure(lab.echo("").metadata("kind", "chosen").await).remote_text(),
        Some("go away")
    );
    for private in [lab.echo("").metadata("kind", "private"), lab.echo("")] {
        assert_eq!(failure(private.await).remote_text(), Some("internal server error"));
    }
}

#[tokio::test]
async fn stock_tower_layers_fit() {
    let journal = Journal::default();
    let limited = ServiceBuilder::new().load_shed().concurrency_limit(2);
    let channel = Channel::in_memory(journal.server().layer(limited));
    let lab = LabClient::new(channel.clone());
    let running = [1, 2].map(|id| tokio::spawn(lab.linger(id)));
    eventually(|| journal.started().len() == 2).await;
    assert_eq!(failure(lab.work(3, 0).await).kind(), ErrorKind::Remote);
    running.iter().for_each(tokio::task::JoinHandle::abort);
    eventually(|| journal.finished().len() == 2).await;

    let paced = ServiceBuilder::new()
        .timeout(Duration::from_millis(500))
        .buffer(8)
        .rate_limit(2, Duration::from_secs(3600));
    let lab = LabClient::new(channel.layer(paced));
    let [first, second, third] =
        join_all([4, 5, 6].map(|id| lab.work(id, 0))).await.try_into().unwrap();
    assert_eq!((first.unwrap(), second.unwrap()), (4, 5));
    assert!(failure(third).cause().unwrap().is::<tower::timeout::error::Elapsed>());
    // The call's own deadline holds even while a layer keeps it waiting.
    assert_eq!(
        failure(lab.work(7, 0).timeout(Duration::from_millis(1)).await).kind(),
        ErrorKind::Timeout
    );
}

#[test]
fn an_error_shows_control_characters_escaped() {
    let error = avro_ipc::Error::new(ErrorKind::Other, "a\nERROR forged\u{1b}[0m\u{9b}");
    assert_mentions(&format!("{error} {error:?}"), &[r"a\nERROR forged\u{1b}[0m\u{9b}"]);
}
