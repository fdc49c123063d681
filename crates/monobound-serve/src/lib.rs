//! A scoring service: one model behind HTTP and JSON.
//!
//! One thread reads and writes for every connection, and a pool of others scores. Nothing of a request is logged.

mod access;
mod api;
pub mod limits;
mod openapi;
mod reply;
mod routes;
mod rows;

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use monobound::{Model, PredictOptions};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

pub use access::Access;
use api::Api;
use routes::Router;

/// Why the service could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The options do not suit the model.
    #[error(transparent)]
    Options(#[from] monobound::Error),
    /// The address is open to other machines, and there is no token.
    #[error("{0} can be reached from other machines, so the service needs a token")]
    NoToken(std::net::IpAddr),
    /// The token is too short, or cannot be sent in a header.
    #[error("the token must be at least {} printable ASCII characters, without spaces", limits::SHORTEST_TOKEN)]
    WeakToken,
    /// The address is in use, or is not this machine's.
    #[error("cannot listen on {0}")]
    Listen(SocketAddr, #[source] io::Error),
    /// The system refused a thread or a signal handler.
    #[error(transparent)]
    System(#[from] io::Error),
}

/// Serves a model until SIGTERM or Ctrl-C, and then finishes the requests in hand. `ready` hears the address once it
/// accepts connections. It scores on as many threads as the current rayon pool has.
///
/// # Errors
/// When the service cannot start.
pub fn serve(
    model: &'static Model,
    options: &PredictOptions,
    access: Access,
    ready: impl FnOnce(SocketAddr),
) -> Result<(), Error> {
    let address = access.address();
    let router = Arc::new(Router::new(Api::new(model, options)?, access)?);
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let stop = stop_signal()?;
        let listener = TcpListener::bind(address).await.map_err(|error| Error::Listen(address, error))?;
        ready(listener.local_addr()?);
        let connections = GracefulShutdown::new();
        tokio::select! {
            () = stop => {}
            never = accept(&listener, &router, &connections) => match never {},
        }
        drop(listener);
        // A client that never reads its answer must not keep the process alive.
        _ = timeout(limits::READING + limits::WORKING, connections.shutdown()).await;
        Ok(())
    })
}

async fn accept(listener: &TcpListener, router: &Arc<Router>, connections: &GracefulShutdown) -> Infallible {
    let places = Arc::new(Semaphore::new(limits::CONNECTIONS));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(limits::IDLE).max_buf_size(limits::HEADER_BYTES);
    loop {
        let place = places.clone().acquire_owned().await;
        let Ok((stream, _)) = listener.accept().await else {
            // The process is out of file descriptors, or the client has already left.
            sleep(Duration::from_millis(10)).await;
            continue;
        };
        _ = stream.set_nodelay(true);
        let router = router.clone();
        let service = service_fn(move |request| {
            let router = router.clone();
            async move { Ok::<_, Infallible>(router.answer(request).await) }
        });
        let connection = connections.watch(http.serve_connection(TokioIo::new(stream), service));
        tokio::spawn(async move {
            // A broken connection is only its own client's affair.
            _ = connection.await;
            drop(place);
        });
    }
}

/// Listens from now on, so that a signal just after the start is not missed.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}
