//! A request's body: read within the limits, and checked to be JSON.

use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::{Body, Incoming};
use hyper::header::{CONTENT_ENCODING, HeaderMap};
use serde_json::value::RawValue;
use tokio::time::timeout;

use crate::clients::Exchange;
use crate::limits;
use crate::reply::Refusal;

const NOT_FINITE: &str = "JSON has no NaN or Infinity; send null for a missing value";
const MARKED: &str = "it starts with a byte-order mark; send UTF-8 without one";
const COMPRESSED: &str = "it is compressed; send it as plain text, without gzip or the like";
/// What programs commonly send where JSON is due.
const CAUSES: [(&[u8], &str); 7] = [
    (b"NaN", NOT_FINITE),
    (b"Infinity", NOT_FINITE),
    (b"\xef\xbb\xbf", MARKED),
    (b"\xff\xfe", MARKED),
    (b"\xfe\xff", MARKED),
    (b"\x1f\x8b", COMPRESSED),
    (b"\x28\xb5\x2f\xfd", COMPRESSED),
];

pub async fn read(headers: &HeaderMap, body: &mut Incoming, exchange: &mut Exchange) -> Result<Vec<u8>, Refusal> {
    if let Some(coding) =
        headers.get(CONTENT_ENCODING).filter(|coding| !coding.as_bytes().eq_ignore_ascii_case(b"identity"))
    {
        let message = format!("the body has the Content-Encoding {coding:?}; send it uncompressed");
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
    }
    let gather = async {
        let mut bytes = Vec::new();
        // Growing a buffer leaves garbage, so a length that is announced is set aside at once.
        reserve(&mut bytes, body.size_hint().lower().try_into().unwrap_or(usize::MAX), exchange)?;
        while let Some(frame) = body.frame().await {
            let data = frame.map_err(|_| Refusal::malformed("the body was cut short"))?.into_data().unwrap_or_default();
            reserve(&mut bytes, data.len(), exchange)?;
            bytes.extend_from_slice(&data);
        }
        Ok(bytes)
    };
    let too_slow = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, format!("the body took over {:?}", limits::READING));
    timeout(limits::READING, gather).await.map_err(too_slow)?
}

fn reserve(bytes: &mut Vec<u8>, more: usize, exchange: &mut Exchange) -> Result<(), Refusal> {
    if more > limits::BODY_BYTES - bytes.len() {
        return Err(Refusal::too_large(format!("a body may hold {} bytes; send fewer rows", limits::BODY_BYTES)));
    }
    if more > bytes.capacity() - bytes.len() {
        let capacity = (bytes.len() + more).max(2 * bytes.len()).min(limits::BODY_BYTES);
        exchange.hold(capacity)?;
        bytes.reserve_exact(capacity - bytes.len());
    }
    Ok(())
}

/// The body's one value, as text. A tree of it could take thirty times the body's memory.
pub fn parse(body: &[u8]) -> Result<&RawValue, Refusal> {
    serde_json::from_slice(body).map_err(|error| {
        // The parser counts both from 1, and its columns are bytes.
        let line = body.split(|&byte| byte == b'\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
        let found = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
        let cause = CAUSES.iter().find(|(start, _)| found.starts_with(start)).map(|(_, cause)| format!(": {cause}"));
        Refusal::malformed(format!("the body is not JSON ({error}){}", cause.unwrap_or_default()))
    })
}
