//! The probe protocol: our server for it, and values written out both in Rust and in JSON.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use avro_ipc::Bytes;
use avro_ipc::{Context, SystemError};
use serde_json::{Value, json};
use tokio::sync::Barrier;

avro_ipc::include_protocol!("protocols/probe.avpr");

pub(crate) const CONCURRENT_CALLS: i64 = 1000;
pub(crate) const PAYLOAD_SIZES: [usize; 3] = [0, 1 << 20, 20 << 20];

pub(crate) fn path() -> PathBuf {
    interop_tests::fixture("protocols/probe.avpr")
}

/// Each sample beside its JSON encoding. The longs stay within what JavaScript can hold.
pub(crate) fn samples() -> [(Sample, Value); 2] {
    let link =
        |label: &str, next: Option<Link>| Link { label: label.into(), next: next.map(Box::new) };
    let full = Sample {
        nothing: (),
        flag: true,
        small: i32::MIN,
        large: -(1 << 51) - 1,
        ratio: -1.5,
        precise: 0.1,
        data: Bytes::from_static(&[0, 0x7f, 0x80, 0xff]),
        text: "nul \0, é, 語 and 🦀".into(),
        suit: Suit::Spades,
        tag: Tag([1, 2, 0xfe, 0xff]),
        numbers: vec![0, -1, 63, 64, -65, 1 << 40],
        groups: [("é".to_owned(), vec!["a".to_owned(), String::new()])].into_iter().collect(),
        null_first: Some("first".into()),
        null_second: Some(i32::MAX),
        choices: vec![
            SampleChoices::Link(link("chosen", None)),
            SampleChoices::String("two".into()),
            SampleChoices::Long(3),
        ],
        chain: link("a", Some(link("b", None))),
    };
    let full_json = json!({
        "nothing": null, "flag": true, "small": -2_147_483_648, "large": -2_251_799_813_685_249_i64,
        "ratio": -1.5, "precise": 0.1, "data": "\u{0}\u{7f}\u{80}\u{ff}",
        "text": "nul \0, é, 語 and 🦀", "suit": "SPADES", "tag": "\u{1}\u{2}\u{fe}\u{ff}",
        "numbers": [0, -1, 63, 64, -65, 1_099_511_627_776_i64], "groups": {"é": ["a", ""]},
        "nullFirst": {"string": "first"}, "nullSecond": {"int": 2_147_483_647},
        "choices": [{"interop.Link": {"label": "chosen", "next": null}}, {"string": "two"}, {"long": 3}],
        "chain": {"label": "a", "next": {"interop.Link": {"label": "b", "next": null}}},
    });
    let empty = Sample {
        nothing: (),
        flag: false,
        small: 0,
        large: 0,
        ratio: 0.25,
        precise: -1e-300,
        data: Bytes::new(),
        text: String::new(),
        suit: Suit::Clubs,
        tag: Tag([0; 4]),
        numbers: Vec::new(),
        groups: avro_ipc::Map::new(),
        null_first: None,
        null_second: None,
        choices: Vec::new(),
        chain: link("", None),
    };
    let empty_json = json!({
        "nothing": null, "flag": false, "small": 0, "large": 0, "ratio": 0.25, "precise": -1e-300,
        "data": "", "text": "", "suit": "CLUBS", "tag": "\0\0\0\0", "numbers": [], "groups": {},
        "nullFirst": null, "nullSecond": null, "choices": [], "chain": {"label": "", "next": null},
    });
    [(full, full_json), (empty, empty_json)]
}

/// What our server's handlers have seen.
#[derive(Clone, Debug, Default)]
pub(crate) struct Seen {
    pub(crate) samples: Vec<Sample>,
    pub(crate) notes: Vec<i64>,
    pub(crate) last_blob: Bytes,
    /// The rest is about the last `idle` call.
    pub(crate) trace: Option<Vec<u8>>,
    pub(crate) token: Option<Vec<u8>>,
    pub(crate) certificates: Vec<Vec<u8>>,
}

#[derive(Debug, Default)]
pub(crate) struct Recorder {
    seen: Mutex<Seen>,
    meeting: OnceLock<Barrier>,
}

impl Recorder {
    pub(crate) fn with_server() -> (Arc<Self>, ProbeServer) {
        let recorder = Arc::new(Self::default());
        (recorder.clone(), ProbeServer::from_arc(recorder))
    }

    pub(crate) fn seen(&self) -> Seen {
        self.seen.lock().unwrap().clone()
    }
}

impl Probe for Recorder {
    async fn echo(&self, _: &Context, sample: Sample) -> Result<Sample, SystemError> {
        self.seen.lock().unwrap().samples.push(sample.clone());
        Ok(sample)
    }

    async fn blob(&self, _: &Context, data: Bytes) -> Result<Bytes, SystemError> {
        self.seen.lock().unwrap().last_blob = data.clone();
        Ok(data)
    }

    async fn number(&self, _: &Context, n: i64) -> Result<i64, SystemError> {
        Ok(n)
    }

    async fn meet(&self, _: &Context, n: i64, parties: i32) -> Result<i64, SystemError> {
        self.meeting.get_or_init(|| Barrier::new(parties.try_into().unwrap())).wait().await;
        Ok(n)
    }

    async fn idle(&self, cx: &Context) -> Result<(), SystemError> {
        let mut seen = self.seen.lock().unwrap();
        seen.trace = cx.metadata().get("trace").map(<[u8]>::to_vec);
        seen.token = cx.peer().handshake_metadata().get("token").map(<[u8]>::to_vec);
        seen.certificates = cx.peer().certificates().iter().map(|der| der.to_vec()).collect();
        cx.set_reply_metadata("served-by", "rust");
        Ok(())
    }

    async fn fail(&self, _: &Context, how: String) -> Result<(), FailError> {
        match how.as_str() {
            "refuse" => Err(Refused { code: 7 }.into()),
            "busy" => Err(Busy { reason: "lunch".into() }.into()),
            "panic" => panic!("a secret"),
            _ => Err(SystemError::new(how).into()),
        }
    }

    async fn note(&self, _: &Context, n: i64) {
        self.seen.lock().unwrap().notes.push(n);
    }
}
