//! A scoring service: one model behind HTTP and JSON.
//!
//! One thread reads and writes for every connection, and others score. Nothing of a request is logged.

mod access;
mod api;
mod body;
mod clients;
pub mod limits;
mod openapi;
mod reply;
mod routes;
mod rows;
mod workers;

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::GracefulShutdown;
use monobound::{Model, PredictOptions};
use tokio::net::{TcpListener, TcpSocket};
use tokio::time::timeout;

pub use access::Access;
use api::Api;
use clients::Clients;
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

/// Serves a model until SIGTERM or Ctrl-C, and then gives the requests in hand a few seconds to finish. `ready` hears
/// the address once it accepts connections. It scores a request on as many threads as the current rayon pool has.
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
        let listener = listen(address).map_err(|error| Error::Listen(address, error))?;
        ready(listener.local_addr()?);
        let (clients, connections) = (Clients::default(), GracefulShutdown::new());
        tokio::select! {
            () = stop => {}
            never = accept(listener, &router, &clients, &connections) => match never {},
            never = clients.close_overdue(limits::IDLE) => match never {},
        }
        tokio::select! {
            _ = timeout(limits::STOPPING, connections.shutdown()) => Ok(()),
            // A header that is half sent is no request in hand.
            never = clients.close_overdue(limits::PATIENCE) => match never {},
        }
    })
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    // A client that finds the queue full tries again only after a second.
    const QUEUE: u32 = 4096;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // It lets a restart take its port again, but on Windows would let it take one that is in use.
    socket.set_reuseaddr(cfg!(unix))?;
    // Each connection inherits it.
    socket.set_send_buffer_size(limits::SOCKET_BYTES)?;
    socket.bind(address)?;
    socket.listen(QUEUE)
}

async fn accept(
    listener: TcpListener,
    router: &Arc<Router>,
    clients: &Clients,
    connections: &GracefulShutdown,
) -> Infallible {
    let mut http = http1::Builder::new();
    // `Clients` keeps the time. With `writev`, an answer is not copied, and so is dropped only once it is written.
    http.header_read_timeout(None).max_buf_size(limits::HEADER_BYTES).half_close(true).writev(true);
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
            // The process is out of file descriptors, or of memory.
            Err(_) => {
                clients.make_way().await;
                // A closed connection's own task drops its socket.
                tokio::task::yield_now().await;
                continue;
            }
        };
        _ = stream.set_nodelay(true);
        let (router, (client, closed)) = (router.clone(), clients.admit().await);
        let service = service_fn(move |request| {
            let (router, exchange) = (router.clone(), client.exchange());
            async move { Ok::<_, Infallible>(router.answer(request, exchange).await) }
        });
        let connection = connections.watch(http.serve_connection(TokioIo::new(stream), service));
        tokio::spawn(async move {
            // A broken connection is only its own client's affair.
            tokio::select! {
                _ = connection => {}
                _ = closed => {}
            }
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
