//! What a device tells a recording: spans if it claims timestamps, and none if it does not.

use std::time::{Duration, Instant};

use lockstep_backend_api::{Device, Operation, Span};

use super::Typical;
use crate::Level;
use crate::call::Call;
use crate::case::{List, Verdict, ensure};
use crate::frame::Placement;

/// How far a device's clock may be from the host's, once calibrated.
const TOLERANCE: Duration = Duration::from_millis(1);

/// Operations that every device runs as kernels, and not as copies.
const FAMILIES: [&str; 7] =
    ["inverse", "ntt", "msm", "map_rows", "mat_mul", "combine", "recurrence"];

pub(super) fn add(list: &mut List, typical: &[Typical]) {
    let timed = |name: &str| FAMILIES.contains(&crate::subject::family(name));
    for typical in typical.iter().filter(|typical| typical.cheap && timed(&typical.name)) {
        for (level, len) in [(Level::Tiny, 16), (Level::Default, 1 << 14)] {
            let make = typical.make.clone();
            list.add(level, format!("timestamps/{}/{len}", typical.name), move |device, rng| {
                spans_are_truthful(device, &make(rng, len))
            });
        }
    }
}

fn spans_are_truthful(device: &Device, call: &Call) -> Verdict {
    device.plan(&call.work)?;
    let (queue, meter, operation) = (device.queue()?, device.meter(), call.work[0].operation);
    let launch = (call.prepare)(&queue)?;
    let unrecorded = call.place(&queue, Placement::Dense)?;
    let recorded = call.place(&queue, Placement::Dense)?;

    unrecorded.enqueue(&queue, &launch)?;
    let recording = meter.record();
    queue.finish()?;
    let early = recording.take().len();
    ensure!(early == 0, "work that was enqueued while nothing recorded has {early} spans");

    let (delegated, start) = (meter.delegated(), Instant::now());
    recorded.enqueue(&queue, &launch)?;
    queue.finish()?;
    let (end, mut spans) = (Instant::now(), recording.take());
    let on_cpu =
        meter.delegated().iter().any(|it| it.operation == operation && !delegated.contains(it));
    queue.finish()?;
    ensure!(recording.take().is_empty(), "spans came after the queue had waited");
    drop(recording);

    let timed = spans.iter().any(|span| span.operation == operation);
    if !device.info().timestamps {
        ensure!(spans.is_empty(), "a device that claims no timestamps gave spans");
    } else {
        ensure!(timed || on_cpu, "{operation} has no span");
    }
    spans.sort_by_key(|span| (span.lane, span.start));
    for span in &spans {
        let named = span.operation;
        ensure!(
            [operation, Operation::Transfer].contains(&named),
            "{operation} has a span of {named}"
        );
        let outside = (start - span.start).max(span.end - end);
        ensure!(outside <= TOLERANCE, "a span lies {outside:?} outside the time of the work");
    }
    let overlap = |[a, b]: [&Span; 2]| a.lane == b.lane && a.end > b.start + TOLERANCE;
    ensure!(
        !spans.windows(2).any(|pair| overlap([&pair[0], &pair[1]])),
        "spans of one lane overlap"
    );
    unrecorded.compare(&queue)?;
    recorded.compare(&queue).map_err(|stop| stop.during("while recording"))
}
