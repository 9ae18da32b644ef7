//! The simulated service: the request for a planned call, and the handler that acts out its plan.

use std::sync::{Arc, Mutex};

use avro_ipc::{
    Channel, Context, Error, Limits, Reply, ReplyFuture, Request, Responder, Status, SystemError,
    Transceiver,
};
use bytes::Bytes;
use futures_util::FutureExt;

use crate::executor::{at, elapsed, sleep};
use crate::history::{self, trace};
use crate::scenario::{CallPlan, Handler, Symptom, Trouble};

/// Ends every request, after the call's id. A ping ends with a zero.
const CALL_MARK: u8 = 0xff;

#[avro_ipc::service]
trait Simulated {
    async fn ask(&self, cx: &Context, payload: Bytes) -> Result<Bytes, SystemError>;
    #[avro(one_way)]
    async fn tell(&self, cx: &Context, payload: Bytes);
}

struct Handlers(Vec<CallPlan>, Option<Trouble>);

impl Simulated for Handlers {
    async fn ask(&self, cx: &Context, payload: Bytes) -> Result<Bytes, SystemError> {
        match self.1.filter(|trouble| trouble.covers(elapsed())).map(|trouble| trouble.symptom) {
            Some(Symptom::Refuses) => Err(SystemError::refusal(Status::ResourceExhausted, "full")),
            Some(Symptom::Fails) => {
                begin(id_in_message(&payload).expect("a payload ends with its call's id"));
                Err(SystemError::new("broken"))
            }
            _ => Ok(reply(self.handle(cx, &payload).await)),
        }
    }

    async fn tell(&self, cx: &Context, payload: Bytes) {
        self.handle(cx, &payload).await;
    }
}

impl Handlers {
    async fn handle(&self, cx: &Context, received: &[u8]) -> &CallPlan {
        let id = id_in_message(received).expect("a payload ends with its call's id");
        let plan = &self.0[id];
        assert!(received == payload(plan), "the payload of call {id} has changed");
        begin(id);
        match plan.handler {
            Handler::Quick => {}
            Handler::Slow(duration) => sleep(duration).await,
            Handler::LongPoll => {
                cx.cancellation().cancelled().await;
                trace!("call {id} is cancelled");
                history::call(id, |record| record.cancelled_at = Some(elapsed()));
            }
        }
        plan
    }
}

fn begin(id: usize) {
    trace!("call {id} starts to run");
    history::call(id, |record| record.runs.push(elapsed()));
}

pub(crate) fn responder(calls: &[CallPlan], trouble: Option<Trouble>) -> Responder {
    SimulatedServer::new(Handlers(calls.to_vec(), trouble)).into()
}

fn payload(plan: &CallPlan) -> Bytes {
    [&vec![plan.id as u8; plan.request_size][..], &id_bytes(plan), &[CALL_MARK]].concat().into()
}

fn id_bytes(plan: &CallPlan) -> [u8; 2] {
    u16::try_from(plan.id).expect("a scenario has few calls").to_be_bytes()
}

pub(crate) fn reply(plan: &CallPlan) -> Bytes {
    [&vec![plan.id as u8; plan.reply_size][..], &id_bytes(plan)].concat().into()
}

/// The call that a message on the wire holds, unless it is a ping.
pub(crate) fn id_in_message(message: &[u8]) -> Option<usize> {
    let [.., high, low, CALL_MARK] = *message else { return None };
    Some(u16::from_be_bytes([high, low]).into())
}

pub(crate) fn id_of(request: &Request) -> usize {
    let id = request.metadata().get("id").and_then(|id| id.try_into().ok());
    u16::from_be_bytes(id.expect("every request has an id")).into()
}

/// Hands over the requests of a channel, and the replies to them, in place of a transport.
#[derive(Default)]
struct Capture(Mutex<Option<(Request, ReplySender)>>);

type ReplySender = tokio::sync::oneshot::Sender<Result<Reply, Error>>;

impl Transceiver for Capture {
    fn transceive(self: Arc<Self>, request: Request) -> ReplyFuture {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        *self.0.lock().unwrap() = Some((request, sender));
        Box::pin(receiver.map(|reply| reply.expect("a call is polled only once it has ended")))
    }
}

/// Makes a planned call through the generated client, with `transceive` as its transport.
pub(crate) async fn call(
    plan: &CallPlan,
    transceive: impl AsyncFnOnce(Request) -> Result<Reply, Error>,
) -> Result<Bytes, Error> {
    thread_local!(static CLIENT: (Arc<Capture>, SimulatedClient) = {
        let capture = Arc::new(Capture::default());
        (capture.clone(), SimulatedClient::new(Channel::new(capture, Limits::default())))
    });
    let (capture, client) = CLIENT.with(Clone::clone);
    let (deadline, id) = (at(plan.deadline), id_bytes(plan));
    let mut call = std::pin::pin!(async {
        if plan.is_one_way {
            client.tell(payload(plan)).deadline(deadline).metadata("id", id).await?;
            return Ok(Bytes::new());
        }
        Ok(client.ask(payload(plan)).deadline(deadline).metadata("id", id).await?)
    });
    assert!(call.as_mut().now_or_never().is_none());
    let (request, sender) = capture.0.lock().unwrap().take().expect("the call has been sent");
    assert!(sender.send(transceive(request).await).is_ok());
    call.await
}
