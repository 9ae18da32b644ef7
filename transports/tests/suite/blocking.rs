//! Clients in a program that has no runtime of its own.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use avro_ipc::dynamic::{DynamicClient, Value};
use avro_ipc::{CallError, Channel, Context, ErrorKind, Wait};
use avro_ipc_transports::Connector;
use tokio::runtime::Runtime;
use tokio::task::{self, coop};

use crate::support::lab::{DynLab, EchoError, Journal, LabClient};
use crate::support::rig::{HTTP, HTTPS, NETTY, Rig, SASL, SOCKET, TLS};
use crate::support::{eventually, failure};

/// Runs `test` on this thread, outside the runtime of its server, on each kind of transport.
fn with_each_server(test: impl Fn(&Runtime, &mut Rig)) {
    let servers = Runtime::new().unwrap();
    for url in [NETTY, TLS, SASL, SOCKET, HTTP, HTTPS] {
        test(&servers, &mut servers.block_on(Rig::start(url)));
    }
}

fn channel(rig: &Rig) -> Channel {
    rig.connector().connect(&rig.url).wait().unwrap()
}

#[test]
fn a_call_gives_what_it_would_in_async_code() {
    with_each_server(|_, rig| {
        let lab = LabClient::new(channel(rig));
        assert_eq!(lab.echo("hello").wait().unwrap(), "hello");
        let refused = lab.echo("refuse").wait();
        assert!(matches!(refused, Err(CallError::Declared(EchoError::Refused(e))) if e.code == 7));
        assert_eq!(failure(lab.echo("crash").wait()).remote_text(), Some("internal server error"));

        let (caller, reply) = lab.whoami().metadata("user", "ada").with_reply_metadata().wait();
        assert_eq!(caller.unwrap().metadata["user"], "ada");
        assert_eq!(reply.get("seen").unwrap(), &b"yes"[..]);

        let slow = lab.linger(1).timeout(Duration::from_millis(20)).wait();
        assert_eq!(failure(slow).kind(), ErrorKind::Timeout);
    });
}

#[test]
fn dynamic_balanced_and_dyn_clients_can_wait_too() {
    with_each_server(|_, rig| {
        let dynamic = DynamicClient::discover(channel(rig)).wait().unwrap();
        let reply = dynamic.call("echo", &Value::object([("text", "a".into())])).wait();
        assert_eq!(reply.unwrap().as_str(), Some("a"));

        let balanced = LabClient::new(rig.connector().balance([&rig.url]).unwrap());
        let lab: Arc<dyn DynLab> = Arc::new(balanced);
        assert_eq!(lab.echo(&Context::new(), "b".into()).wait().unwrap(), "b");
    });
}

#[test]
fn threads_share_one_client() {
    with_each_server(|_, rig| {
        let lab = &LabClient::new(channel(rig));
        thread::scope(|scope| {
            for first in [0, 50, 100, 150] {
                scope.spawn(move || {
                    (first..first + 50)
                        .for_each(|id| assert_eq!(lab.work(id, 0).wait().unwrap(), id))
                });
            }
        });
        assert_eq!(rig.journal.finished().len(), 200);
    });
}

#[test]
fn one_way_calls_run_while_the_program_idles_and_after_it_drops_the_client() {
    with_each_server(|servers, rig| {
        let lab = LabClient::new(channel(rig));
        lab.note(0, 0).wait().unwrap();
        servers.block_on(eventually(|| rig.journal.finished() == [0]));
        (1..200).for_each(|id| lab.note(id, 0).wait().unwrap());
        drop(lab);
        servers.block_on(eventually(|| rig.journal.finished().len() == 200));
    });
}

#[test]
fn an_idle_client_lets_its_server_shut_down_in_order() {
    with_each_server(|servers, rig| {
        let lab = LabClient::new(channel(rig));
        lab.note(0, 0).wait().unwrap();
        servers.block_on(rig.stop()).unwrap();
        assert_eq!(rig.journal.finished(), [0]);
        assert!(!failure(lab.work(1, 0).wait()).may_have_been_sent());
    });
}

#[test]
fn close_confirms_the_one_way_calls_and_ends_the_channel() {
    with_each_server(|servers, rig| {
        let lab = LabClient::new(channel(rig));
        (0..200).for_each(|id| lab.note(id, 0).wait().unwrap());
        lab.close().wait().unwrap();
        servers.block_on(eventually(|| rig.journal.finished().len() == 200));
        assert_eq!(failure(lab.echo("late").wait()).kind(), ErrorKind::Connection);
    });
}

async fn is_refused_and_sends_nothing() {
    let journal = Journal::default();
    let lab = LabClient::new(Channel::in_memory(journal.server()));
    let error = failure(lab.work(1, 0).wait());
    assert_eq!((error.kind(), error.may_have_been_sent()), (ErrorKind::Invalid, false));
    assert!(error.to_string().contains("spawn_blocking"), "{error}");
    assert!(coop::has_budget_remaining());
    assert_eq!(Connector::new().connect(NETTY).wait().unwrap_err().to_string(), error.to_string());
    assert!(journal.started().is_empty());
}

#[tokio::test]
async fn waiting_on_a_runtimes_only_thread_is_an_error() {
    is_refused_and_sends_nothing().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn waiting_in_main_or_in_a_task_is_an_error() {
    is_refused_and_sends_nothing().await;
    tokio::spawn(is_refused_and_sends_nothing()).await.unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn waiting_works_wherever_tokio_allows_blocking() {
    for url in [NETTY, HTTP] {
        let rig = Rig::start(url).await;
        let lab = rig.client().await;
        assert_eq!(lab.work(1, 0).await.unwrap(), 1);
        assert_eq!(task::block_in_place(|| lab.work(2, 0).wait()).unwrap(), 2);
        let other = lab.clone();
        assert_eq!(
            task::spawn_blocking(move || other.work(3, 0).wait()).await.unwrap().unwrap(),
            3
        );
        assert_eq!(coop::unconstrained(async { lab.work(4, 0).wait() }).await.unwrap(), 4);
    }
}

#[test]
fn waiting_while_the_thread_ends_does_not_abort_the_process() {
    struct Closes(LabClient, std::sync::mpsc::Sender<Result<(), ErrorKind>>);
    impl Drop for Closes {
        fn drop(&mut self) {
            self.1.send(self.0.close().wait().map_err(|error| error.kind())).unwrap();
        }
    }
    thread_local!(static CLIENT: std::cell::OnceCell<Closes> = const { std::cell::OnceCell::new() });
    let (sender, outcome) = std::sync::mpsc::channel();
    let closes = Closes(LabClient::new(Channel::in_memory(Journal::default().server())), sender);
    thread::spawn(|| CLIENT.with(|it| it.get_or_init(|| closes).0.echo("").wait().unwrap()));
    // The order in which thread-locals are dropped is the platform's.
    assert!(matches!(outcome.recv().unwrap(), Ok(()) | Err(ErrorKind::Invalid)));
}
