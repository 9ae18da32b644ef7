//! The simulated service: the request for a planned call, and the handler that acts out its plan.

use std::sync::{Arc, Mutex};

use avro_ipc::{
    Channel, Context, Error, Limits, Reply, ReplyFuture, Request, Responder, Transceiver,
};
use bytes::Bytes;
use futures_util::FutureExt;

use crate::executor::{at, elapsed, sleep};
use crate::history::{self, trace};
use crate::scenario::{CallPlan, Handler};

/// Ends every request, after the call's id. A ping ends with a zero.
const CALL_MARK: u8 = 0xff;

#[avro_ipc::service]
trait Simulated {
    async fn ask(&self, cx: &Context, payload: Bytes) -> Bytes;
    #[avro(one_way)]
    async fn tell(&self, cx: &Context, payload: Bytes);
}

struct Handlers(Vec<CallPlan>);

impl Simulated for Handlers {
    async fn ask(&self, cx: &Context, payload: Bytes) -> Bytes {
        reply(self.handle(cx, &payload).await)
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
        trace!("call {id} starts to run");
        history::call(id, |record| record.runs.push(elapsed()));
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

pub(crate) fn responder(calls: &[CallPlan]) -> Responder {
    SimulatedServer::new(Handlers(calls.to_vec())).into()
}

fn payload(plan: &CallPlan) -> Bytes {
    let mut payload = vec![plan.id as u8; plan.request_size + 2];
    payload[plan.request_size + 1] = CALL_MARK;
    payload.into()
}

pub(crate) fn reply(plan: &CallPlan) -> Bytes {
    vec![plan.id as u8; plan.reply_size + 1].into()
}

/// The call that a message on the wire holds, unless it is a ping.
pub(crate) fn id_in_message(message: &[u8]) -> Option<usize> {
    if let [.., id, CALL_MARK] = message { Some(usize::from(*id)) } else { None }
}

pub(crate) fn id_of(request: &Request) -> usize {
    usize::from(request.metadata().get("id").expect("every request has an id")[0])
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
    let (deadline, id) = (at(plan.deadline), [plan.id as u8]);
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
