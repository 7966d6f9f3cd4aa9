//! When the device ran each kernel, from its timestamp queries.
//!
//! wgpu does not relate the device's clock to the host's. But a submission starts after the host
//! hands it over and ends before the host hears of it. That bounds the offset between the clocks,
//! and closely so for a submission that finds the device idle. The estimate moves only when a
//! submission contradicts it, which follows any drift.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use lockstep_backend_api::{Meter, Operation, Result, Span};
use wgpu::{Buffer, BufferUsages, MapMode};

use crate::lock;
use crate::stream::{MAX_COMMANDS, Stream};

/// Two for each pass of a submission.
const QUERIES: usize = 2 * MAX_COMMANDS;
/// A device's clock may stop while it is idle, so an estimate is not trusted after such a pause.
const PAUSE: Duration = Duration::from_secs(1);

/// The timestamps of one submission.
pub(crate) struct Sheet {
    queries: wgpu::QuerySet,
    resolved: Buffer,
    readable: Buffer,
    /// What each pair of them is for. `None` only serves to set the clock.
    operations: Vec<Option<Operation>>,
}

impl Sheet {
    fn new(device: &wgpu::Device) -> Self {
        let (label, ty, size) = (None, wgpu::QueryType::Timestamp, 8 * QUERIES as u64);
        let buffer = |usage| {
            device.create_buffer(&wgpu::BufferDescriptor {
                label,
                size,
                usage,
                mapped_at_creation: false,
            })
        };
        Sheet {
            queries: device.create_query_set(&wgpu::QuerySetDescriptor {
                label,
                ty,
                count: QUERIES as u32,
            }),
            resolved: buffer(BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC),
            readable: buffer(BufferUsages::MAP_READ | BufferUsages::COPY_DST),
            operations: Vec::new(),
        }
    }

    /// A pass whose start and end are noted.
    pub fn pass(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        operation: Option<Operation>,
    ) -> wgpu::ComputePass<'static> {
        let first = 2 * self.operations.len() as u32;
        self.operations.push(operation);
        let timestamp_writes = Some(wgpu::ComputePassTimestampWrites {
            query_set: &self.queries,
            beginning_of_pass_write_index: Some(first),
            end_of_pass_write_index: Some(first + 1),
        });
        let descriptor = wgpu::ComputePassDescriptor { label: None, timestamp_writes };
        encoder.begin_compute_pass(&descriptor).forget_lifetime()
    }

    /// Ends the submission with a copy of the timestamps to where the host can read them.
    pub fn resolve(&self, encoder: &mut wgpu::CommandEncoder) {
        let count = 2 * self.operations.len();
        encoder.resolve_query_set(&self.queries, 0..count as u32, &self.resolved, 0);
        encoder.copy_buffer_to_buffer(&self.resolved, 0, &self.readable, 0, 8 * count as u64);
    }
}

struct Pending {
    sheet: Sheet,
    submitted: Instant,
    /// When the host heard that the sheet is readable, or `None` if it never will be.
    heard: Arc<OnceLock<Option<Instant>>>,
}

/// What the host knows of a submission that is done.
struct Reading {
    submitted: Instant,
    heard: Instant,
    passes: Vec<(Option<Operation>, [u64; 2])>,
}

/// Puts the device's ticks on the host's clock.
struct Clock {
    tick_seconds: f64,
    /// A tick and its time.
    anchor: Option<(u64, Instant)>,
    /// The end of the last span.
    latest: Instant,
}

impl Clock {
    fn is_set(&self, now: Instant) -> bool {
        self.anchor.is_some() && now - self.latest < PAUSE
    }

    /// The time of a tick by the anchor, if the host's clock reaches it.
    fn time(&self, tick: u64) -> Option<Instant> {
        let ((known, at), seconds) = (self.anchor?, self.tick_seconds);
        let gap = Duration::try_from_secs_f64(tick.abs_diff(known) as f64 * seconds).ok()?;
        if tick >= known { at.checked_add(gap) } else { at.checked_sub(gap) }
    }

    /// Moves the anchor as little as lets the submission lie within what the host saw.
    fn fit(&mut self, reading: &Reading) {
        let (first, last) = (reading.passes[0].1[0], reading.passes[reading.passes.len() - 1].1[1]);
        if self.time(first).is_none_or(|start| start < reading.submitted) {
            self.anchor = Some((first, reading.submitted));
        }
        if self.time(last).is_none_or(|end| end > reading.heard) {
            self.anchor = Some((last, reading.heard));
        }
    }

    fn spans(&mut self, readings: &[Reading]) -> Vec<Span> {
        if readings.first().is_some_and(|first| !self.is_set(first.submitted)) {
            self.anchor = None;
        }
        readings.iter().for_each(|reading| self.fit(reading));
        let mut spans = Vec::new();
        for reading @ Reading { submitted, heard, .. } in readings {
            self.fit(reading);
            for &(operation, ticks) in &reading.passes {
                // A pass may begin while the one before still runs, but its kernel waits.
                let [start, end] = ticks.map(|tick| {
                    let time = self.time(tick).unwrap_or(*submitted).clamp(*submitted, *heard);
                    self.latest = self.latest.max(time);
                    self.latest
                });
                spans.extend(operation.map(|operation| Span::new(operation, 0, start, end)));
            }
        }
        spans
    }
}

pub(crate) struct Timeline {
    meter: Meter,
    spares: Mutex<Vec<Sheet>>,
    pending: Mutex<VecDeque<Pending>>,
    /// How many sheets have ever been submitted, and how many of them delivered.
    submitted: AtomicU64,
    delivered: AtomicU64,
    /// Held while sheets are delivered.
    clock: Mutex<Clock>,
}

impl Timeline {
    pub fn new(queue: &wgpu::Queue, meter: Meter) -> Self {
        let tick_seconds = f64::from(queue.get_timestamp_period()) * 1e-9;
        let clock = Mutex::new(Clock { tick_seconds, anchor: None, latest: Instant::now() });
        let (spares, pending, submitted, delivered) = Default::default();
        Timeline { meter, spares, pending, submitted, delivered, clock }
    }

    pub fn sheet(&self, device: &wgpu::Device) -> Sheet {
        lock(&self.spares).pop().unwrap_or_else(|| Sheet::new(device))
    }

    /// Takes a sheet that went to the device no earlier than `submitted`.
    pub fn expect(&self, sheet: Sheet, submitted: Instant) {
        let heard = Arc::<OnceLock<_>>::default();
        let tell = heard.clone();
        sheet.readable.map_async(MapMode::Read, .., move |outcome| {
            tell.get_or_init(|| outcome.ok().map(|()| Instant::now()));
        });
        lock(&self.pending).push_back(Pending { sheet, submitted, heard });
        self.submitted.fetch_add(1, Ordering::Release);
    }

    /// The number of sheets so far, unless all are delivered.
    pub fn backlog(&self) -> Option<u64> {
        let count = self.submitted.load(Ordering::Acquire);
        (self.delivered.load(Ordering::Acquire) < count).then_some(count)
    }

    /// Whether the next sheet needs one after it that finds the device idle.
    pub fn needs_setting(&self) -> bool {
        let next = lock(&self.pending).front().map(|next| next.submitted);
        next.is_some_and(|submitted| !lock(&self.clock).is_set(submitted))
    }

    /// Gives the meter the spans of the first `count` sheets, whose work is done.
    pub fn deliver(&self, stream: &Stream, count: u64) -> Result<()> {
        let mut clock = lock(&self.clock);
        let due = count.saturating_sub(self.delivered.load(Ordering::Acquire));
        let pending: Vec<_> = lock(&self.pending).drain(..due as usize).collect();
        let readings: Result<Vec<_>> =
            pending.into_iter().map(|it| self.read(stream, it)).collect();
        let outcome = readings.map(|readings| self.meter.add_spans(&clock.spans(&readings)));
        self.delivered.fetch_add(due, Ordering::Release);
        outcome
    }

    fn read(
        &self,
        stream: &Stream,
        Pending { mut sheet, submitted, heard }: Pending,
    ) -> Result<Reading> {
        // Another thread's poll may be the one that hears of the mapping.
        let heard = loop {
            match heard.get() {
                Some(heard) => {
                    break heard.ok_or_else(|| stream.fail("timestamps could not be mapped"))?;
                }
                None => stream.poll(Some(Duration::from_millis(1)))?,
            };
        };
        let mapped = sheet.readable.get_mapped_range(..).map_err(|error| stream.fail(error))?;
        let ticks = mapped.chunks_exact(16).map(bytemuck::pod_read_unaligned);
        let passes = sheet.operations.drain(..).zip(ticks).collect();
        drop(mapped);
        sheet.readable.unmap();
        lock(&self.spares).push(sheet);
        Ok(Reading { submitted, heard, passes })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each span in milliseconds, for submissions given as the host's two times and two ticks.
    fn spans(rounds: &[&[[u64; 4]]]) -> Vec<[u128; 2]> {
        let zero = Instant::now();
        let mut clock = Clock { tick_seconds: 1e-3, anchor: None, latest: zero };
        let reading = |&[submitted, heard, start, end]: &[u64; 4]| Reading {
            submitted: zero + Duration::from_millis(submitted),
            heard: zero + Duration::from_millis(heard),
            passes: vec![(Some(Operation::Ntt), [start, end])],
        };
        let rounds = rounds.iter().map(|round| round.iter().map(reading).collect::<Vec<_>>());
        let spans = rounds.flat_map(|readings| clock.spans(&readings));
        spans.map(|span| [span.start, span.end].map(|at| (at - zero).as_millis())).collect()
    }

    #[test]
    fn a_submission_to_an_idle_device_places_those_that_had_to_wait() {
        let round = [[0, 90, 5040, 5060], [100, 110, 5100, 5105]];
        assert_eq!(spans(&[&round, &[[120, 200, 5150, 5160]]]), [[40, 60], [100, 105], [150, 160]]);
    }

    #[test]
    fn a_clock_that_drifts_or_starts_again_is_followed() {
        let rounds = [[0, 20, 5000, 5010], [100, 120, 5120, 5130], [200, 220, 7, 17]];
        assert_eq!(
            spans(&rounds.each_ref().map(std::slice::from_ref)),
            [[0, 10], [110, 120], [200, 210]]
        );
    }
}
