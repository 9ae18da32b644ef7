//! Concurrent calls share their writes. Counts guard that, since clocks cannot.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use avro_ipc::Responder;
use avro_ipc::layer::from_fn;
use avro_ipc_transports::{Connector, Server};
use futures_util::future::join_all;
use futures_util::stream;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::io::InspectWriter;

use crate::support::lab::LabClient;
use crate::support::rig::{NETTY, Rig};

const ROUNDS: usize = 100;

fn counting(
    stream: TcpStream,
    writes: &Arc<AtomicUsize>,
) -> InspectWriter<TcpStream, impl FnMut(&[u8]) + use<>> {
    stream.set_nodelay(true).unwrap();
    let writes = writes.clone();
    InspectWriter::new(stream, move |_| _ = writes.fetch_add(1, Relaxed))
}

/// The writes of the client and of the server while `callers` tasks each make `ROUNDS` calls.
async fn writes(callers: usize, one_way: bool, suspend: bool) -> [usize; 2] {
    let counts = [(); 2].map(|()| Arc::new(AtomicUsize::new(0)));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, [client_writes, server_writes]) =
        (listener.local_addr().unwrap(), counts.clone());
    let accept = async move { Ok((counting(listener.accept().await?.0, &server_writes), None)) };
    let server = Server::builder().incoming(NETTY, stream::once(accept)).unwrap();
    let suspending = from_fn(async |request, next| {
        tokio::task::yield_now().await;
        next.run(request).await
    });
    let _rig = Rig::serving(server, |journal| {
        if suspend { journal.server().layer(suspending) } else { Responder::from(journal.server()) }
    });
    let open = move || {
        let writes = client_writes.clone();
        async move { io::Result::Ok(counting(TcpStream::connect(address).await?, &writes)) }
    };
    let lab = LabClient::new(Connector::new().connect_with(NETTY, open).await.unwrap());
    lab.work(0, 0).await.unwrap();
    counts.iter().for_each(|count| count.store(0, Relaxed));
    let caller = |lab: LabClient| async move {
        for _ in 0..ROUNDS {
            if one_way {
                lab.note(0, 0).await.unwrap()
            } else {
                assert_eq!(lab.work(1, 0).await.unwrap(), 1)
            }
        }
    };
    join_all((0..callers).map(|_| tokio::spawn(caller(lab.clone()))))
        .await
        .into_iter()
        .for_each(Result::unwrap);
    counts.map(|count| count.load(Relaxed))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_lone_call_is_one_write_each_way() {
    assert_eq!(writes(1, false, false).await, [ROUNDS, ROUNDS]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn sixty_four_callers_put_eight_calls_or_more_in_a_write() {
    for (one_way, suspend) in [(false, false), (false, true), (true, false)] {
        let writes = writes(64, one_way, suspend).await;
        assert!(
            writes.iter().all(|&count| count <= 64 * ROUNDS / 8),
            "{one_way} {suspend}: {writes:?}"
        );
    }
}
