//! Streams and events that clean up after themselves.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use lockstep_backend_api::Result;

use crate::driver::{Driver, EventId, StreamId};
use crate::memory::Allocation;
use crate::timing::Stopwatch;

/// A mark in a stream's work. One that was never set counts as reached.
pub(crate) struct Event {
    driver: Arc<dyn Driver>,
    id: EventId,
}

impl Event {
    pub fn new(driver: &Arc<dyn Driver>) -> Result<Self> {
        Ok(Event { id: driver.create_event(false)?, driver: driver.clone() })
    }

    /// An event that takes a timestamp.
    pub fn timed(driver: &Arc<dyn Driver>) -> Result<Self> {
        Ok(Event { id: driver.create_event(true)?, driver: driver.clone() })
    }

    /// The seconds since another timed event. Both have been reached.
    pub fn since(&self, other: &Event) -> Result<f64> {
        // SAFETY: both handles are alive.
        unsafe { self.driver.elapsed(other.id, self.id) }
    }

    /// Marks the end of the stream's work so far.
    pub fn set(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both handles are alive.
        unsafe { self.driver.record(self.id, stream.id) }
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the handle is alive.
        unsafe { self.driver.wait(self.id) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use.
        unsafe { self.driver.destroy_event(self.id) }
    }
}

pub(crate) struct Stream {
    pub driver: Arc<dyn Driver>,
    pub id: StreamId,
    /// Its number among all streams, for spans.
    pub lane: u64,
    /// Shared by the streams of a queue.
    pub stopwatch: Arc<Stopwatch>,
    /// For the one queue that has the stream now.
    pub mark: Event,
    /// While strands run, the memory that was dropped but that they may still use.
    pub held: Mutex<Option<Vec<Allocation>>>,
}

impl Stream {
    pub fn new(
        driver: &Arc<dyn Driver>,
        stopwatch: Arc<Stopwatch>,
        urgent: bool,
    ) -> Result<Arc<Self>> {
        static LANES: AtomicU64 = AtomicU64::new(0);
        let lane = LANES.fetch_add(1, Ordering::Relaxed);
        let mark = Event::new(driver)?;
        let (id, held) = (driver.create_stream(urgent)?, Mutex::default());
        Ok(Arc::new(Stream { id, driver: driver.clone(), lane, stopwatch, mark, held }))
    }

    /// Orders this stream's later work after all that `other` has now.
    pub fn follow(&self, other: &Stream) -> Result<()> {
        other.mark.set(other)?;
        // SAFETY: both handles are alive.
        unsafe { self.driver.hold(self.id, other.mark.id) }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use; the driver lets pending work finish.
        unsafe { self.driver.destroy_stream(self.id) }
    }
}
