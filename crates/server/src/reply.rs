use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use canon_hash::Value;
use diagnostic::Error;
use serde::Serialize;

/// A JSON reply in canonical form, so that what was hashed is what the client reads.
pub(crate) struct Json(Vec<u8>);

impl Json {
    pub(crate) fn of<T: Serialize + ?Sized>(value: &T) -> Result<Self, Error> {
        Ok(Self(canon_hash::to_vec(value)?))
    }
}

impl From<&Value> for Json {
    fn from(value: &Value) -> Self {
        Self(value.to_string().into_bytes())
    }
}

impl IntoResponse for Json {
    fn into_response(self) -> Response {
        let kind = HeaderValue::from_static("application/json");
        ([(header::CONTENT_TYPE, kind)], self.0).into_response()
    }
}
