//! The least that serves and calls one method with tonic.

use tonic::transport::{Server, server::TcpIncoming};
use tonic::{Request, Response, Status};

include!(concat!(env!("OUT_DIR"), "/minimal.Echo.rs"));

struct Service;

#[tonic::async_trait]
impl echo_server::Echo for Service {
    async fn echo(&self, request: Request<String>) -> Result<Response<String>, Status> {
        Ok(Response::new(request.into_inner()))
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let incoming = TcpIncoming::bind("127.0.0.1:0".parse()?)?;
    let url = format!("http://{}", incoming.local_addr()?);
    let service = echo_server::EchoServer::new(Service);
    tokio::spawn(Server::builder().serve_with_incoming(service, incoming));

    let mut client = echo_client::EchoClient::connect(url).await?;
    println!("{}", client.echo("hello".to_owned()).await?.into_inner());
    Ok(())
}
