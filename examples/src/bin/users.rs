//! Starts the user service on a free port and calls it.

use avro_ipc::CallError;
use avro_ipc_transports::{Server, connect};
use examples::users::{GetUserError, User, UserServiceClient, UserServiceServer, Users};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = Server::bind("netty://127.0.0.1:0").await?;
    let url = server.url().to_owned();
    println!("listening on {url}");
    tokio::spawn(server.serve(UserServiceServer::new(Users::default())));

    let users = UserServiceClient::new(connect(url).await?);
    let id = users.create_user(User { id: 1001, name: "guest".into(), email: None }).await?;
    println!("created user {id}");
    println!("fetched {:?}", users.get_user(id).await?);
    match users.get_user(7).await {
        Err(CallError::Declared(GetUserError::UserNotFound(error))) => {
            println!("there is no user {}", error.user_id)
        }
        other => return Err(format!("expected UserNotFound, got {other:?}").into()),
    }
    Ok(())
}
