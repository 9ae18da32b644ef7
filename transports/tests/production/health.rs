//! What a server's health handle shows to clients and probes.

use avro_ipc::{Channel, Limits, Request};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::sync::mpsc::unbounded_channel;

use crate::harness::pipes::Piped;
use crate::harness::{every, settle, simulate};
use crate::support::lab::LabClient;

/// A client, and what each of its replies says of the server.
fn watched(channel: Channel) -> (LabClient, impl FnMut() -> bool) {
    let (seen, mut words) = unbounded_channel();
    let watch = avro_ipc::layer::from_fn(move |request: Request, next| {
        let seen = seen.clone();
        async move { next.run(request).await.inspect(|it| seen.send(it.is_server_ready()).unwrap()) }
    });
    (LabClient::new(channel.layer(watch)), move || words.try_recv().unwrap())
}

#[test]
fn pings_and_replies_say_whether_the_server_is_ready_and_calls_still_run() {
    simulate(every, async |url| {
        let server = Piped::start(url, Limits::default());
        let (lab, mut last_word) = watched(server.channel(Limits::default()).await);
        for is_ready in [false, true, false] {
            server.health.set_ready(is_ready);
            let fresh = server.channel(Limits::default()).await;
            assert_eq!(fresh.is_server_ready().await.unwrap(), is_ready);
            let (result, metadata) = lab.echo("hello").with_reply_metadata().await;
            assert_eq!(
                (result.unwrap(), metadata.len(), last_word()),
                ("hello".into(), 0, is_ready)
            );
            lab.echo("crash").await.unwrap_err();
            assert_eq!(last_word(), is_ready);
        }
        lab.note(1, 0).await.unwrap();
        lab.close().await.unwrap();
        assert_eq!(server.journal.finished(), [1]);
    });
}

async fn get(stream: &mut DuplexStream, method: &str) -> (String, String) {
    let request = format!("{method} /healthz HTTP/1.1\r\nhost: here\r\n\r\n");
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut response = [0; 1024];
    let size = stream.read(&mut response).await.unwrap();
    let (head, body) = str::from_utf8(&response[..size]).unwrap().split_once("\r\n\r\n").unwrap();
    (head[9..12].to_owned(), body.to_owned())
}

#[test]
fn a_get_tells_ready_from_not_ready_from_draining() {
    simulate(
        |url| url.starts_with("http:"),
        async |url| {
            let mut server = Piped::start(url, Limits::default());
            let (mut probe, health) = (server.network.open_directly(), server.health.clone());
            assert_eq!(get(&mut probe, "GET").await, ("200".into(), "ready\n".into()));
            assert_eq!(get(&mut probe, "HEAD").await, ("200".into(), String::new()));
            health.set_ready(false);
            assert_eq!(get(&mut probe, "GET").await, ("503".into(), "not ready\n".into()));
            assert_eq!(get(&mut probe, "PUT").await.0, "405");
            let (stopped, seen) = tokio::join!(server.stop(), async {
                settle().await;
                health.set_ready(true);
                get(&mut probe, "GET").await
            });
            stopped.unwrap();
            assert_eq!(seen, ("503".into(), "draining\n".into()));
        },
    );
}
