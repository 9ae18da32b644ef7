//! Sending one gRPC request, and reading its response.

use std::sync::Arc;

use avro_ipc::proto::framing::invalid_data;
use avro_ipc::proto::grpc::{is_grpc, write_call};
use avro_ipc::proto::handshake::Attempt;
use avro_ipc::proto::memory::Account;
use avro_ipc::{Error, Limits, Request};
use bytes::Bytes;
use http::{HeaderMap, Method, Response, Uri};
use hyper::body::Incoming;
use tokio::time::Instant;

use super::body::{self, Encoding};
use crate::http::body::{BodyReader, Progress, Unread};
use crate::http::chunks::Chunks;
use crate::settings::invalid;

/// The request for a call to the server at `url`, with the user's own `headers`.
pub(crate) fn request(
    (url, mut headers): (Uri, HeaderMap),
    attempt: &Attempt<'_>,
    call: &Request,
    limits: &Limits,
) -> Result<http::Request<Chunks>, Error> {
    let (path, body) = write_call(attempt, call, Instant::now(), &mut headers, limits)?;
    let url = http::uri::Builder::from(url).path_and_query(path).build();
    let mut request = http::Request::new(Chunks::from(body));
    *request.uri_mut() = url.map_err(|it| invalid(format!("the call has no valid path: {it}")))?;
    (*request.method_mut(), *request.headers_mut()) = (Method::POST, headers);
    Ok(request)
}

/// A response's headers and trailers together, and its message if it has one.
pub(crate) async fn receive(
    response: Response<Incoming>,
    progress: Progress,
    limits: &Limits,
    account: &Arc<Account>,
) -> Result<(HeaderMap, Option<Bytes>), Unread> {
    let (mut head, body) = response.into_parts();
    // A proxy that answers by itself may send a status and no content type.
    if !is_grpc(&head.headers) && !head.headers.contains_key("grpc-status") {
        return Err(Unread::Broken(invalid_data("the peer speaks HTTP, but not gRPC")));
    }
    let encoding = Encoding::of(&head.headers).map_err(Unread::Refused)?;
    // A gRPC server may send its headers before its handler has run.
    let mut body = BodyReader::new(body, progress, limits).patient();
    let message = body::message(&mut body, encoding, limits, account, || true).await?;
    head.headers.extend(body.into_trailers());
    Ok((head.headers, message))
}
