//! When kernels ran, from the timestamps of an event before and an event after each.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use lockstep_backend_api::{Operation, Result, Span};

use crate::lock;
use crate::stream::{Event, Stream};

/// The driver gives differences of timestamps in single precision, so they are taken from an event
/// that is at most this many seconds away.
const REACH: f64 = 1.0;

/// An event whose time on the host's clock is known. All queues of a device share it, so that their
/// spans are exact against each other.
#[derive(Default)]
pub(crate) struct Anchor(Mutex<Option<(Event, Instant)>>);

struct Launched {
    operation: Operation,
    lane: u64,
    enqueued: Instant,
    events: [Event; 2],
}

#[derive(Default)]
struct State {
    /// What launches now serve, if they are timed.
    operation: Option<Operation>,
    launched: Vec<Launched>,
    spare: Vec<Event>,
}

/// Times the launches on the streams of one queue.
#[derive(Default)]
pub(crate) struct Stopwatch(Mutex<State>);

/// The seconds from one instant to another, which may be earlier.
pub(crate) fn between(from: Instant, to: Instant) -> f64 {
    (to - from).as_secs_f64() - (from - to).as_secs_f64()
}

fn shifted(instant: Instant, seconds: f64) -> Instant {
    let by = Duration::try_from_secs_f64(seconds.abs()).unwrap_or_default();
    if seconds < 0.0 { instant.checked_sub(by) } else { instant.checked_add(by) }.unwrap_or(instant)
}

impl Stopwatch {
    /// Books later launches to an operation, or with `None` leaves them untimed.
    pub fn serve(&self, operation: Option<Operation>) {
        lock(&self.0).operation = operation;
    }

    pub fn time(&self, stream: &Stream, launch: impl FnOnce() -> Result<()>) -> Result<()> {
        let state = &mut *lock(&self.0);
        let Some(operation) = state.operation else { return launch() };
        let mut event = || state.spare.pop().map_or_else(|| Event::timed(&stream.driver), Ok);
        let (events, enqueued) = ([event()?, event()?], Instant::now());
        events[0].set(stream)?;
        launch()?;
        events[1].set(stream)?;
        state.launched.push(Launched { operation, lane: stream.lane, enqueued, events });
        Ok(())
    }

    /// Waits for the timed launches, and reads each one's timestamps while later ones still run.
    pub fn spans(&self, anchor: &Anchor) -> Result<Vec<Span>> {
        let state = &mut *lock(&self.0);
        let launched = std::mem::take(&mut state.launched);
        let Some(first) = launched.first() else { return Ok(Vec::new()) };
        let mut seconds = Vec::with_capacity(launched.len());
        first.events[0].wait()?;
        for Launched { events: [start, end], .. } in &launched {
            end.wait()?;
            seconds.push([start.since(&first.events[0])?, end.since(&first.events[0])?]);
        }

        // The two clocks drift, but no kernel starts before it is enqueued, or ends after now.
        let anchor = &mut *lock(&anchor.0);
        let distance =
            anchor.as_ref().map(|(event, _)| first.events[0].since(event)).transpose()?;
        let guess = match (&*anchor, distance) {
            (Some((_, at)), Some(distance)) => shifted(*at, distance),
            _ => first.enqueued,
        };
        let (mut drift, now) = (0f64, between(guess, Instant::now()));
        for (launch, [start, _]) in launched.iter().zip(&seconds) {
            drift = drift.max(between(guess, launch.enqueued) - start);
        }
        let drift = seconds.iter().fold(drift, |drift, [_, end]| drift.min(now - end));
        let origin = shifted(guess, drift);
        let spans = launched.iter().zip(&seconds).map(|(launch, &[start, end])| {
            Span::new(launch.operation, launch.lane, shifted(origin, start), shifted(origin, end))
        });
        let spans = spans.collect();

        let mut events = launched.into_iter().flat_map(|launch| launch.events);
        match anchor {
            Some((_, at)) if distance.is_some_and(|seconds| seconds < REACH) => {
                *at = shifted(*at, drift);
            }
            _ => *anchor = events.next().map(|event| (event, origin)),
        }
        state.spare.extend(events);
        Ok(spans)
    }
}
