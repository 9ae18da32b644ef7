//! The JSON front, on axum.

use avro_ipc::{CallError, Health, Status};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::{Deserialize, Serialize};

use crate::auth;
use crate::protocols::{OrdersClient, PlaceError};

#[derive(Deserialize)]
struct Order {
    customer: String,
    sku: String,
    count: i32,
}

#[derive(Serialize)]
struct Receipt {
    cents: i64,
}

pub(crate) fn routes(orders: OrdersClient, health: Health) -> Router {
    let ready = move || match health.is_ready() {
        true => std::future::ready(StatusCode::OK),
        false => std::future::ready(StatusCode::SERVICE_UNAVAILABLE),
    };
    Router::new().route("/orders", post(place)).route("/ready", get(ready)).with_state(orders)
}

async fn place(
    State(orders): State<OrdersClient>,
    headers: HeaderMap,
    Json(order): Json<Order>,
) -> Result<Json<Receipt>, (StatusCode, String)> {
    let token = headers.get(auth::KEY).map_or(&[][..], |token| token.as_bytes());
    match orders.place(&order.customer, &order.sku, order.count).metadata(auth::KEY, token).await {
        Ok(cents) => Ok(Json(Receipt { cents })),
        Err(error) => Err((code_of(&error), error.to_string())),
    }
}

fn code_of(error: &CallError<PlaceError>) -> StatusCode {
    match error {
        CallError::Declared(PlaceError::UnknownItem(_)) => StatusCode::NOT_FOUND,
        CallError::Declared(_) => StatusCode::CONFLICT,
        CallError::Failed(error) => match error.status() {
            Status::InvalidArgument => StatusCode::BAD_REQUEST,
            Status::Unauthenticated => StatusCode::UNAUTHORIZED,
            Status::PermissionDenied => StatusCode::FORBIDDEN,
            Status::DeadlineExceeded => StatusCode::GATEWAY_TIMEOUT,
            _ => StatusCode::BAD_GATEWAY,
        },
    }
}
