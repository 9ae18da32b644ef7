//! A server: it accepts connections until its shutdown, and then drains them.

mod dispatcher;
mod driver;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use avro_ipc::proto::framing::Format;
use avro_ipc::proto::handshake::ServerHandshake;
use avro_ipc::proto::memory::MemoryBudget;
use avro_ipc::proto::server::{Costs, ServerConnection};
use avro_ipc::{Health, Metadata, Peer, Responder};
use tokio::sync::RwLock;
use tokio_util::sync::CancellationToken;

use self::dispatcher::Dispatcher;
use self::driver::Driver;
use crate::executor::{at, elapsed, now, sleep_until, spawn, until};
use crate::history::{self, trace};
use crate::scenario::{Scenario, Symptom, Trouble};
use crate::service;
use crate::tcp::Socket;

pub(crate) struct Server {
    format: Format,
    accept_delay: Duration,
    pub(crate) responder: Responder,
    pub(crate) trouble: Option<Trouble>,
    handshake: Arc<ServerHandshake>,
    costs: Arc<Costs>,
    stop: CancellationToken,
    /// Cancelled when the drain has run out of time.
    abort: CancellationToken,
    /// Each connection holds it for reading until its last handler has ended.
    busy: Arc<RwLock<()>>,
}

impl Server {
    pub(crate) fn start(scenario: &Scenario, trouble: Option<Trouble>) -> Rc<Self> {
        let responder = service::responder(&scenario.calls, trouble);
        let (protocol, limits) = (responder.protocol(), scenario.server_limits);
        let health = Health::default();
        let handshake =
            ServerHandshake::new(protocol, Metadata::new(), limits).with_health(health.clone());
        if let Some(trouble) = trouble.filter(|trouble| trouble.symptom == Symptom::NotReady) {
            spawn("health", async move {
                for (time, is_ready) in [(trouble.from, false), (trouble.until, true)] {
                    sleep_until(at(time)).await;
                    health.set_ready(is_ready);
                }
            });
        }
        let server = Rc::new(Self {
            format: scenario.format,
            accept_delay: scenario.accept_delay,
            handshake: Arc::new(handshake),
            costs: Arc::new(Costs::new(protocol.messages().len())),
            responder,
            trouble,
            stop: CancellationToken::new(),
            abort: CancellationToken::new(),
            busy: Arc::default(),
        });
        if let Some(shutdown_at) = scenario.shutdown_at {
            let server = server.clone();
            spawn("shutdown", async move {
                sleep_until(at(shutdown_at)).await;
                server.shut_down().await;
            });
        }
        server
    }

    pub(crate) fn budget(&self) -> &Arc<MemoryBudget> {
        self.handshake.budget()
    }

    pub(crate) fn is_listening(&self) -> bool {
        !self.stop.is_cancelled()
    }

    pub(crate) fn accept(&self, id: usize, socket: Socket) {
        let (account, handshake) = (self.budget().account(), self.handshake.clone());
        let dispatcher = Dispatcher::start(id, self, &account);
        let core = ServerConnection::new(handshake, self.format, Peer::default(), &account, now());
        let driver = Driver::new(id, socket, core, dispatcher);
        let (stop, abort) = (self.stop.clone(), self.abort.clone());
        let accepted_at = now() + self.accept_delay;
        spawn("server connection", async move {
            until(accepted_at, stop.cancelled()).await;
            abort.run_until_cancelled(driver.run(&stop)).await;
        });
    }

    async fn shut_down(&self) {
        trace!("the server stops");
        self.stop.cancel();
        match until(now() + self.handshake.limits().drain_timeout, self.busy.write()).await {
            Some(_) => trace!("the server has drained"),
            None => trace!("the server gives up"),
        }
        history::record(|history| history.drained_at = Some(elapsed()));
        self.abort.cancel();
    }
}
