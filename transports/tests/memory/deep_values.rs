//! Values whose cost is in stack or in time, sent to a server on real sockets and small stacks.

use avro_ipc::Limits;
use avro_ipc::dynamic::{DynamicServer, Invocation, Value};
use avro_ipc::schema::Protocol;

use crate::harness::MIB;
use crate::harness::process::in_own_process;
use crate::script::handshake_with;
use crate::site::{Keeper, WarehouseServer};
use crate::support::bare::BarePeer;
use crate::support::raw::{own_handshake, request, response};
use crate::support::rig::{NETTY, Rig};

fn on_small_stacks(prepare: &str, test: impl Future<Output = ()>) {
    in_own_process(prepare, || {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(1).thread_stack_size(MIB).enable_all();
        builder.build().unwrap().block_on(test);
    });
}

async fn assert_returns(rig: &Rig, message: &[u8], value: i64) {
    let mut peer = BarePeer::connect(&rig.url).await;
    peer.send(message).await;
    let reply = peer.receive().await.unwrap();
    assert!(reply.ends_with(&response(|out| out.long(value))), "{}", reply.escape_ascii());
}

#[test]
fn a_deep_chain_of_wide_records_does_not_overflow_the_stack() {
    on_small_stacks("true", async {
        let fields: String =
            (0..400).map(|n| format!(r#"{{"name":"f{n}","type":["null","string"]}},"#)).collect();
        let protocol = Protocol::parse(&format!(
            r#"{{"protocol":"Wide","types":[{{"type":"record","name":"R","fields":[{fields}
                {{"name":"next","type":["null","R"]}}]}}],
                "messages":{{"take":{{"request":[{{"name":"r","type":"R"}}],"response":"long"}}}}}}"#
        ))
        .unwrap();
        let service =
            DynamicServer::new(protocol.clone(), |_: Invocation| async { Ok(Value::Long(5)) });
        let rig = Rig::with(NETTY, Limits::default(), |_| service.into()).await;
        let value = [[&[0; 400][..], &[2]].concat().repeat(249), vec![0; 401]].concat();
        let call = [own_handshake(&protocol), request("take", |out| out.raw(&value))].concat();
        assert_returns(&rig, &call, 5).await;
    });
}

#[test]
fn skipping_deep_records_costs_no_more_than_their_bytes() {
    // A walk through each level would take minutes of the processor time that this limits.
    on_small_stacks("ulimit -t 20", async {
        let record = |n: usize| {
            let inner = if n == 0 { "int".to_owned() } else { format!("R{}", n - 1) };
            format!(
                r#"{{"type":"record","name":"R{n}","fields":[{{"name":"f","type":"{inner}"}}]}}"#
            )
        };
        let types = (0..250).map(record).collect::<Vec<_>>().join(",");
        let text = format!(
            r#"{{"protocol":"Warehouse","types":[{types}],"messages":{{"weigh":{{"request":[
                {{"name":"extra","type":{{"type":"array","items":"R249"}}}},
                {{"name":"data","type":"bytes"}},{{"name":"millis","type":"int"}}],
                "response":"long"}}}}}}"#
        );
        let call = request("weigh", |out| {
            out.long(4 * MIB as i64);
            out.raw(&vec![0; 4 * MIB + 1]);
            out.bytes(&[1, 2, 3]);
            out.int(0);
        });
        let service = WarehouseServer::new(Keeper::default());
        let rig = Rig::with(NETTY, Limits::default(), |_| service.into()).await;
        assert_returns(&rig, &[handshake_with(&text), call].concat(), 3).await;
    });
}
