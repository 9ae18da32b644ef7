//! The service of the captured conversations, which seed the `frames` and `handshake` targets.

use avro_ipc::Context;

avro_ipc::include_protocol!("../transports/tests/protocols/depot.avpr");

struct Handlers;

impl Depot for Handlers {
    async fn echo(&self, _: &Context, text: String) -> Result<String, EchoError> {
        if text == "refuse" { Err(Refused { code: 7 }.into()) } else { Ok(text) }
    }

    async fn note(&self, _: &Context, _: i32) {}
}

/// A server whose handlers never suspend.
pub fn server() -> DepotServer {
    DepotServer::new(Handlers)
}
