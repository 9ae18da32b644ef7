//! The handlers of `lab.avdl`, which keep a journal of what they ran.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use avro_ipc::{Bytes, Context, Map, Metadata, SystemError};

avro_ipc::include_protocol!("tests/protocols/lab.avdl");

/// Text that a handler's failure holds, and that no client may see.
pub const SECRET: &str = "password=hunter2";

/// The ids of the calls that have started and finished. Clones share them.
#[derive(Clone, Default)]
pub struct Journal(Arc<Mutex<(Vec<i64>, Vec<i64>)>>);

impl Journal {
    pub fn started(&self) -> Vec<i64> {
        self.0.lock().unwrap().0.clone()
    }

    pub fn finished(&self) -> Vec<i64> {
        self.0.lock().unwrap().1.clone()
    }

    pub fn server(&self) -> LabServer {
        LabServer::new(self.clone())
    }

    async fn run(&self, id: i64, work: impl Future<Output = ()>) -> Result<i64, SystemError> {
        self.0.lock().unwrap().0.push(id);
        work.await;
        self.0.lock().unwrap().1.push(id);
        Ok(id)
    }
}

async fn pause(millis: i32) {
    if millis > 0 {
        tokio::time::sleep(Duration::from_millis(millis as u64)).await;
    }
}

fn to_map(metadata: &Metadata) -> Map<Bytes> {
    metadata.iter().map(|(key, value)| (key.to_owned(), Bytes::copy_from_slice(value))).collect()
}

impl Lab for Journal {
    async fn echo(&self, _: &Context, text: String) -> Result<String, EchoError> {
        match text.as_str() {
            "refuse" => Err(Refused { code: 7 }.into()),
            "deny" => Err(SystemError::new("denied\n\u{1b}[2J").into()),
            "crash" => Err(std::io::Error::other(SECRET).into()),
            "panic" => panic!("{SECRET}"),
            _ => Ok(text),
        }
    }

    async fn blob(&self, _: &Context, data: Bytes) -> Result<Bytes, SystemError> {
        Ok(data)
    }

    async fn fill(&self, _: &Context, size: i32) -> Result<Bytes, SystemError> {
        Ok(vec![7; size as usize].into())
    }

    async fn work(&self, _: &Context, id: i64, millis: i32) -> Result<i64, SystemError> {
        self.run(id, pause(millis)).await
    }

    async fn look_up(&self, _: &Context, id: i64, millis: i32) -> Result<i64, SystemError> {
        self.run(id, pause(millis)).await
    }

    async fn burn(&self, _: &Context, id: i64, micros: i32) -> Result<i64, SystemError> {
        let end = Instant::now() + Duration::from_micros(micros as u64);
        self.run(id, async { while Instant::now() < end {} }).await
    }

    async fn linger(&self, cx: &Context, id: i64) -> Result<i64, SystemError> {
        self.run(id, cx.cancellation().cancelled_owned()).await
    }

    async fn whoami(&self, cx: &Context) -> Result<Caller, SystemError> {
        cx.set_reply_metadata("seen", "yes");
        Ok(Caller {
            address: cx.peer().address().map(|address| address.to_string()),
            certificates: cx.peer().certificates().to_vec(),
            metadata: to_map(cx.metadata()),
            handshake_metadata: to_map(cx.peer().handshake_metadata()),
            remaining_millis: cx.remaining().map(|left| left.as_millis() as i64),
        })
    }

    async fn note(&self, _: &Context, id: i64, millis: i32) {
        self.run(id, pause(millis)).await.unwrap();
    }

    async fn note_blob(&self, _: &Context, data: Bytes) {
        self.run(data.len() as i64, async {}).await.unwrap();
    }
}
