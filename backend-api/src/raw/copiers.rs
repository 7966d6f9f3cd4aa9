//! The threads that fill and drain staging memory, shared by all backends.
//!
//! Waking a thread can take as long as copying a megabyte, and a general pool makes its caller wait
//! for every thread that it has woken. Here the caller starts at once, and waits only for those
//! that came in time to take an item. A thread then stays awake briefly, for the next transfer.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::lock;
use crate::Result;

/// The most threads that share one transfer. Strided reads need this many to saturate a bus.
pub const MAX_COPIERS: usize = 16;

/// How long a thread polls before it sleeps.
const LINGER: Duration = Duration::from_micros(200);

struct Job {
    drain: *const (dyn Fn() + Sync),
    /// The helpers that are in `drain`. It grows only while the job is on the board.
    helpers: AtomicUsize,
    caller: Thread,
}

// SAFETY: the pointer is to a closure that is `Sync`.
unsafe impl Send for Job {}
// SAFETY: as above.
unsafe impl Sync for Job {}

/// An entry for each further thread that a job can use.
static BOARD: Mutex<Vec<Arc<Job>>> = Mutex::new(Vec::new());
/// The board's length, for threads that poll, and how many do.
static SEATS: AtomicUsize = AtomicUsize::new(0);
static LINGERING: AtomicUsize = AtomicUsize::new(0);
static POSTED: Condvar = Condvar::new();

fn linger_until(done: impl Fn() -> bool) {
    let start = Instant::now();
    while !done() && start.elapsed() < LINGER {
        thread::yield_now();
    }
}

/// Wakes up to two threads, each of which does the same, so that no one thread pays for all.
fn publish(board: MutexGuard<'_, Vec<Arc<Job>>>) {
    let seats = board.len();
    SEATS.store(seats, Ordering::Relaxed);
    drop(board);
    let unmanned = seats.saturating_sub(LINGERING.load(Ordering::Relaxed));
    (0..unmanned.min(2)).for_each(|_| POSTED.notify_one());
}

fn help() {
    loop {
        let posted = POSTED.wait_while(lock(&BOARD), |board| board.is_empty());
        let mut board = posted.unwrap_or_else(PoisonError::into_inner);
        let job = board.remove(0);
        job.helpers.fetch_add(1, Ordering::Relaxed);
        publish(board);
        // SAFETY: the caller keeps the closure alive until the job is off the board and has no
        // helpers.
        let drain = AssertUnwindSafe(|| unsafe { (*job.drain)() });
        // Only a destructor's panic gets this far, after the first failure has been kept.
        std::mem::forget(catch_unwind(drain));
        LINGERING.fetch_add(1, Ordering::Relaxed);
        if job.helpers.fetch_sub(1, Ordering::Release) == 1 {
            job.caller.unpark();
        }
        linger_until(|| SEATS.load(Ordering::Relaxed) > 0);
        LINGERING.fetch_sub(1, Ordering::Relaxed);
    }
}

/// The threads that can share a transfer, the caller's included. The first call starts them.
pub fn copiers() -> usize {
    static COUNT: LazyLock<usize> = LazyLock::new(|| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let start =
            |index| thread::Builder::new().name(format!("lockstep-copy-{index}")).spawn(help);
        1 + (1..cores.min(MAX_COPIERS)).filter_map(|index| start(index).ok()).count()
    });
    *COUNT
}

/// Does `work` on each item, on this thread and up to `threads - 1` of the [`copiers`]. It stops at
/// the first error.
pub fn on_copiers<T: Send>(
    threads: usize,
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    let (items, outcome) = (Mutex::new(Some(items)), Mutex::new(Ok(Ok(()))));
    let next = || lock(&items).as_mut()?.next();
    let drain = || {
        let all = AssertUnwindSafe(|| std::iter::from_fn(next).try_for_each(&work));
        let result = catch_unwind(all);
        if !matches!(result, Ok(Ok(()))) && lock(&items).take().is_some() {
            *lock(&outcome) = result;
        }
    };
    if threads > 1 {
        share(threads.min(copiers()), &drain)
    } else {
        drain()
    }
    let outcome = outcome.into_inner().unwrap_or_else(PoisonError::into_inner);
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}

/// Takes a job off the board and waits for its helpers, in a panic too.
struct Withdrawal(Arc<Job>);

impl Drop for Withdrawal {
    fn drop(&mut self) {
        let mut board = lock(&BOARD);
        board.retain(|other| !Arc::ptr_eq(other, &self.0));
        publish(board);
        let is_alone = || self.0.helpers.load(Ordering::Acquire) == 0;
        linger_until(is_alone);
        while !is_alone() {
            thread::park();
        }
    }
}

/// Runs `drain` here, and on the threads that come while it runs here.
fn share(threads: usize, drain: &(dyn Fn() + Sync)) {
    type Erased<'a> = *const (dyn Fn() + Sync + 'a);
    // SAFETY: only the lifetime changes, and the last call ends before this function returns.
    let erased = unsafe { std::mem::transmute::<Erased<'_>, Erased<'static>>(drain) };
    let job = Arc::new(Job { drain: erased, helpers: 0.into(), caller: thread::current() });
    let _withdrawal = Withdrawal(job.clone());
    let mut board = lock(&BOARD);
    board.extend(std::iter::repeat_n(job, threads - 1));
    publish(board);
    drain();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn many_callers_each_get_every_item_done_once() {
        thread::scope(|scope| {
            for threads in 0..6 {
                scope.spawn(move || {
                    for len in 0..200 {
                        let mut cells = vec![0; len];
                        let visit = |cell: &mut u8| {
                            thread::yield_now();
                            *cell += 1;
                            Ok(())
                        };
                        on_copiers(threads, cells.iter_mut(), visit).unwrap();
                        assert_eq!(cells, vec![1; len]);
                    }
                });
            }
        });
    }

    #[test]
    fn an_error_or_a_panic_stops_the_work_and_reaches_the_caller() {
        let fail = |item| if item == 9 { Err(Error::Io("nine".into())) } else { Ok(()) };
        assert_eq!(on_copiers(4, 0u64.., fail).unwrap_err().to_string(), "nine");
        let panic = |item| fail(item).map_err(|_| resume_unwind(Box::new(9u8)));
        let payload = catch_unwind(|| on_copiers(4, 0u64.., panic)).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&9u8));
        on_copiers(4, 0..9, fail).unwrap();
    }
}
