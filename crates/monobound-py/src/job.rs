//! Running the library without the GIL, while the thread that called it stays in charge of everything Python.
//!
//! Python handles Ctrl-C only on its main thread, and a user's model need not be safe to call from others. So the work
//! goes to a pool, and the calling thread waits for it: it checks for signals, shows progress and makes the calls.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use monobound::{Error, Progress, Result};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::OrRaise;

/// How often signals are checked and progress is shown.
const TICK: Duration = Duration::from_millis(50);

/// How to run some work: `monobound._job.Job`.
#[derive(FromPyObject)]
pub struct Job {
    /// Zero is one for each core.
    threads: usize,
    /// Called with the share that is done.
    show: Py<PyAny>,
}

/// The work's line to the thread that asked for it.
pub struct Caller<'a> {
    thread: ThreadId,
    messages: mpsc::Sender<Message>,
    show: &'a Py<PyAny>,
    share: AtomicU64,
    last_tick: Mutex<Instant>,
    /// The first exception. It stops the work, and is raised in place of the result.
    raised: OnceLock<PyErr>,
}

enum Message {
    Call(Box<dyn FnOnce(Python<'_>) + Send>),
    Done,
}

impl Job {
    /// Runs work on a pool.
    pub fn run<T: Send>(&self, py: Python<'_>, work: impl FnOnce(&Caller<'_>) -> Result<T> + Send) -> PyResult<T> {
        self.run_on(py, Some(pool(py, self.threads)?), work)
    }

    /// Runs work that does nothing in parallel.
    pub fn run_here<T: Send>(&self, py: Python<'_>, work: impl FnOnce(&Caller<'_>) -> Result<T> + Send) -> PyResult<T> {
        self.run_on(py, None, work)
    }

    fn run_on<T: Send>(
        &self,
        py: Python<'_>,
        pool: Option<Arc<ThreadPool>>,
        work: impl FnOnce(&Caller<'_>) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (messages, inbox) = mpsc::channel();
        let caller = Caller {
            thread: thread::current().id(),
            messages,
            show: &self.show,
            share: AtomicU64::new(0),
            last_tick: Mutex::new(Instant::now()),
            raised: OnceLock::new(),
        };
        let line = &caller;
        let result = py.detach(move || match pool {
            None => work(line),
            Some(pool) => {
                let mut result = Err(Error::Cancelled);
                pool.in_place_scope(|scope| {
                    scope.spawn(|_| {
                        let _done = DoneOnDrop(&line.messages);
                        result = work(line);
                    });
                    line.serve(&inbox);
                });
                result
            }
        });
        caller.raised.into_inner().map_or_else(|| result.or_raise(), Err)
    }
}

impl Caller<'_> {
    /// Runs Python code on the calling thread, and waits for its answer.
    pub fn call<T: Send + 'static>(&self, code: impl FnOnce(Python<'_>) -> PyResult<T> + Send + 'static) -> Result<T> {
        let answer = if thread::current().id() == self.thread {
            Python::attach(code)
        } else {
            let (reply, answer) = mpsc::channel();
            let _ = self.messages.send(Message::Call(Box::new(move |py| drop(reply.send(code(py))))));
            answer.recv().map_err(|_| Error::Cancelled)?
        };
        answer.map_err(|raised| {
            let _ = self.raised.set(raised);
            Error::Cancelled
        })
    }

    fn serve(&self, inbox: &mpsc::Receiver<Message>) {
        loop {
            match inbox.recv_timeout(TICK) {
                Ok(Message::Done) => return,
                Ok(Message::Call(call)) if self.raised.get().is_none() => Python::attach(call),
                _ => {}
            }
            self.tick();
        }
    }

    fn tick(&self) {
        let mut last_tick = self.last_tick.lock().expect("only the calling thread ticks");
        if last_tick.elapsed() >= TICK && self.raised.get().is_none() {
            *last_tick = Instant::now();
            let share = f64::from_bits(self.share.load(Ordering::Relaxed));
            let shown = Python::attach(|py| py.check_signals().and_then(|()| self.show.call1(py, (share,)).map(drop)));
            let _ = shown.map_err(|raised| self.raised.set(raised));
        }
    }
}

impl Progress for Caller<'_> {
    fn report(&self, share: f64) -> ControlFlow<()> {
        self.share.store(share.to_bits(), Ordering::Relaxed);
        if thread::current().id() == self.thread {
            self.tick();
        }
        if self.raised.get().is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

/// Ends the wait even when the work panics.
struct DoneOnDrop<'a>(&'a mpsc::Sender<Message>);

impl Drop for DoneOnDrop<'_> {
    fn drop(&mut self) {
        let _ = self.0.send(Message::Done);
    }
}

/// This process's pool of that size. Threads do not survive `fork`, so a child makes its own; and the lock is taken
/// only with the GIL, so no child inherits it held.
fn pool(_: Python<'_>, threads: usize) -> PyResult<Arc<ThreadPool>> {
    type Key = (u32, usize);
    static POOLS: Mutex<Vec<(Key, Arc<ThreadPool>)>> = Mutex::new(Vec::new());
    let mut pools = POOLS.lock().expect("nothing panics with the lock");
    let key = (std::process::id(), threads);
    if let Some((_, pool)) = pools.iter().find(|(other, _)| *other == key) {
        return Ok(Arc::clone(pool));
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads).build();
    let pool = Arc::new(pool.map_err(|error| PyRuntimeError::new_err(error.to_string()))?);
    pools.push((key, Arc::clone(&pool)));
    Ok(pool)
}
