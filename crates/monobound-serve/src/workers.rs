//! The threads that score. Work goes on in several pools at once, so that the system shares the cores among them, and
//! no request can keep a short one waiting.

use std::io;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hyper::StatusCode;
use monobound::Progress;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::{Mutex, Semaphore, mpsc, oneshot};
use tokio::time::timeout;

use crate::limits;
use crate::reply::{Refusal, Reply};

/// It stops with an error when its progress says so, and may then be run again.
pub type Job = Arc<dyn Fn(&dyn Progress) -> Reply + Send + Sync>;

pub struct Workers {
    /// For all short jobs.
    shared: ThreadPool,
    /// The pools that are free for a long job, which has one to itself. The lock serves its waiters in order.
    free: Mutex<mpsc::UnboundedReceiver<Arc<ThreadPool>>>,
    freed: mpsc::UnboundedSender<Arc<ThreadPool>>,
    long_jobs: Semaphore,
}

impl Workers {
    /// Each pool has as many threads as the current one.
    pub fn new() -> io::Result<Self> {
        let pool =
            || ThreadPoolBuilder::new().num_threads(rayon::current_num_threads()).build().map_err(io::Error::other);
        let (freed, free) = mpsc::unbounded_channel();
        for _ in 0..limits::LONG_AT_ONCE {
            _ = freed.send(Arc::new(pool()?));
        }
        Ok(Self { shared: pool()?, free: free.into(), freed, long_jobs: Semaphore::new(limits::LONG_IN_HAND) })
    }

    /// A job that looks short gets a moment to prove so, and otherwise starts again as a long one.
    pub async fn run(&self, job: Job, looks_short: bool) -> Reply {
        let work = async {
            if looks_short && let Some(reply) = attempt(&self.shared, job.clone(), limits::SHORT_WORK, || ()).await {
                return Some(reply);
            }
            let Ok(_place) = self.long_jobs.try_acquire() else { return Some(Err(Refusal::busy())) };
            let pool = self.free.lock().await.recv().await?;
            let (freed, returned) = (self.freed.clone(), pool.clone());
            attempt(&pool, job, limits::WORKING, move || _ = freed.send(returned)).await
        };
        timeout(limits::WORKING, work).await.ok().flatten().unwrap_or_else(|| {
            let message = format!("the request was not done in {:?}; send fewer rows, or try later", limits::WORKING);
            Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message))
        })
    }
}

/// `None` if the job takes longer than `allowed`. Dropping the future stops it too. Either way, `ended` is called once it
/// has left the pool.
async fn attempt(
    pool: &ThreadPool,
    job: Job,
    allowed: Duration,
    ended: impl FnOnce() + Send + 'static,
) -> Option<Reply> {
    let (sender, receiver) = oneshot::channel();
    pool.spawn(move || {
        let start = Instant::now();
        let should_stop = || sender.is_closed() || start.elapsed() > allowed;
        let progress = |_| if should_stop() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        if !should_stop() {
            // A panic would otherwise abort the process, with every other request in it.
            let reply = catch_unwind(AssertUnwindSafe(|| job(&progress))).unwrap_or_else(|_| {
                Err(Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "the service failed on this request"))
            });
            if reply.is_ok() || !should_stop() {
                _ = sender.send(reply);
            }
        }
        ended();
    });
    receiver.await.ok()
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use hyper::body::Bytes;
    use tokio::task::JoinSet;
    use tokio::time::sleep;

    use super::*;

    const MOMENT: Duration = Duration::from_millis(1);

    fn on_one_thread() -> Arc<Workers> {
        ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(Workers::new).unwrap().into()
    }

    /// Counts its starts, and runs until it is stopped.
    fn endless(starts: &Arc<AtomicUsize>) -> Job {
        let starts = starts.clone();
        Arc::new(move |progress| {
            starts.fetch_add(1, Ordering::SeqCst);
            while progress.report(0.0).is_continue() {
                std::thread::sleep(MOMENT);
            }
            Err(monobound::Error::Cancelled.into())
        })
    }

    async fn status(workers: &Workers, looks_short: bool) -> StatusCode {
        let reply = workers.run(Arc::new(|_| Ok(Bytes::new())), looks_short).await;
        reply.map_or_else(|refusal| refusal.status, |_| StatusCode::OK)
    }

    #[tokio::test]
    async fn long_work_holds_up_neither_short_work_nor_other_long_work() {
        let (workers, starts, mut running) = (on_one_thread(), Arc::default(), JoinSet::new());
        let mut start = |looks_short| {
            let (workers, job) = (workers.clone(), endless(&starts));
            running.spawn(async move { drop(workers.run(job, looks_short).await) });
        };
        // It only looks short, and starts a second time.
        start(true);
        while starts.load(Ordering::SeqCst) < 2 {
            sleep(MOMENT).await;
        }
        assert_eq!([status(&workers, true).await, status(&workers, false).await], [StatusCode::OK; 2]);

        (1..limits::LONG_IN_HAND).for_each(|_| start(false));
        while workers.long_jobs.available_permits() > 0 {
            sleep(MOMENT).await;
        }
        assert_eq!(status(&workers, true).await, StatusCode::OK);
        assert_eq!(status(&workers, false).await, StatusCode::SERVICE_UNAVAILABLE);
        assert!(running.try_join_next().is_none());

        running.shutdown().await;
        assert_eq!(status(&workers, false).await, StatusCode::OK);
    }
}
