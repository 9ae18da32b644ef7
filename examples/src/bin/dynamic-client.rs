//! A client without generated code, which learns the protocol from the server.

use avro_ipc::dynamic::{DynamicClient, Value};
use avro_ipc_transports::{Server, connect};
use examples::users::{UserServiceServer, Users};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = Server::bind("netty://127.0.0.1:0").await?;
    let url = server.url().to_owned();
    tokio::spawn(server.serve(UserServiceServer::new(Users::default())));

    let client = DynamicClient::discover(connect(url).await?).await?;
    for message in client.protocol().messages() {
        println!("the server has {}", message.name());
    }
    let user = Value::object([("id", 1.into()), ("name", "guest".into())]);
    let id = client.call("createUser", &Value::object([("user", user)])).await?;
    println!("{}", client.call("getUser", &Value::object([("userId", id)])).await?);
    Ok(())
}
