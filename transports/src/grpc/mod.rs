//! Avro over gRPC. Its connections are those of [`crate::http`], and `avro_ipc::proto::grpc` knows
//! what goes in headers and messages.

mod body;
pub(crate) mod client;
pub(crate) mod server;
