//! Apache Avro's own RPC interop cases: `interop/rpc/MESSAGE/CASE/{request,response}.avro`.

use std::fs;
use std::future::ready;
use std::path::{Path, PathBuf};

use avro_ipc::dynamic::{DynamicClient, DynamicServer, Value};
use avro_ipc::schema::{Protocol, Schema};
use avro_ipc_data::container::Reader;
use interop_tests::{Journal, Peer, Runtime};
use serde_json::json;

use crate::support::Transport;

const PEERS: [(Runtime, &[&str]); 2] =
    [(Runtime::Java, &["http", "netty", "avro"]), (Runtime::Python, &["http"])];

/// One record of a case's file, as we read it and as Java reads it.
#[derive(Clone)]
struct Datum {
    value: Value,
    json: serde_json::Value,
}

#[derive(Clone)]
struct Case {
    message: String,
    request: Datum,
    response: Datum,
}

fn share(path: &str) -> PathBuf {
    let corpus = std::env::var_os("AVRO_CORPUS").expect("AVRO_CORPUS names the corpus directory");
    std::path::absolute(corpus).unwrap().join("apache+avro/share").join(path)
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path())
}

fn cases(protocol: &Protocol) -> Vec<Case> {
    let mut java = Peer::start(Runtime::Java);
    let mut read = |file: PathBuf, schema: &Schema| Datum {
        value: Reader::open(&file).unwrap().values_as(schema).next().unwrap().unwrap(),
        json: java.ask("read_file", json!({"file": file}))["values"][0].take(),
    };
    let mut cases = Vec::new();
    for directory in entries(&share("interop/rpc")) {
        let message = protocol.message(directory.file_name().unwrap().to_str().unwrap()).unwrap();
        cases.extend(entries(&directory).map(|case| Case {
            message: message.name().to_owned(),
            request: read(case.join("request.avro"), message.request()),
            response: read(case.join("response.avro"), message.response()),
        }));
    }
    assert!(cases.len() >= 3, "cases are missing");
    cases
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs AVRO_CORPUS"]
async fn peers_serve_the_corpus_cases() {
    let path = share("schemas/simple.avpr");
    let protocol = Protocol::load(&path).unwrap();
    let cases = cases(&protocol);
    for (runtime, schemes) in PEERS {
        let mut peer = Peer::start(runtime);
        for scheme in schemes {
            let channel = Transport::new(scheme).connect(&peer.serve(scheme, &path)).await;
            let client = DynamicClient::new(protocol.clone(), channel);
            for Case { message, request, response } in &cases {
                let journal = Journal::default();
                peer.script(message, json!({"journal": journal.path(), "response": response.json}));
                assert_eq!(client.call(message, &request.value).await.unwrap(), response.value);
                assert_eq!(journal.calls(), std::slice::from_ref(&request.json));
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs AVRO_CORPUS"]
async fn peers_call_us_with_the_corpus_cases() {
    let path = share("schemas/simple.avpr");
    let protocol = Protocol::load(&path).unwrap();
    let cases = cases(&protocol);
    let known = cases.clone();
    let server = DynamicServer::new(protocol, move |call| {
        let case = known.iter().find(|case| {
            case.message == call.message().name() && case.request.value == *call.parameters()
        });
        ready(Ok(case.expect("a known request").response.value.clone()))
    });

    for (runtime, schemes) in PEERS {
        let mut peer = Peer::start(runtime);
        for scheme in schemes {
            peer.connect(&Transport::new(scheme).serve(server.clone()).await, &path);
            for Case { message, request, response } in &cases {
                let outcome = peer.call(message, request.json.clone());
                assert_eq!(outcome, json!({"response": response.json}), "{runtime:?} {scheme}");
            }
        }
    }
}
