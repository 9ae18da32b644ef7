//! Every workload, with the systems that run it and the targets that avro-ipc has on it.

use anyhow::{Context, Result};

use crate::handler::{BURN, Handler};
use crate::sample::MIB;
use crate::trial::TIMEOUT;
use crate::workload::System::{self, *};
use crate::workload::Target::{self, *};
use crate::workload::{Codec, Local, Message, Operation, Rpc, Scenario, Shape, Task};
use crate::workload::{Transport, Twist, Workload};

/// The workloads of one subcommand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Suite {
    Service,
    Rpc,
    Codec,
    Shapes,
    Load,
    Overload,
}

impl Suite {
    pub(crate) const ALL: [Self; 6] =
        [Self::Service, Self::Rpc, Self::Codec, Self::Shapes, Self::Load, Self::Overload];

    pub(crate) fn workloads(self) -> Vec<Workload> {
        match self {
            Self::Service => service(),
            Self::Rpc => rpc(),
            Self::Codec => codec(),
            Self::Shapes => shapes(),
            Self::Load => load(),
            Self::Overload => overload(),
        }
    }

    /// The default length of a round.
    pub(crate) fn seconds(self) -> f64 {
        match self {
            Self::Service | Self::Rpc => 1.0,
            Self::Codec => 0.3,
            Self::Shapes => 0.04,
            // In a short round, many of 20,000 callers start too late to be timed.
            Self::Load => 2.0,
            Self::Overload => 1.5,
        }
    }
}

/// Looks a workload up in every suite.
pub(crate) fn find(name: &str) -> Result<Workload> {
    let mut all = Suite::ALL.into_iter().flat_map(Suite::workloads);
    all.find(|workload| workload.name == name)
        .with_context(|| format!("there is no workload named {name:?}"))
}

const OURS: &[System] = &[AvroIpc];
const RUST: &[System] = &[AvroIpc, Tarpc, Tonic];

fn service() -> Vec<Workload> {
    const RIVALS: &[System] = &[Tarpc, VoloPooled, VoloMultiplexed, Tonic, Java];
    let all = &[OURS, RIVALS, &[Tcp]].concat();
    let cart = |connections, callers| {
        let rpc = calls(Message::Cart, callers).connections(connections);
        rpc.handler(Handler::Suspend).twist(Twist::Unpinned)
    };
    vec![
        cart(1, 1).named("lone", all).targets(&[TimesBest(1.1, RIVALS)]),
        cart(1, 64).named("shared", all).targets(&[TimesBest(5.0, RIVALS)]),
        cart(16, 256).named("fleet", all).targets(&[TimesBest(5.0, RIVALS)]),
        cart(256, 256)
            .named("sparse", all)
            .targets(&[Either(&TimesBest(1.7, RIVALS), &Times(0.95, Tcp))]),
        Rpc { rate: Some(20_000), ..cart(16, 256) }
            .named("steady", all)
            .targets(&[TimesBest(1.5, RIVALS), Times(1.0, Tcp)]),
    ]
}

fn rpc() -> Vec<Workload> {
    let all = &[AvroIpc, Derived, Tarpc, Tonic, Java];
    let burning = get(64).handler(Handler::Burn).twist(Twist::UnpinnedServer);
    vec![
        get(1).named("get-1", &[AvroIpc, Tarpc, Tonic, Java, Tcp]),
        get(64).named("get-64", all).targets(&[
            Times(2.0, Tarpc),
            Times(7.0, Tonic),
            Times(6.0, Java),
        ]),
        calls(Message::Note, 64).named("note-64", OURS).base("get-64"),
        calls(Message::Order, 64).named("order-64", all).targets(&[
            Times(1.5, Tarpc),
            Times(7.0, Tonic),
            Times(6.0, Java),
        ]),
        calls(Message::Blob(MIB), 4)
            .named("blob-4", &[AvroIpc, Tarpc, Tonic, Java, Tcp])
            .targets(&[Times(0.95, Tcp)]),
        get(64).over(Transport::Tls).named("tls-64", &[AvroIpc, Tonic]),
        get(64)
            .handler(Handler::Suspend)
            .named("suspend-64", &[AvroIpc, Tarpc])
            .targets(&[Times(2.0, Tarpc)]),
        get(64)
            .over(Transport::Http)
            .named("http-64", &[AvroIpc, Hyper, Java])
            .targets(&[Times(0.75, Hyper), Times(3.0, Java)]),
        burning.named("burn-64", RUST).targets(&[OneCore(1.6, BURN)]),
        get(1)
            .connections(10_000)
            .twist(Twist::Idle)
            .named("idle-10000", RUST)
            .targets(&[BytesPerConnection(4096.0)]),
    ]
}

fn codec() -> Vec<Workload> {
    let order = |name: &str, operation, systems| Local::Order(operation).named(name, systems);
    let all = &[AvroIpc, Derived, Prost, SerdeAvroFast, ApacheAvro][..];
    let typed = &[Times(2.8, Prost), Times(4.0, SerdeAvroFast), Times(7.0, ApacheAvro)];
    let dynamic = &[AvroIpc, ApacheAvro][..];
    let mut workloads = vec![
        order("encode", Operation::Encode, all).targets(typed),
        order("decode", Operation::Decode, all).targets(typed),
        order("resolve", Operation::Resolve, &[AvroIpc, Derived, ApacheAvro])
            .base("decode")
            .targets(&[TimeOfBase(1.4)]),
        order("dynamic-decode", Operation::DecodeDynamic, dynamic)
            .targets(&[Times(3.0, ApacheAvro)]),
        order("dynamic-resolve", Operation::ResolveDynamic, dynamic)
            .targets(&[Times(8.0, ApacheAvro)]),
    ];
    for (name, operation) in [
        ("file-write-null", Operation::WriteFile(Codec::Null)),
        ("file-read-null", Operation::ReadFile(Codec::Null)),
        ("file-write-snappy", Operation::WriteFile(Codec::Snappy)),
        ("file-read-snappy", Operation::ReadFile(Codec::Snappy)),
    ] {
        let systems = &[AvroIpc, SerdeAvroFast, ApacheAvro];
        workloads.push(order(name, operation, systems).targets(&[Times(4.0, ApacheAvro)]));
    }
    workloads
}

fn shapes() -> Vec<Workload> {
    let all = &[AvroIpc, Derived, Dynamic, Prost, SerdeAvroFast, ApacheAvro][..];
    let avro = &[AvroIpc, Derived, Dynamic, SerdeAvroFast, ApacheAvro][..];
    let mut workloads = Vec::new();
    let mut grow = |name: &str, sizes: &[usize], task: &dyn Fn(usize) -> Local, systems| {
        let mut base = None;
        for &size in sizes {
            let mut workload = task(size).named(&format!("{name}-{size}"), systems);
            workload.base = base.replace(workload.name.clone());
            workloads.push(workload);
        }
    };
    for (shape, sizes, systems) in [
        (Shape::Wide, &[10, 100][..], all),
        (Shape::Nested, &[10, 100], all),
        (Shape::Longs, &[100_000, 1_000_000], all),
        (Shape::Strings, &[100_000, 1_000_000], all),
        (Shape::Counts, &[10_000, 100_000], all),
        (Shape::Text, &[100_000, 1_000_000], all),
        (Shape::Unions, &[1_000, 10_000, 100_000], avro),
        (Shape::Logical, &[1_000, 10_000], &[AvroIpc, Derived, Dynamic]),
        (Shape::Flume, &[100, 1_000, 10_000], all),
    ] {
        for operation in [Operation::Encode, Operation::Decode] {
            let name = format!("{operation:?}-{shape:?}").to_lowercase();
            grow(&name, sizes, &|size| Local::Shape(shape, size, operation), systems);
        }
    }
    grow("parse-json", &[200, 2_000], &Local::ParseJson, OURS);
    grow("parse-idl", &[200, 2_000], &Local::ParseIdl, OURS);
    grow("generate", &[200, 2_000], &Local::Generate, OURS);
    for workload in workloads.iter_mut().filter(|each| each.name.starts_with("decode-flume")) {
        workload.targets.push(Times(3.0, Prost));
    }
    workloads
}

fn load() -> Vec<Workload> {
    let order = calls(Message::Order, 64);
    let blob = calls(Message::Blob(MIB), 4);
    let mut workloads = vec![
        get(64).named("plain-64", &[AvroIpc, Dynamic]),
        // Losing 15% of the rate makes a call take 1.176 times as long.
        get(64)
            .twist(Twist::Layers)
            .named("layers-64", OURS)
            .base("plain-64")
            .targets(&[TimeOfBase(1.176)]),
        get(64).twist(Twist::Balanced).named("balanced-64", OURS).base("plain-64"),
        order.named("plain-order-64", &[AvroIpc, Dynamic]),
        order.twist(Twist::OlderServer).named("older-order-64", OURS).base("plain-order-64"),
        get(64).twist(Twist::Unpinned).named("unpinned-64", RUST),
        get(1_000).handler(Handler::Sleep).named("sleep-1000", RUST),
        get(8)
            .twist(Twist::BesideLarge)
            .named("beside-large-8", RUST)
            .targets(&[Times(2.0, Tonic)]),
        get(1).twist(Twist::Reconnecting).named("reconnect-1", RUST),
    ];
    for count in [8, 1_000, 20_000] {
        workloads.push(get(count).named(&format!("callers-{count}"), RUST));
    }
    for count in [10, 100, 1_000] {
        let name = format!("connections-{count}");
        let targets: &[_] = if count == 1_000 { &[TailOfMean(3.0)] } else { &[] };
        workloads.push(get(1_000).connections(count).named(&name, RUST).targets(targets));
    }
    for (label, size) in
        [("1b", 1), ("1k", 1024), ("64k", 65_536), ("6m", 6 * MIB), ("60m", 60 * MIB)]
    {
        workloads.push(calls(Message::Blob(size), 1).named(&format!("payload-{label}"), RUST));
    }
    use Transport::{Deflate, Grpc, Http, Https, Memory, Sasl, Socket, Tls, Unix};
    for transport in [Transport::Tcp, Tls, Unix, Deflate, Http, Https, Grpc, Sasl, Socket, Memory] {
        for (label, rpc) in [("get-64", get(64)), ("blob-4", blob)] {
            let name = format!("{transport:?}-{label}").to_lowercase();
            workloads.push(if transport == Tls && rpc.message == blob.message {
                rpc.over(transport).named(&name, &[AvroIpc, Tonic]).targets(&[Times(1.5, Tonic)])
            } else {
                rpc.over(transport).named(&name, OURS)
            });
        }
    }
    workloads.push(get(1).over(Http).named("http-get-1", &[AvroIpc, Hyper]));
    for (name, rpc) in [("mixed-get-64", get(64)), ("mixed-blob-4", blob)] {
        workloads.push(rpc.named(name, &[AvroIpc, JavaClient, JavaServer, Java]));
    }
    workloads
}

/// The multiples of a server's capacity that the `overload` suite offers.
pub(crate) const LOADS: [f64; 3] = [1.2, 2.0, 10.0];

fn overload() -> Vec<Workload> {
    // These callers only find the server's capacity.
    let scheduled = |scenario| get(32).twist(Twist::OpenLoop(scenario));
    let (mut workloads, mut floods) = (Vec::new(), Vec::new());
    for (work, handler) in [("cpu", Handler::Compute), ("limit", Handler::Limited)] {
        for (wire, transport, systems) in [
            ("netty", Transport::Tcp, &[AvroIpc, Tarpc][..]),
            ("http1", Transport::Http, OURS),
            ("http2", Transport::Https, &[AvroIpc, Tonic]),
        ] {
            let row = |scenario, name: String| {
                scheduled(scenario).handler(handler).over(transport).named(&name, systems)
            };
            workloads.extend(LOADS.map(|load| {
                row(Scenario::Overload(load), format!("{work}-{wire}-{load}x"))
                    .targets(&[KeepsUp(0.9, TIMEOUT)])
            }));
            // Otherwise the load generator takes some of the handlers' processor time.
            if handler == Handler::Compute {
                let rpc = scheduled(Scenario::Overload(10.0)).handler(handler).over(transport);
                let row =
                    Rpc { is_apart: true, ..rpc }.named(&format!("cpu-{wire}-10x-apart"), systems);
                workloads.push(row.targets(&[KeepsUp(0.9, TIMEOUT)]));
            }
            // An HTTP/1.1 client floods with many connections, not with one.
            if transport != Transport::Http {
                floods.push(row(Scenario::Flood, format!("fairness-{work}-{wire}")));
            }
        }
    }
    workloads.extend(floods);
    let pauses = |hedged| scheduled(Scenario::Pauses { hedged }).handler(Handler::Query);
    workloads.push(pauses(false).named("hedging-off", OURS));
    workloads.push(pauses(true).named("hedging-on", OURS).base("hedging-off"));
    workloads
}

fn get(callers: usize) -> Rpc {
    calls(Message::Get, callers)
}

fn calls(message: Message, callers: usize) -> Rpc {
    let (transport, handler) = (Transport::Tcp, Handler::Ready);
    Rpc {
        message,
        callers,
        connections: 1,
        transport,
        handler,
        rate: None,
        is_apart: false,
        twist: None,
    }
}

impl Rpc {
    fn over(self, transport: Transport) -> Self {
        Self { transport, ..self }
    }

    fn handler(self, handler: Handler) -> Self {
        Self { handler, ..self }
    }

    fn connections(self, connections: usize) -> Self {
        Self { connections, ..self }
    }

    fn twist(self, twist: Twist) -> Self {
        Self { twist: Some(twist), ..self }
    }

    fn named(self, name: &str, systems: &[System]) -> Workload {
        Workload::new(name, Task::Rpc(self), systems)
    }
}

impl Local {
    fn named(self, name: &str, systems: &[System]) -> Workload {
        Workload::new(name, Task::Local(self), systems)
    }
}

impl Workload {
    fn new(name: &str, task: Task, systems: &[System]) -> Self {
        Self { name: name.into(), task, systems: systems.into(), targets: Vec::new(), base: None }
    }

    fn targets(self, targets: &[Target]) -> Self {
        Self { targets: targets.into(), ..self }
    }

    fn base(self, name: &str) -> Self {
        Self { base: Some(name.into()), ..self }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn names_are_unique_and_bases_come_first() {
        let mut seen = HashSet::new();
        for workload in Suite::ALL.into_iter().flat_map(Suite::workloads) {
            assert!(workload.base.iter().all(|base| seen.contains(base)), "{workload:?}");
            assert!(seen.insert(workload.name.clone()), "{workload:?}");
        }
    }

    #[test]
    fn every_rival_with_a_target_is_measured() {
        for workload in Suite::ALL.into_iter().flat_map(Suite::workloads) {
            for target in &workload.targets {
                let measured = |rival| workload.systems.contains(rival);
                assert!(target.rivals().iter().all(measured), "{workload:?}");
            }
        }
    }
}
