//! A refusal or failure, in OpenAI's error shape.

use std::fmt::Display;

use http::StatusCode;
use serde_json::{Value, json};

pub(crate) type Result<T> = std::result::Result<T, ApiError>;

#[derive(Debug)]
pub(crate) struct ApiError {
    pub(crate) status: StatusCode,
    code: &'static str,
    /// The place in the request that is at fault.
    param: Option<String>,
    message: String,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, code: &'static str, message: impl Display) -> Self {
        Self { status, code, param: None, message: message.to_string() }
    }

    /// A 400, which clients do not retry, for the field at `place`.
    pub(crate) fn invalid(place: &str, cause: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_value", cause).at(place)
    }

    pub(crate) fn internal(cause: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "server_error", cause)
    }

    pub(crate) fn at(self, place: &str) -> Self {
        Self { message: format!("{place}: {}", self.message), param: Some(place.into()), ..self }
    }

    pub(crate) fn code(self, code: &'static str) -> Self {
        Self { code, ..self }
    }

    /// What goes under `error`.
    pub(crate) fn json(&self) -> Value {
        let kind = match self.status {
            StatusCode::TOO_MANY_REQUESTS => "rate_limit_error",
            status if status.is_server_error() => "server_error",
            _ => "invalid_request_error",
        };
        json!({"message": self.message, "type": kind, "param": self.param, "code": self.code})
    }
}
