//! The negotiation that opens Java's `SaslSocketServer` transport. Only ANONYMOUS is offered.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::net::socket::Socket;
use avro_ipc::proto::framing::foreign;
use avro_ipc::proto::framing::invalid_data;

const START: u8 = 0;
const FAIL: u8 = 2;
const COMPLETE: u8 = 3;
const ANONYMOUS: &[u8] = b"ANONYMOUS";
/// RFC 4422's bound on the name of a mechanism.
const MAX_MECHANISM: u32 = 20;
const MAX_PAYLOAD: u32 = 64 * 1024;

pub(crate) async fn initiate(socket: &mut Socket) -> io::Result<()> {
    // The payload is a free trace string. Java sends the user's login name; we keep that private.
    send(socket, START, &[ANONYMOUS, b"avro-ipc"]).await?;
    match socket.read_u8().await? {
        COMPLETE => read_field(socket, MAX_PAYLOAD).await.map(drop),
        FAIL => {
            let reason = read_field(socket, MAX_PAYLOAD).await?;
            let reason = String::from_utf8_lossy(&reason);
            Err(io::Error::other(format!("the server refused SASL ANONYMOUS: {reason}")))
        }
        other => {
            let mut beginning = [other; foreign::SAMPLE];
            let more = socket.read(&mut beginning[1..]).await?;
            Err(foreign::error(&beginning[..=more]))
        }
    }
}

/// Fails with `InvalidData` if the client does not speak SASL at all.
pub(crate) async fn accept(socket: &mut Socket) -> io::Result<()> {
    if socket.read_u8().await? != START {
        return Err(invalid_data("the client did not begin with SASL"));
    }
    let mechanism = read_field(socket, MAX_MECHANISM).await?;
    if mechanism.is_empty() {
        return Err(invalid_data("the client named no SASL mechanism"));
    }
    read_field(socket, MAX_PAYLOAD).await?;
    if mechanism.eq_ignore_ascii_case(ANONYMOUS) {
        // Java's client waits for this before its first request.
        return send(socket, COMPLETE, &[b""]).await;
    }
    let refusal =
        format!("Wrong mechanism: {}; only ANONYMOUS is supported", mechanism.escape_ascii());
    send(socket, FAIL, &[refusal.as_bytes()]).await?;
    Err(io::Error::other(refusal))
}

async fn send(socket: &mut Socket, status: u8, fields: &[&[u8]]) -> io::Result<()> {
    let mut frame = vec![status];
    for field in fields {
        frame.extend((field.len() as u32).to_be_bytes());
        frame.extend(*field);
    }
    socket.write_all(&frame).await?;
    socket.flush().await
}

async fn read_field(socket: &mut Socket, limit: u32) -> io::Result<Vec<u8>> {
    let size = socket.read_u32().await?;
    if size > limit {
        return Err(invalid_data(format!(
            "a SASL field of {size} bytes is over the limit of {limit}"
        )));
    }
    let mut field = vec![0; size as usize];
    socket.read_exact(&mut field).await?;
    Ok(field)
}
