//! A layer that checks a token in the call's metadata, and tells the handler who is calling.

use avro_ipc::layer::{Next, from_fn};
use avro_ipc::{Channel, Context, Error, Reply, Request, SystemError};
use subtle::ConstantTimeEq;

/// A real service would look tokens up, and take them only over TLS.
const TOKEN: &str = "example-token";

struct Account(&'static str);

async fn authenticate(mut request: Request, next: Next) -> Result<Reply, Error> {
    let offered = request.metadata().get("authorization").unwrap_or_default();
    if !bool::from(offered.ct_eq(TOKEN.as_bytes())) {
        return Err(SystemError::new("the token is missing or wrong").into());
    }
    request.context_mut().extensions_mut().insert(Account("billing"));
    next.run(request).await
}

#[avro_ipc::service(namespace = "com.example")]
trait Identity {
    async fn whoami(&self, cx: &Context) -> Option<String>;
}

impl Identity for () {
    async fn whoami(&self, cx: &Context) -> Option<String> {
        cx.extensions().get().map(|Account(name)| (*name).to_owned())
    }
}

#[tokio::main]
async fn main() {
    let channel = Channel::in_memory(IdentityServer::new(()).layer(from_fn(authenticate)));
    println!("without a token: {:?}", IdentityClient::new(channel.clone()).whoami().await);
    let trusted = IdentityClient::new(channel.metadata("authorization", TOKEN));
    println!("with it: {:?}", trusted.whoami().await);
}
