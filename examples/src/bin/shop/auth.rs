//! A layer that lets a caller act only for the customer whose token it has.

use avro_ipc::layer::Next;
use avro_ipc::{Error, Reply, Request, Status, SystemError};
use subtle::ConstantTimeEq;

/// The key of the token in a call's metadata.
pub(crate) const KEY: &str = "authorization";
/// The token with which the services call each other, for any customer.
pub(crate) const STAFF: &str = "staff-token";
/// A real shop would look tokens up, and take them only over TLS.
const TOKENS: [(&str, Option<&str>); 3] =
    [(STAFF, None), ("first-token", Some("first")), ("second-token", Some("second"))];

/// Guards every message that has a parameter called `customer`, in whichever service.
pub(crate) async fn authorize(mut request: Request, next: Next) -> Result<Reply, Error> {
    let parameters = request.message().request().root().as_record();
    if parameters.is_some_and(|record| record.fields().any(|field| field.name() == "customer")) {
        let offered = request.metadata().get(KEY).unwrap_or_default();
        let known = TOKENS.iter().find(|(token, _)| offered.ct_eq(token.as_bytes()).into());
        let Some((_, owner)) = known else {
            return Err(SystemError::refusal(Status::Unauthenticated, "a token is needed").into());
        };
        let customer: String = request.parameter("customer").await?;
        if owner.is_some_and(|owner| owner != customer) {
            let text = "the token is another customer's";
            return Err(SystemError::refusal(Status::PermissionDenied, text).into());
        }
    }
    next.run(request).await
}

#[cfg(test)]
mod tests {
    use avro_ipc::Channel;
    use avro_ipc::layer::from_fn;

    use super::*;
    use crate::protocols::{InventoryClient, InventoryServer};
    use crate::services::Shelves;

    #[tokio::test]
    async fn a_token_is_good_for_its_own_customer_only() {
        let server = InventoryServer::new(Shelves::with([("tea", 9)])).layer(from_fn(authorize));
        let inventory = InventoryClient::new(Channel::in_memory(server));
        for (token, expected) in [
            ("first-token", None),
            (STAFF, None),
            ("second-token", Some(Status::PermissionDenied)),
            ("", Some(Status::Unauthenticated)),
        ] {
            let result = inventory.reserve("first", "tea", 1).metadata(KEY, token).await;
            assert_eq!(result.err().map(|error| error.failure().unwrap().status()), expected);
        }
    }
}
