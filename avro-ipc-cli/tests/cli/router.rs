//! `--service`, against a server that has several.

use avro_ipc::Router;
use avro_ipc::dynamic::DynamicServer;
use avro_ipc::schema::Protocol;
use avro_ipc_transports::Server;

use crate::program::Scratch;

fn service(name: &'static str) -> DynamicServer {
    let messages = r#"{"get":{"request":[],"response":"string"}}"#;
    let text = format!(r#"{{"protocol":"shop.{name}","messages":{messages}}}"#);
    DynamicServer::new(Protocol::parse(&text).unwrap(), move |_| async move { Ok(name.into()) })
}

#[test]
fn the_first_service_is_chosen_unless_another_is_named() {
    let (scratch, runtime) = (Scratch::new(), tokio::runtime::Runtime::new().unwrap());
    for url in ["netty://127.0.0.1:0", "http://127.0.0.1:0", "grpc://127.0.0.1:0"] {
        let server = runtime.block_on(Server::bind(url)).unwrap();
        let url = server.url().to_owned();
        runtime.spawn(server.serve(Router::new().route(service("Orders")).route(service("Stock"))));
        assert_eq!(scratch.run(&["call", &url, "get"]).ok().trim(), r#""Orders""#);
        assert_eq!(
            scratch.run(&["call", &url, "get", "--service", "Stock"]).ok().trim(),
            r#""Stock""#
        );
        assert!(scratch.run(&["describe", &url, "--service", "shop.Stock"]).ok().contains("Stock"));
        assert_eq!(scratch.run(&["ping", &url]).ok().trim(), "ready");
        let unknown = scratch.run(&["ping", &url, "--service", "Billing"]);
        assert!(
            unknown.status != 0 && unknown.err.contains("shop.Orders, shop.Stock"),
            "{unknown:?}"
        );
    }
}
