//! A service defined by a Rust trait, with the `.avpr` text that a Java peer would compile.

use avro_ipc::{Avro, Channel};

#[derive(Avro, Debug)]
struct Greeting {
    message: String,
}

#[derive(Avro, Debug)]
#[avro(error)]
struct Curse {
    reason: String,
}

#[avro_ipc::service(namespace = "com.example")]
trait Hello {
    /// Answers a greeting in kind.
    async fn hello(&self, greeting: Greeting) -> Result<Greeting, Curse>;
    #[avro(one_way)]
    async fn wave(&self, times: i32);
}

struct Host;

impl Hello for Host {
    async fn hello(&self, greeting: Greeting) -> Result<Greeting, Curse> {
        if greeting.message.is_empty() {
            return Err(Curse { reason: "silence".into() });
        }
        Ok(Greeting { message: format!("{} to you too", greeting.message) })
    }

    async fn wave(&self, times: i32) {
        println!("waved at {times} times");
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("{}", HelloServer::protocol().text());
    let host = HelloClient::new(Channel::in_memory(HelloServer::new(Host)));
    host.wave(2).await?;
    println!("{:?}", host.hello(Greeting { message: "good day".into() }).await);
    println!("{:?}", host.hello(Greeting { message: String::new() }).await);
    Ok(())
}
