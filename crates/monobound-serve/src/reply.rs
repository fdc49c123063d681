//! A body of JSON, or the reason why there is none.

use hyper::StatusCode;
use hyper::body::Bytes;
use serde::Serialize;

pub type Reply = Result<Bytes, Refusal>;

/// Why a whole request gets no answer.
pub struct Refusal {
    pub status: StatusCode,
    pub message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn malformed(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn too_large(message: impl Into<String>) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    }
}

impl From<monobound::Error> for Refusal {
    fn from(error: monobound::Error) -> Self {
        match error {
            monobound::Error::Option(_) | monobound::Error::Data { .. } => Self::malformed(error.to_string()),
            _ => Self::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
        }
    }
}

pub fn json(answer: &impl Serialize) -> Bytes {
    serde_json::to_vec(answer).expect("an answer has only text keys").into()
}
