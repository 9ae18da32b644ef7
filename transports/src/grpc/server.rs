//! Answering one gRPC request.

use std::io;

use avro_ipc::proto::grpc::{self, Route, is_grpc};
use avro_ipc::{Error, ErrorKind, Peer, Status};
use http::{Method, Request, Response, StatusCode, Version};
use hyper::body::Incoming;
use tokio::time::Instant;

use super::body::{self, Encoding};
use crate::http::body::{BodyReader, Unread};
use crate::http::chunks::Chunks;
use crate::http::server::exchange::{Exchanges, plain_text};

const NOT_GRPC: &str = "this port speaks gRPC (grpc:// or grpc+tls://), which takes a POST over \
                        HTTP/2 with the content type application/grpc";

pub(crate) async fn respond(
    exchanges: &Exchanges,
    peer: Peer,
    request: Request<Incoming>,
) -> Response<Chunks> {
    let (began_at, headers) = (Instant::now(), request.headers());
    if request.method() != Method::POST || request.version() != Version::HTTP_2 || !is_grpc(headers)
    {
        return plain_text(StatusCode::UNSUPPORTED_MEDIA_TYPE, NOT_GRPC);
    }
    // The head alone decides this, since the body of a streaming call may never end.
    let route = exchanges.calls.route_grpc(request.uri().path(), headers);
    let head = route.and_then(|route| Ok((route, Encoding::of(headers)?)));
    let (peer, headers, mut body) = exchanges.open(peer, request);
    let (route, message) = match receive(exchanges, head, &mut body).await {
        Ok(received) => received,
        Err((error, has_more)) => {
            if has_more {
                tokio::spawn(body.discard());
            }
            return response_of(grpc::Response::refusal(&error));
        }
    };
    // From here on the call is charged for the headers.
    drop((body, headers));
    let (response, charge) = exchanges.calls.answer_grpc(began_at, peer, &route, message).await;
    let download = exchanges.downloads.admit(response.size()).await;
    response_of(response).map(|body| body.holding((charge, download)))
}

/// With an error comes whether the rest of the body is to be read, so that its sender is not reset.
async fn receive(
    exchanges: &Exchanges,
    head: Result<(Route, Encoding), Error>,
    body: &mut BodyReader<Incoming>,
) -> Result<(Route, bytes::Bytes), (Error, bool)> {
    let ((route, encoding), account) = (head.map_err(|it| (it, true))?, exchanges.calls.account());
    let read = async {
        let may_wait = exchanges.admit(true).await?;
        body::message(body, encoding, &exchanges.limits, account, may_wait).await
    };
    let error = match read.await {
        Ok(Some(message)) => return Ok((route, message)),
        Ok(None) => Error::new(ErrorKind::Malformed, "the request has no message"),
        Err(Unread::Refused(error)) => return Err((error, true)),
        Err(Unread::NoRoom) => {
            account.budget().exhausted("another request").with_status(Status::ResourceExhausted)
        }
        Err(Unread::Broken(cause)) if cause.kind() == io::ErrorKind::TimedOut => {
            Error::new(ErrorKind::Timeout, cause.to_string())
        }
        Err(Unread::Broken(cause)) => Error::new(ErrorKind::Malformed, cause.to_string()),
    };
    Err((error, false))
}

fn response_of(grpc::Response { headers, body }: grpc::Response) -> Response<Chunks> {
    let body = body.map(|(message, trailers)| Chunks::from(message).with_trailers(trailers));
    let mut response = Response::new(body.unwrap_or_default());
    *response.headers_mut() = headers;
    response
}
