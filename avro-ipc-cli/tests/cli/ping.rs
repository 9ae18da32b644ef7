//! `ping`.

use avro_ipc::dynamic::{DynamicServer, Value};
use avro_ipc::schema::Protocol;
use avro_ipc_transports::Server;

use crate::program::Scratch;

#[test]
fn the_exit_status_tells_ready_from_not_ready_from_away() {
    let (scratch, runtime) = (Scratch::new(), tokio::runtime::Runtime::new().unwrap());
    let text = r#"{"protocol":"P","messages":{"m":{"request":[],"response":"null"}}}"#;
    for url in
        ["netty://127.0.0.1:0", "http://127.0.0.1:0", "grpc://127.0.0.1:0", "avro://127.0.0.1:0"]
    {
        let server = runtime.block_on(Server::bind(url)).unwrap();
        let (url, health) = (server.url().to_owned(), server.health());
        let service =
            DynamicServer::new(Protocol::parse(text).unwrap(), |_| async { Ok(Value::Null) });
        let serving = runtime.spawn(server.serve(service));
        health.set_ready(false);
        assert_eq!(scratch.run(&["ping", &url]).fails(1, "the server is not ready"), "");
        health.set_ready(true);
        assert_eq!(scratch.run(&["ping", &url]).ok().trim(), "ready");
        serving.abort();
        runtime.block_on(serving).unwrap_err();
        scratch.run(&["ping", &url]).fails(3, "127.0.0.1");
    }
}
