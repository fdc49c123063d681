//! A body of JSON, or the reason why there is none.

use std::io;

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

    pub fn busy() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the service has too many large requests in hand; try again shortly")
    }

    pub fn into_answer(self) -> (StatusCode, Bytes) {
        (self.status, json(&serde_json::json!({ "error": self.message })))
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

/// It is measured first, since a buffer that grows to megabytes leaves several times as much garbage.
pub fn json(answer: &impl Serialize) -> Bytes {
    struct Length(usize);
    impl io::Write for Length {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut length = Length(0);
    let measured = serde_json::to_writer(&mut length, answer);
    let mut text = Vec::with_capacity(length.0);
    measured.and_then(|()| serde_json::to_writer(&mut text, answer)).expect("an answer has only text keys");
    text.into()
}
