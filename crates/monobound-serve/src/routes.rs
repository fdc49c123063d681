//! From an HTTP request to a call of the [`Api`], within the limits.

use std::io;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{ALLOW, CONTENT_TYPE, WWW_AUTHENTICATE};
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, StatusCode};
use monobound::{OnError, Progress, ScoreOptions};
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::api::Api;
use crate::reply::{Refusal, Reply, json};
use crate::{Access, limits};

pub struct Router {
    api: Arc<Api>,
    access: Access,
    pool: ThreadPool,
}

/// The method that a path takes.
fn method_of(path: &str) -> Option<Method> {
    match path {
        "/predict" | "/explain" => Some(Method::POST),
        "/health" | "/model" | "/openapi.json" => Some(Method::GET),
        _ => None,
    }
}

impl Router {
    pub fn new(api: Api, access: Access) -> io::Result<Self> {
        let pool = ThreadPoolBuilder::new().num_threads(rayon::current_num_threads()).build();
        Ok(Self { api: Arc::new(api), access, pool: pool.map_err(io::Error::other)? })
    }

    pub async fn answer(&self, request: Request<Incoming>) -> Response<Full<Bytes>> {
        let (head, mut body) = request.into_parts();
        let reply = self.route(&head, &mut body).await;
        if !body.is_end_stream() {
            // Closing on a client that is still sending would reset the connection, and lose it the answer.
            tokio::spawn(timeout(limits::READING, async move { while let Some(Ok(_)) = body.frame().await {} }));
        }
        let (status, body) = match reply {
            Ok(body) => (StatusCode::OK, body),
            Err(Refusal { status, message }) => (status, json(&serde_json::json!({ "error": message }))),
        };
        let response = Response::builder().status(status).header(CONTENT_TYPE, "application/json");
        let response = match (status, method_of(head.uri.path())) {
            (StatusCode::UNAUTHORIZED, _) => response.header(WWW_AUTHENTICATE, "Bearer"),
            (StatusCode::METHOD_NOT_ALLOWED, Some(method)) => response.header(ALLOW, method.as_str()),
            _ => response.header("monobound-model", &self.api.fingerprint).header("monobound-policy", &self.api.policy),
        };
        response.body(Full::new(body)).expect("the headers are plain ASCII")
    }

    async fn route(&self, head: &Parts, body: &mut Incoming) -> Reply {
        let path = head.uri.path();
        // A load balancer's probe has no token.
        if path != "/health" {
            self.access.admit(&head.headers)?;
        }
        let unknown = "there is no such path; the service has /predict, /explain, /model, /health and /openapi.json";
        let method = method_of(path).ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, unknown))?;
        if head.method != method {
            return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, format!("{path} takes {method}")));
        }
        let query = head.uri.query().unwrap_or_default();
        match path {
            "/predict" => {
                let (options, body) = (score_options(query)?, read(body).await?);
                self.work(move |api, progress| api.predict(&body, options, progress)).await
            }
            "/explain" if !query.is_empty() => Err(Refusal::malformed("/explain takes no parameters")),
            "/explain" => {
                let body = read(body).await?;
                self.work(move |api, progress| api.explain(&body, progress)).await
            }
            "/model" => Ok(self.api.model_facts.clone()),
            "/openapi.json" => Ok(self.api.description.clone()),
            _ => Ok(json(&serde_json::json!({ "status": "ok", "fingerprint": self.api.fingerprint }))),
        }
    }

    /// Runs a job on the pool. It is cancelled when its time is up, or its client leaves.
    async fn work(&self, job: impl FnOnce(&Api, &dyn Progress) -> Reply + Send + 'static) -> Reply {
        let ((sender, receiver), api) = (oneshot::channel(), self.api.clone());
        self.pool.spawn(move || {
            let progress = |_| if sender.is_closed() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
            // A panic would otherwise abort the process, with every other request in it.
            if let Some(Ok(reply)) =
                (!sender.is_closed()).then(|| catch_unwind(AssertUnwindSafe(|| job(&api, &progress))))
            {
                _ = sender.send(reply);
            }
        });
        match timeout(limits::WORKING, receiver).await {
            Ok(Ok(reply)) => reply,
            Ok(Err(_)) => Err(Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "the service failed on this request")),
            Err(_) => Err(Refusal::new(
                StatusCode::SERVICE_UNAVAILABLE,
                format!("the request was not done in {:?}; send fewer rows, or try later", limits::WORKING),
            )),
        }
    }
}

async fn read(body: &mut Incoming) -> Reply {
    let too_large = || Refusal::too_large(format!("a body may hold {} bytes; send fewer rows", limits::BODY_BYTES));
    if body.size_hint().lower() > limits::BODY_BYTES as u64 {
        return Err(too_large());
    }
    match timeout(limits::READING, Limited::new(body, limits::BODY_BYTES).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => Err(Refusal::malformed("the body was cut short")),
        Err(_) => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, format!("the body took over {:?}", limits::READING))),
    }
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
