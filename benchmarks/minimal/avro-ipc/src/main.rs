//! The least that serves and calls one message with avro-ipc.

use avro_ipc_transports::{Server, connect};

#[avro_ipc::service]
trait Echo {
    async fn echo(&self, text: String) -> String;
}

struct Service;

impl Echo for Service {
    async fn echo(&self, text: String) -> String {
        text
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = Server::bind("netty://127.0.0.1:0").await?;
    let url = server.url().to_owned();
    tokio::spawn(server.serve(EchoServer::new(Service)));

    let client = EchoClient::new(connect(&url).await?);
    println!("{}", client.echo("hello").await?);
    Ok(())
}
