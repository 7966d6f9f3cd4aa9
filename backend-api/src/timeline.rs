//! When a device worked, by its own clock.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::Operation;
use crate::raw::lock;

/// An interval in which a device ran a kernel or, on the host's processor, an operation. Copies
/// across the bus and the wiping of freed memory are no spans.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// The operation that it served. Kernels that convert what crosses the bus are
    /// [`Operation::Transfer`], and those that build tables of bases are [`Operation::Msm`].
    pub operation: Operation,
    /// The stream that ran it. Spans of one lane do not overlap.
    pub lane: u64,
    /// When it began: the device's timestamp, on the host's clock.
    pub start: Instant,
    /// When it ended.
    pub end: Instant,
}

impl Span {
    /// Describes an interval.
    pub fn new(operation: Operation, lane: u64, start: Instant, end: Instant) -> Self {
        Span { operation, lane, start, end: end.max(start) }
    }

    /// The union of spans within `from..to`, as disjoint intervals in order.
    pub fn union(spans: &[Span], from: Instant, to: Instant) -> Vec<(Instant, Instant)> {
        let clipped = spans.iter().map(|span| (span.start.max(from), span.end.min(to)));
        let mut clipped: Vec<_> = clipped.filter(|(start, end)| start < end).collect();
        clipped.sort_unstable();
        clipped.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1;
            if touches {
                kept.1 = kept.1.max(next.1);
            }
            touches
        });
        clipped
    }

    /// The length of the [`union`](Self::union).
    pub fn busy(spans: &[Span], from: Instant, to: Instant) -> Duration {
        Self::union(spans, from, to).iter().map(|&(start, end)| end - start).sum()
    }
}

/// Collects the spans of all of a device's queues until it is dropped. See
/// [`Meter::record`](crate::Meter::record).
#[derive(Debug, Default)]
pub struct Recording(pub(crate) Arc<Mutex<Vec<Span>>>);

impl Recording {
    /// Removes and returns the spans so far, in no order. A queue's spans are all here once it has
    /// waited.
    pub fn take(&self) -> Vec<Span> {
        std::mem::take(&mut lock(&self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Meter;

    #[test]
    fn overlaps_count_once_and_only_inside_the_window() {
        let zero = Instant::now();
        let at = |ms| zero + Duration::from_millis(ms);
        let spans = [(30, 50), (0, 12), (32, 34), (11, 15), (15, 16), (70, 80), (20, 20)];
        let spans = spans.map(|(start, end)| Span::new(Operation::Ntt, 0, at(start), at(end)));
        assert_eq!(Span::union(&spans, at(10), at(40)), [(at(10), at(16)), (at(30), at(40))]);
        assert_eq!(Span::busy(&spans, at(10), at(40)), Duration::from_millis(16));
    }

    #[test]
    fn each_recording_gets_the_spans_of_its_lifetime() {
        let (meter, now) = (Meter::new(0), Instant::now());
        let span = |lane| Span::new(Operation::Msm, lane, now, now);
        assert!(!meter.is_recording());
        let first = meter.record();
        meter.add_spans(&[span(0)]);
        let second = meter.record();
        meter.add_spans(&[span(1)]);
        assert_eq!((first.take(), second.take()), (vec![span(0), span(1)], vec![span(1)]));
        assert_eq!(first.take(), []);
        drop((first, second));
        assert!(!meter.is_recording());
    }
}
