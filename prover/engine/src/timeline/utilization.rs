//! How busy one device is.
//!
//! A queue's spans arrive when it waits, long after the first of them. So time is *settled* only up
//! to the start of the oldest work that is still on the device.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lockstep_backend_api::{Device, Operation, Recording, Span};

use super::remember;
use crate::DeviceSnapshot;

/// The time over which the busy share is taken.
const WINDOW: Duration = Duration::from_secs(5);
/// Work that stays on the device for longer counts as busy until its spans arrive.
const LONG_WORK: Duration = Duration::from_secs(1);
/// Shorter gaps do not show in a waterfall, though they count as idle.
const INVISIBLE_GAP: Duration = Duration::from_micros(100);

pub(super) struct Utilization {
    pub id: Arc<str>,
    recording: Option<Recording>,
    /// When each piece of work that is on the device began.
    open: Vec<Instant>,
    /// Spans that end after the settled time.
    unsettled: Vec<Span>,
    settled: Instant,
    busy: Duration,
    /// Recent values of the last two.
    history: VecDeque<(Instant, Duration)>,
    pub bars: VecDeque<(Instant, Instant)>,
}

impl Utilization {
    pub fn new(device: &Device, timestamps: bool, epoch: Instant) -> Self {
        Utilization {
            id: device.info().id.as_str().into(),
            recording: (timestamps && device.info().timestamps).then(|| device.meter().record()),
            open: Vec::new(),
            unsettled: Vec::new(),
            settled: epoch,
            busy: Duration::ZERO,
            history: [(epoch, Duration::ZERO)].into(),
            bars: VecDeque::new(),
        }
    }

    pub fn enter(&mut self) -> Instant {
        let now = Instant::now();
        self.open.push(now);
        now
    }

    pub fn leave(&mut self, start: Instant) {
        if let Some(at) = self.open.iter().position(|&open| open == start) {
            self.open.remove(at);
        }
    }

    pub fn computed(&mut self, start: Instant) {
        if self.recording.is_none() {
            // Only its interval is read.
            self.unsettled.push(Span::new(Operation::Transfer, 0, start, Instant::now()));
        }
    }

    /// Settles what can be. Returns the spans that are new from the device.
    pub fn collect(&mut self) -> Vec<Span> {
        let until = self.open.first().copied().unwrap_or_else(Instant::now);
        let fresh = self.recording.as_ref().map(Recording::take).unwrap_or_default();
        self.unsettled.extend(&fresh);
        if until <= self.settled {
            return fresh;
        }
        for (start, end) in Span::union(&self.unsettled, self.settled, until) {
            self.busy += end - start;
            match self.bars.back_mut() {
                Some(last) if start - last.1 < INVISIBLE_GAP => last.1 = end,
                _ => remember(&mut self.bars, (start, end)),
            }
        }
        self.unsettled.retain(|span| span.end > until);
        self.settled = until;
        self.history.push_back((until, self.busy));
        while self.history.get(1).is_some_and(|next| until - next.0 >= WINDOW) {
            self.history.pop_front();
        }
        fresh
    }

    pub fn describe(&self, snapshot: &mut DeviceSnapshot) {
        let assumed = Some(self.settled.elapsed()).filter(|&time| time > LONG_WORK);
        let assumed = assumed.filter(|_| !self.open.is_empty()).unwrap_or_default();
        let (end, busy) = (self.settled + assumed, self.busy + assumed);
        let before = self.history.iter().rfind(|entry| end - entry.0 >= WINDOW);
        let (start, earlier) = before.copied().unwrap_or(self.history[0]);
        snapshot.busy_share =
            (busy - earlier).as_secs_f64() / (end - start).as_secs_f64().max(1e-9);
        snapshot.busy_seconds = self.busy.as_secs_f64();
        snapshot.timestamps = self.recording.is_some();
    }
}
