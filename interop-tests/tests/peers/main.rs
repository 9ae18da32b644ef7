//! avro-ipc against real peers. docs/peers.md has the table of what runs here.

mod avro_js;
mod avsc;
mod called_by_peers;
mod calling_peers;
mod camel;
mod certificates;
mod corpus;
mod depot;
mod evolution;
mod flume;
mod generated_java;
mod grpc;
mod idl;
mod manual;
mod nginx;
mod probe;
mod reflection;
mod router;
mod storage;
mod support;
mod transports;
mod udp;
mod yaq;
