//! How busy a device was during a run.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use lockstep_backend_api::{Operation, Span};

/// One run, by the device's timestamps.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Activity {
    /// The wall time.
    pub time: Duration,
    /// The union of the kernels' intervals.
    pub busy: Duration,
    /// For each operation, the union of its kernels' intervals, and the idle time that they ended.
    pub operations: Vec<(Operation, Duration, Duration)>,
}

impl Activity {
    pub(crate) fn new(mut spans: Vec<Span>, from: Instant, to: Instant) -> Self {
        spans.sort_by_key(|span| span.start);
        let (mut idle, mut reached) = (BTreeMap::<_, Duration>::new(), from);
        for span in &spans {
            *idle.entry(span.operation).or_default() += span.start.min(to).duration_since(reached);
            reached = reached.max(span.end);
        }
        let operations = idle.into_iter().map(|(operation, idle)| {
            let own = spans.iter().filter(|span| span.operation == operation);
            (operation, Span::busy(&own.copied().collect::<Vec<_>>(), from, to), idle)
        });
        let operations = operations.collect();
        Activity { time: to - from, busy: Span::busy(&spans, from, to), operations }
    }

    /// The share of the wall time in which a kernel ran, from 0 to 1.
    pub fn share(&self) -> f64 {
        self.busy.div_duration_f64(self.time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_belongs_to_the_operation_that_ends_it() {
        use Operation::{Msm, Ntt};
        let (zero, ms) = (Instant::now(), Duration::from_millis);
        let spans = [(Msm, 50, 90), (Ntt, 10, 30), (Msm, 20, 45), (Msm, 60, 70)];
        let spans =
            spans.map(|(of, start, end)| Span::new(of, 0, zero + ms(start), zero + ms(end)));
        let activity = Activity::new(spans.into(), zero, zero + ms(100));
        assert_eq!(activity.operations, [(Ntt, ms(20), ms(10)), (Msm, ms(65), ms(5))]);
        assert_eq!(activity.share(), 0.75);
    }
}
