//! A server and its clients on a network in memory, which works on a simulated clock.

use std::sync::{Arc, Mutex};

use avro_ipc::{Channel, Error, Health, Limits, Responder};
use avro_ipc_transports::ServerBuilder;
use futures_util::stream;
use tokio::io::{AsyncWriteExt, DuplexStream, ReadHalf, WriteHalf, duplex, split};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::support::lab::{Journal, LabClient};
use crate::support::rig::{builder, connector};

const BUFFER: usize = 32 * 1024;

/// Opens connections to the server, and can make them go silent.
#[derive(Clone)]
pub struct Network {
    accepted: UnboundedSender<DuplexStream>,
    /// For each connection, what stops its requests and what stops its replies.
    valves: Arc<Mutex<Vec<[CancellationToken; 2]>>>,
}

impl Network {
    pub fn open(&self) -> DuplexStream {
        let ((client, near), (far, server)) = (duplex(BUFFER), duplex(BUFFER));
        let ((from_client, to_client), (from_server, to_server)) = (split(near), split(far));
        let [requests, replies] = [(); 2].map(|()| CancellationToken::new());
        tokio::spawn(pump(from_client, to_server, requests.clone()));
        tokio::spawn(pump(from_server, to_client, replies.clone()));
        self.valves.lock().unwrap().push([requests, replies]);
        // A server that has stopped drops its end.
        let _ = self.accepted.send(server);
        client
    }

    /// A connection without valves, which is much faster.
    pub fn open_directly(&self) -> DuplexStream {
        let (client, server) = duplex(2 * BUFFER);
        self.accepted.send(server).unwrap();
        client
    }

    /// How many connections [`open`](Self::open) has made.
    pub fn opened(&self) -> usize {
        self.valves.lock().unwrap().len()
    }

    /// Every connection so far stays open and carries nothing more. Later ones work.
    pub fn freeze(&self) {
        self.valves.lock().unwrap().iter().flatten().for_each(CancellationToken::cancel);
    }

    /// The clients of every connection so far read nothing more.
    pub fn deafen(&self) {
        self.valves.lock().unwrap().iter().for_each(|[_, replies]| replies.cancel());
    }
}

async fn pump(
    mut from: ReadHalf<DuplexStream>,
    mut to: WriteHalf<DuplexStream>,
    valve: CancellationToken,
) {
    match valve.run_until_cancelled(tokio::io::copy(&mut from, &mut to)).await {
        Some(_) => drop(to.shutdown().await),
        None => std::future::pending().await,
    }
}

pub struct Piped {
    pub journal: Journal,
    pub health: Health,
    pub network: Network,
    url: String,
    stop: CancellationToken,
    task: JoinHandle<Result<(), Error>>,
}

impl Piped {
    pub fn start(url: &str, limits: Limits) -> Self {
        Self::with(url, limits, |journal| journal.server().into())
    }

    pub fn with(url: &str, limits: Limits, service: impl FnOnce(&Journal) -> Responder) -> Self {
        Self::built(url, builder(url).limits(limits), service)
    }

    pub fn built(
        url: &str,
        settings: ServerBuilder,
        service: impl FnOnce(&Journal) -> Responder,
    ) -> Self {
        let url = named(url);
        let (accepted, mut streams) = unbounded_channel();
        let streams =
            stream::poll_fn(move |cx| streams.poll_recv(cx).map(|next| Some(Ok((next?, None)))));
        let server = settings.incoming(&url, streams).unwrap();
        let health = server.health();
        let (journal, stop) = (Journal::default(), CancellationToken::new());
        let serving = server.serve_until(service(&journal), stop.clone().cancelled_owned());
        let network = Network { accepted, valves: Arc::default() };
        Self { journal, health, network, url, stop, task: tokio::spawn(serving) }
    }

    pub async fn channel(&self, limits: Limits) -> Channel {
        let network = self.network.clone();
        let open = move || std::future::ready(Ok(network.open()));
        connector(&self.url).limits(limits).connect_with(&self.url, open).await.unwrap()
    }

    /// A client that has handshaken.
    pub async fn client(&self, limits: Limits) -> LabClient {
        let lab = LabClient::new(self.channel(limits).await);
        lab.as_ref().ping().await.unwrap();
        lab
    }

    /// Shuts down gracefully.
    pub async fn stop(&mut self) -> Result<(), Error> {
        self.stop.cancel();
        (&mut self.task).await.unwrap()
    }
}

/// Gives a Unix URL a path, which is never opened.
pub fn named(url: &str) -> String {
    url.replace("unix://", "unix:///unused")
}
