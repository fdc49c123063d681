//! The open connections and the memory that they hold. When either runs short, the client that has kept the service
//! waiting longest makes way, whether it is idle, slow to send or slow to read.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hyper::body::Bytes;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};

use crate::limits;
use crate::reply::Refusal;

/// How often a new connection looks for a place.
const RETRY: Duration = Duration::from_millis(10);

/// A handle to all the open connections.
#[derive(Clone, Default)]
pub struct Clients(Arc<Mutex<Ledger>>);

#[derive(Default)]
struct Ledger {
    entries: BTreeMap<u64, Entry>,
    admitted: u64,
    /// Whether a new connection is waiting for a place.
    is_crowded: bool,
}

struct Entry {
    /// When it became the client's turn to send or to read. Progress does not move it, or a trickle would hold a place
    /// for ever. `None` while the service works.
    waiting_since: Option<Instant>,
    /// Requests whose answers are not yet written.
    exchanges: usize,
    bytes: usize,
    /// The connection closes when this is dropped.
    _open: oneshot::Sender<Infallible>,
}

impl Entry {
    fn waited(&self) -> Duration {
        self.waiting_since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}

impl Ledger {
    /// Closes the one of some connections that has waited longest, and tells whether any was slow enough.
    fn close_slowest(&mut self, is_eligible: impl Fn(u64, &Entry) -> bool) -> bool {
        let eligible = self.entries.iter().filter(|&(&id, entry)| is_eligible(id, entry));
        let slowest = eligible.filter_map(|(&id, entry)| Some((entry.waiting_since?, id))).min();
        let slowest = slowest.filter(|(since, _)| since.elapsed() >= limits::PATIENCE);
        slowest.is_some_and(|(_, id)| self.entries.remove(&id).is_some())
    }
}

impl Clients {
    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Finds a place for a new connection. The receiver resolves when the connection has to close.
    pub async fn admit(&self) -> (Client, oneshot::Receiver<Infallible>) {
        while self.ledger().entries.len() >= limits::CONNECTIONS {
            self.make_way().await;
        }
        let ((open, closed), mut ledger) = (oneshot::channel(), self.ledger());
        let id = ledger.admitted;
        (ledger.admitted, ledger.is_crowded) = (id + 1, false);
        ledger.entries.insert(id, Entry { waiting_since: Some(Instant::now()), exchanges: 0, bytes: 0, _open: open });
        (Client { clients: self.clone(), id }, closed)
    }

    /// Closes a slow connection, or else gives the others a moment to end.
    pub async fn make_way(&self) {
        if !self.ledger().close_slowest(|_, _| true) {
            self.ledger().is_crowded = true;
            sleep(RETRY).await;
        }
    }

    /// Keeps closing the connections that have gone `idle` this long without a request, or do not read their answers.
    pub async fn close_overdue(&self, idle: Duration) -> Infallible {
        let allowed = |entry: &Entry| if entry.exchanges == 0 { idle } else { limits::WRITING };
        loop {
            self.ledger().entries.retain(|_, entry| entry.waited() < allowed(entry));
            sleep(limits::PATIENCE).await;
        }
    }

    /// Nothing happens to a connection that has been closed.
    fn update(&self, id: u64, change: impl FnOnce(&mut Entry)) {
        if let Some(entry) = self.ledger().entries.get_mut(&id) {
            change(entry);
        }
    }
}

/// One connection's place, until it is dropped.
pub struct Client {
    clients: Clients,
    id: u64,
}

impl Client {
    /// For a request whose head has arrived.
    pub fn exchange(&self) -> Exchange {
        self.clients.update(self.id, |entry| {
            entry.exchanges += 1;
            entry.waiting_since = Some(Instant::now());
        });
        Exchange { clients: self.clients.clone(), id: self.id, bytes: 0 }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.clients.ledger().entries.remove(&self.id);
    }
}

/// One request, from its head until its answer is written.
pub struct Exchange {
    clients: Clients,
    id: u64,
    bytes: usize,
}

impl Exchange {
    /// Whether its connection should end with it. Busy clients are never slow, and would otherwise keep every place.
    pub fn should_make_way(&self) -> bool {
        self.clients.ledger().is_crowded
    }

    /// Accounts for a body or an answer of this size, in place of what it held before.
    pub fn hold(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.account(0);
        if bytes > limits::HELD_BYTES {
            return Err(Refusal::too_large(format!(
                "an answer may hold {} bytes; send fewer rows",
                limits::HELD_BYTES
            )));
        }
        let mut ledger = self.clients.ledger();
        while bytes > limits::SMALL_BYTES
            && bytes + ledger.entries.values().map(|entry| entry.bytes).sum::<usize>() > limits::HELD_BYTES
        {
            if !ledger.close_slowest(|id, entry| id != self.id && entry.bytes > limits::SMALL_BYTES) {
                return Err(Refusal::busy());
            }
        }
        drop(ledger);
        self.account(bytes);
        Ok(())
    }

    fn account(&mut self, bytes: usize) {
        let before = std::mem::replace(&mut self.bytes, bytes);
        self.clients.update(self.id, |entry| entry.bytes = entry.bytes + bytes - before);
    }

    /// The time that this takes is not held against the client.
    pub async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        self.clients.update(self.id, |entry| entry.waiting_since = None);
        let outcome = work.await;
        self.clients.update(self.id, |entry| entry.waiting_since = Some(Instant::now()));
        outcome
    }

    /// The same bytes, which end the exchange when they are dropped, once the last of them is written.
    pub fn ending_with(self, answer: Bytes) -> Bytes {
        struct Unwritten {
            answer: Bytes,
            _exchange: Exchange,
        }
        impl AsRef<[u8]> for Unwritten {
            fn as_ref(&self) -> &[u8] {
                &self.answer
            }
        }
        Bytes::from_owner(Unwritten { answer, _exchange: self })
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.account(0);
        self.clients.update(self.id, |entry| {
            entry.exchanges -= 1;
            entry.waiting_since = entry.waiting_since.map(|_| Instant::now());
        });
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot::error::TryRecvError;
    use tokio::time::timeout;

    use super::*;

    type Connection = (Client, oneshot::Receiver<Infallible>);

    /// A millisecond apart, on the tests' paused clock.
    async fn connect(clients: &Clients, count: usize) -> Vec<Connection> {
        let mut connections = Vec::new();
        for _ in 0..count {
            connections.push(clients.admit().await);
            sleep(Duration::from_millis(1)).await;
        }
        connections
    }

    fn closed(connections: &mut [Connection]) -> Vec<usize> {
        (0..connections.len()).filter(|&at| connections[at].1.try_recv() == Err(TryRecvError::Closed)).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn a_new_connection_displaces_the_slowest_client_but_none_that_is_being_served() {
        let clients = Clients::default();
        let mut connections = connect(&clients, 1).await;
        let served = connections[0].0.exchange();
        connections.extend(served.during(connect(&clients, limits::CONNECTIONS + 1)).await);
        assert_eq!(closed(&mut connections), [1, 2]);
    }

    #[tokio::test(start_paused = true)]
    async fn prompt_clients_make_way_only_after_their_answers() {
        let clients = Clients::default();
        let mut connections = connect(&clients, limits::CONNECTIONS).await;
        let exchanges: Vec<_> = connections.iter().map(|(client, _)| client.exchange()).collect();
        assert!(!exchanges[0].should_make_way());
        assert!(timeout(limits::PATIENCE / 2, clients.admit()).await.is_err());
        assert!(exchanges[0].should_make_way() && closed(&mut connections).is_empty());
    }

    #[tokio::test(start_paused = true)]
    async fn answers_that_are_not_read_make_way_for_others() {
        let (clients, half) = (Clients::default(), limits::HELD_BYTES / 2);
        let mut connections = connect(&clients, 4).await;
        let [mut first, mut second, mut third] = [1, 2, 3].map(|at| connections[at].0.exchange());
        assert!(first.hold(half).is_ok() && second.hold(half).is_ok());
        let unread = [first, second].map(|exchange| exchange.ending_with(Bytes::new()));
        assert!(third.hold(half).is_err() && third.hold(limits::SMALL_BYTES).is_ok());

        sleep(limits::PATIENCE).await;
        assert!(third.hold(2 * half + 1).is_err_and(|refusal| refusal.status == 413));
        assert!(third.hold(half).is_ok());
        drop(unread);
        assert!(third.hold(2 * half).is_ok());
        assert_eq!(closed(&mut connections), [1]);
    }

    #[tokio::test(start_paused = true)]
    async fn writing_and_idling_have_time_limits() {
        let clients = Clients::default();
        let mut connections = connect(&clients, 3).await;
        let (_unread, served) = (connections[1].0.exchange(), connections[2].0.exchange());
        _ = timeout(limits::WRITING / 2, clients.close_overdue(limits::IDLE)).await;
        assert!(closed(&mut connections).is_empty());
        _ = timeout(limits::WRITING, served.during(clients.close_overdue(limits::IDLE))).await;
        assert_eq!(closed(&mut connections), [1]);
        _ = timeout(limits::IDLE, clients.close_overdue(limits::IDLE)).await;
        assert_eq!(closed(&mut connections), [0, 1]);
    }
}
