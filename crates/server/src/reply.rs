use std::marker::PhantomData;

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use canon_hash::Value;
use diagnostic::Error;
use serde::Serialize;

use crate::problem::Problem;

/// What most handlers return.
pub(crate) type Reply<T, const STATUS: u16 = 200> = Result<Json<T, STATUS>, Problem>;

/// A `T` as canonical JSON, so that what was hashed is what the client reads.
pub(crate) struct Json<T = Value, const STATUS: u16 = 200>(Vec<u8>, PhantomData<fn() -> T>);

impl<T: Serialize, const STATUS: u16> Json<T, STATUS> {
    pub(crate) fn of(value: &T) -> Result<Self, Error> {
        Ok(Self(canon_hash::to_vec(value)?, PhantomData))
    }
}

impl<T, const STATUS: u16> IntoResponse for Json<T, STATUS> {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(STATUS).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let kind = HeaderValue::from_static("application/json");
        (status, [(header::CONTENT_TYPE, kind)], self.0).into_response()
    }
}
