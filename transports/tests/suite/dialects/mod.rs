//! Scripted peers that send what Apache's C#, Ruby and JavaScript libraries were seen to send.

mod avro_js;
mod csharp;
mod ruby;

use avro_ipc::codec::{DecodeLimits, Decoder};
use avro_ipc_transports::{Connector, Server};

use crate::support::assert_mentions;

fn reader(message: &[u8]) -> Decoder<'_> {
    Decoder::from_slice(message, DecodeLimits::default())
}

/// Reads past a call's metadata, and gives the name of its message.
fn message_name<'a>(input: &mut Decoder<'a>) -> &'a str {
    while let count @ 1.. = input.block_len().unwrap() {
        for _ in 0..count {
            input.str().and_then(|_| input.byte_slice()).unwrap();
        }
    }
    input.str().unwrap()
}

#[tokio::test]
async fn only_a_client_of_a_socket_or_of_http_chooses_a_dialect() {
    let error = Server::bind("socket://127.0.0.1:0?peer=ruby").await.unwrap_err();
    assert_mentions(&error, &["?peer= is for clients"]);
    for (url, fault) in [
        ("netty://127.0.0.1:1?peer=ruby", "only for socket://"),
        ("socket://127.0.0.1:1?peer=perl", "not one of ruby and avro-js"),
    ] {
        assert_mentions(&Connector::new().connect_lazy(url).unwrap_err(), &[fault]);
    }
}
