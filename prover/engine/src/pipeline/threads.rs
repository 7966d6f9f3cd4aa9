//! The engine's threads. The scheduler gives a pool no more tasks than it has threads, so waiting
//! work stays in the scheduler's queues, where priorities hold.

use std::cell::{Cell, OnceCell};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use crate::{Error, Result, lock};

pub(super) type Task = Box<dyn FnOnce() + Send>;

/// How much nicer than the others a thread is that yields. This gives it a third of their share of
/// a busy core; less would starve it beside other programs.
#[cfg(target_os = "linux")]
const NICENESS: i32 = 5;

thread_local! {
    static TRACK: OnceCell<Arc<str>> = const { OnceCell::new() };
    /// Whether the thread is doing something that the engine waits for.
    pub(super) static INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// The calling thread's row in a waterfall, if it is one of an engine's.
pub(super) fn track() -> Option<Arc<str>> {
    TRACK.with(|track| track.get().cloned())
}

fn adopt(track: String) {
    TRACK.with(|own| drop(own.set(track.into())));
    INSIDE.set(true);
}

pub(super) fn refused(error: impl std::fmt::Display) -> Error {
    Error::System(format!("cannot start a thread: {error}"))
}

/// A pool whose tasks may share its threads through rayon.
pub(super) fn pool(name: &'static str, threads: usize, yields: bool) -> Result<rayon::ThreadPool> {
    let start = move |index| {
        adopt(format!("{name} {index}"));
        if yields {
            // SAFETY: `nice` takes no pointers. On Linux it affects the calling thread alone, and
            // the processes that the thread starts.
            #[cfg(target_os = "linux")]
            let _ = unsafe { libc::nice(NICENESS) };
        }
    };
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads).start_handler(start);
    builder.thread_name(move |index| format!("{name} {index}")).build().map_err(refused)
}

/// Plain threads, for tasks that block: a waiting thread of rayon's would take on a second task.
pub(super) struct Crew(Mutex<Option<Running>>);

type Running = (Sender<Task>, Vec<JoinHandle<()>>);

impl Crew {
    pub fn new(names: impl IntoIterator<Item = String>) -> Result<Self> {
        let (sender, receiver) = mpsc::channel::<Task>();
        let receiver = Arc::new(Mutex::new(receiver));
        let start = |name: String| {
            let receiver = receiver.clone();
            thread::Builder::new().name(name.clone()).spawn(move || {
                adopt(name);
                let next = || lock(&receiver).recv();
                while let Ok(task) = next() {
                    task();
                }
            })
        };
        let threads = names.into_iter().map(start).collect::<Result<_, _>>().map_err(refused)?;
        Ok(Crew(Mutex::new(Some((sender, threads)))))
    }

    /// Once the crew has stopped, the caller does the task.
    pub fn send(&self, task: Task) {
        let left = match &*lock(&self.0) {
            Some((sender, _)) => sender.send(task).err().map(|error| error.0),
            None => Some(task),
        };
        left.into_iter().for_each(|task| task());
    }

    /// Waits for the tasks so far, and ends the threads.
    pub fn stop(&self) {
        let crew = lock(&self.0).take();
        if let Some((sender, threads)) = crew {
            drop(sender);
            threads.into_iter().for_each(|thread| drop(thread.join()));
        }
    }
}
