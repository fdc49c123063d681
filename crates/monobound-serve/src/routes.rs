//! From an HTTP request to a call of the [`Api`], within the limits.

use std::io;
use std::str::FromStr;
use std::sync::Arc;

use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{ACCEPT_ENCODING, ALLOW, CONNECTION, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use hyper::http::request::Parts;
use hyper::{Request, Response, StatusCode};
use monobound::{OnError, ScoreOptions};
use tokio::time::timeout;

use crate::api::Api;
use crate::clients::Exchange;
use crate::reply::{Refusal, Reply, json};
use crate::workers::{Job, Workers};
use crate::{Access, body, limits};

pub struct Router {
    api: Arc<Api>,
    access: Access,
    workers: Workers,
}

/// What a request with rows asks of them.
enum Question {
    Predict(ScoreOptions),
    Explain,
    /// With the most plans for a row.
    Recourse(usize),
    /// With the feature's name.
    Offer(String),
}

/// The methods that a path takes, as the header `Allow` lists them. hyper leaves out the body of an answer to HEAD.
fn methods_of(path: &str) -> Option<&'static str> {
    match path {
        "/predict" | "/explain" | "/recourse" | "/offer" => Some("POST"),
        "/health" | "/model" | "/openapi.json" => Some("GET, HEAD"),
        _ => None,
    }
}

impl Router {
    pub fn new(api: Api, access: Access) -> io::Result<Self> {
        Ok(Self { api: Arc::new(api), access, workers: Workers::new()? })
    }

    pub async fn answer(&self, request: Request<Incoming>, mut exchange: Exchange) -> Response<Full<Bytes>> {
        let (head, mut body) = request.into_parts();
        let reply = self.route(&head, &mut body, &mut exchange).await;
        if !body.is_end_stream() {
            // Closing on a client that is still sending would reset the connection, and lose it the answer.
            tokio::spawn(timeout(limits::READING, async move { while let Some(Ok(_)) = body.frame().await {} }));
        }
        let (mut status, mut answer) = reply.map_or_else(Refusal::into_answer, |answer| (StatusCode::OK, answer));
        if let Err(refusal) = exchange.hold(answer.len()) {
            (status, answer) = refusal.into_answer();
        }
        let mut response = Response::builder().status(status).header(CONTENT_TYPE, "application/json");
        if status != StatusCode::UNAUTHORIZED {
            response =
                response.header("monobound-model", &self.api.fingerprint).header("monobound-policy", &self.api.policy);
        }
        if exchange.should_make_way() {
            response = response.header(CONNECTION, "close");
        }
        let response = match (status, methods_of(head.uri.path())) {
            (StatusCode::UNAUTHORIZED, _) => response.header(WWW_AUTHENTICATE, "Bearer"),
            (StatusCode::METHOD_NOT_ALLOWED, Some(methods)) => response.header(ALLOW, methods),
            (StatusCode::UNSUPPORTED_MEDIA_TYPE, _) => response.header(ACCEPT_ENCODING, "identity"),
            (StatusCode::SERVICE_UNAVAILABLE, _) => response.header(RETRY_AFTER, "1"),
            _ => response,
        };
        response.body(Full::new(exchange.ending_with(answer))).expect("the headers are plain ASCII")
    }

    async fn route(&self, head: &Parts, body: &mut Incoming, exchange: &mut Exchange) -> Reply {
        let path = head.uri.path();
        // A load balancer's probe has no token.
        if path != "/health" {
            self.access.admit(&head.headers)?;
        }
        let unknown = "there is no such path; the service has /predict, /explain, /recourse, /offer, /model, /health and \
                       /openapi.json";
        let methods = methods_of(path).ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, unknown))?;
        if !methods.split(", ").any(|method| head.method == method) {
            return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, format!("{path} takes {methods}")));
        }
        let query = head.uri.query().unwrap_or_default();
        let question = match path {
            "/predict" => Question::Predict(score_options(query)?),
            "/recourse" if query.is_empty() => Question::Recourse(1),
            "/recourse" => Question::Recourse(only_parameter(query, "plans", "N")?),
            "/offer" => Question::Offer(only_parameter(query, "feature", "NAME")?),
            "/explain" if query.is_empty() => Question::Explain,
            "/explain" => return Err(Refusal::malformed("/explain takes no parameters")),
            "/model" => return Ok(self.api.model_facts.clone()),
            "/openapi.json" => return Ok(self.api.description.clone()),
            _ => return Ok(json(&serde_json::json!({ "status": "ok", "fingerprint": self.api.fingerprint }))),
        };
        let (api, body) = (self.api.clone(), body::read(&head.headers, body, exchange).await?);
        let looks_short = body.len() <= api.short_bytes;
        let job: Job = Arc::new(move |progress| match &question {
            Question::Predict(options) => api.predict(body::parse(&body)?, *options, progress),
            Question::Explain => api.explain(body::parse(&body)?, progress),
            Question::Recourse(most) => api.recourse(body::parse(&body)?, *most, progress),
            Question::Offer(feature) => api.offer(body::parse(&body)?, feature, progress),
        });
        exchange.during(self.workers.run(job, looks_short)).await
    }
}

fn only_parameter<T: FromStr>(query: &str, name: &str, placeholder: &str) -> Result<T, Refusal> {
    let value = match &Vec::from_iter(form_urlencoded::parse(query.as_bytes()))[..] {
        [(key, value)] if key == name => value.parse().ok(),
        _ => None,
    };
    value.ok_or_else(|| Refusal::malformed(format!("the one parameter is {name}={placeholder}")))
}

/// An unknown parameter is refused, so that nobody believes that they have changed the policy or the budget.
fn score_options(query: &str) -> Result<ScoreOptions, Refusal> {
    let mut options = ScoreOptions::default();
    options.on_error = OnError::Refer;
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        match parameter.to_ascii_lowercase().split_once('=').unwrap_or((parameter, "true")) {
            ("witness", flag @ ("true" | "1" | "false" | "0")) => {
                options.columns.witness = matches!(flag, "true" | "1")
            }
            ("reasons", count) if count.parse().is_ok_and(|count: usize| count <= limits::REASONS) => {
                options.reasons = count.parse().unwrap_or_default();
            }
            _ => {
                return Err(Refusal::malformed(format!(
                    "the parameters are witness=true and reasons=N, up to {}; the policy and the search are set when the \
                     service starts",
                    limits::REASONS
                )));
            }
        }
    }
    Ok(options)
}
