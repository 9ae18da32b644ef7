//! Running gRPC requests as the calls of a stateless connection.

use bytes::Bytes;
use http::HeaderMap;
use tokio::time::Instant;

use super::StatelessConnection;
use crate::proto::grpc::{Response, Route};
use crate::proto::handshake::Offer;
use crate::proto::memory::{Charge, Usage};
use crate::proto::server::Job;
use crate::{Error, Peer};

impl StatelessConnection {
    /// Finds what a gRPC request with this path and these headers asks for.
    ///
    /// # Errors
    /// Fails if the server has no such service.
    pub fn route_grpc(&self, path: &str, headers: &HeaderMap) -> Result<Route, Error> {
        let checks_names = self.dispatcher.acceptor().0.responder.checks_names;
        Route::find(path, headers, self.offers(), checks_names)
    }

    /// Like [`answer_since`](Self::answer_since), for the message of a gRPC request. The request's
    /// headers must be in `peer`.
    pub async fn answer_grpc(
        &self,
        began_at: Instant,
        peer: Peer,
        route: &Route,
        message: Bytes,
    ) -> (Response, Charge) {
        let response = self.respond(began_at, peer, route, message).await;
        let response = response.unwrap_or_else(|error| Response::refusal(&error));
        let charge = self.account().charge_for(Usage::Replies, response.size());
        (response, charge)
    }

    /// Fails only before anything has run.
    async fn respond(
        &self,
        began_at: Instant,
        peer: Peer,
        route: &Route,
        mut message: Bytes,
    ) -> Result<Response, Error> {
        let acceptor = self.dispatcher.acceptor();
        if let Some(report) = route.check_health(&message, self.offers(), acceptor.health())? {
            return Ok(report);
        }
        let head = route.head(peer.http_headers().unwrap_or(&HeaderMap::new()), &mut message)?;
        let mut is_one_way = false;
        let prepare = |job: &mut Job| {
            is_one_way = job.request().context().is_one_way;
            route.complete(job, message)
        };
        let (answer, _charge) = self.answer_with(began_at, peer, head, prepare).await;
        Ok(route.respond(&answer, is_one_way, acceptor.limits()))
    }

    fn offers(&self) -> impl Iterator<Item = &Offer> + Clone {
        self.dispatcher.acceptor().0.responder.services.iter().map(|service| &service.offer)
    }
}
