//! Reading a body, once, into the buffer in which it is proved.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::{HeaderMap, header};
use futures_util::StreamExt;
use lockstep_backend_api::ByteSize;
use lockstep_engine::{self as engine, Engine, HostBuffer};
use lockstep_files::Text;
use lockstep_groth16::Witness;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout_at};
use zeroize::Zeroizing;

use crate::Config;
use crate::jobs::blocking;
use crate::keys::KeyInfo;
use crate::payload::{Buffer, Kind, Payload};
use crate::refusal::Refusal;

/// By how much a `.wtns` may exceed what circom writes: the format allows further sections.
const WTNS_SLACK: u64 = 1 << 20;
/// The memory for bodies in a process without an engine.
const DEFAULT_MEMORY: u64 = 2 << 30;
/// A body that trickles in would hold its memory for good.
const MIN_BYTES_PER_SECOND: u64 = 16 << 10;
/// How often a buffer is asked for again while synthesis holds the host's budget.
const RETRY: Duration = Duration::from_millis(5);

/// Reads bodies within a budget of memory. Those beyond it wait their turn, unread.
pub(super) struct Bodies {
    /// One permit is a KiB.
    memory: Arc<Semaphore>,
    permits: u32,
    max_input_size: u64,
    stall_limit: Duration,
}

/// What the headers say of a body that may be read.
pub(super) struct Expected {
    key: KeyInfo,
    kind: Kind,
    /// Its length or, if it comes in chunks, the limit.
    room: u64,
    too_large: Refusal,
}

impl Bodies {
    pub fn new(config: &Config, engine: Option<&Engine>) -> Self {
        let default = engine.map_or(DEFAULT_MEMORY, |engine| engine.snapshot().host.budget / 2);
        let permits = kibibytes(config.body_memory.unwrap_or(default));
        Bodies {
            memory: Arc::new(Semaphore::new(permits as usize)),
            permits,
            max_input_size: config.max_input_size,
            // A longer time could overflow the clock.
            stall_limit: config.stall_limit.min(Duration::from_secs(u32::MAX.into())),
        }
    }

    /// Checks a body's type and length, and reads none of it.
    pub fn expect(
        &self,
        key: &KeyInfo,
        headers: &HeaderMap,
        body: &Body,
    ) -> Result<Expected, Refusal> {
        let kind = kind(headers)?;
        let (limit, message) = match kind {
            Kind::Witness => {
                let (name, wires, bytes) = (&key.name, key.wires, Witness::file_bytes(key.wires));
                let size = format!("a witness for {name:?} has {wires} values in {bytes} bytes");
                (bytes + WTNS_SLACK, size)
            }
            Kind::Input => {
                let limit = self.max_input_size;
                (limit, format!("JSON may have {} (max_input_size)", ByteSize(limit)))
            }
        };
        let too_large = Refusal::TooLarge(format!("the body is too large: {message}"));
        let room = body.size_hint().exact().unwrap_or(limit);
        if room > limit {
            return Err(too_large);
        }
        Ok(Expected { key: key.clone(), kind, room, too_large })
    }

    pub async fn read(
        &self,
        engine: Option<&Engine>,
        expected: Expected,
        body: Body,
    ) -> Result<Payload, Refusal> {
        let Expected { key, kind, room, too_large } = expected;
        let permits = kibibytes(HostBuffer::footprint(room)).min(self.permits);
        let share = self.memory.clone().acquire_many_owned(permits).await.ok();
        let mut buffer = self.buffer(engine, room as usize).await?;

        let (mut chunks, mut len, start) = (body.into_data_stream(), 0, Instant::now());
        loop {
            let earned = start + Duration::from_secs(len as u64 / MIN_BYTES_PER_SECOND);
            let deadline = earned.min(Instant::now()) + self.stall_limit;
            let chunk = match timeout_at(deadline, chunks.next()).await {
                Ok(Some(Ok(chunk))) => chunk,
                Ok(None) => break,
                Ok(Some(Err(_))) => return Err(Refusal::Invalid("the body is cut short".into())),
                Err(_) => return Err(Refusal::Stalled),
            };
            let Some(place) = (*buffer).as_mut().get_mut(len..len + chunk.len()) else {
                return Err(too_large);
            };
            place.copy_from_slice(&chunk);
            len += chunk.len();
        }
        if Text::first_mark(&(*buffer).as_ref()[..len]) == Some(b'[') {
            return blocking(move || {
                let wtns = array_as_wtns(&key, &(*buffer).as_ref()[..len])?;
                let len = wtns.len();
                Ok(Payload::new(Kind::Witness, Box::new(wtns), len, share))
            })
            .await;
        }
        if kind == Kind::Input && (*buffer).as_ref()[..len].starts_with(b"wtns") {
            let cause =
                "the body is a .wtns file, so Content-Type must be application/octet-stream";
            return Err(Refusal::Invalid(cause.into()));
        }
        if kind == Kind::Input && !key.takes_inputs {
            return Err(Refusal::no_generator(&key.name));
        }
        Ok(Payload::new(kind, buffer, len, share))
    }

    async fn buffer(
        &self,
        engine: Option<&Engine>,
        len: usize,
    ) -> Result<Box<dyn Buffer>, Refusal> {
        let Some(engine) = engine else { return Ok(Box::new(Zeroizing::new(vec![0; len]))) };
        let deadline = Instant::now() + self.stall_limit;
        loop {
            match engine.buffer(len) {
                Err(engine::Error::Full(_)) if Instant::now() < deadline => sleep(RETRY).await,
                lent => return Ok(Box::new(lent?)),
            }
        }
    }
}

/// Turns snarkjs's JSON array into a `.wtns` file, so that jobs know one form of witness.
fn array_as_wtns(key: &KeyInfo, json: &[u8]) -> Result<Zeroizing<Vec<u8>>, Refusal> {
    // Two bytes of text can make a value of 32, so their number is bounded first.
    let bounded = Text::decode(json).and_then(|text| text.check_json(key.wires));
    bounded
        .map_err(|cause| Refusal::Invalid(format!("the witness for {:?}: {cause}", key.name)))?;
    let internal = |error: &dyn std::error::Error| Refusal::Internal(error.to_string());
    let curve = key.curve.parse().map_err(|error| internal(&error))?;
    let witness = Witness::from_bytes(json)?.over(curve)?;
    let len = Witness::file_bytes(witness.values().len()) as usize;
    let mut wtns = Zeroizing::new(Vec::with_capacity(len));
    witness.write(&mut *wtns).map_err(|error| internal(&error))?;
    Ok(wtns)
}

fn kibibytes(bytes: u64) -> u32 {
    bytes.div_ceil(1024).clamp(1, u32::MAX.into()) as u32
}

fn kind(headers: &HeaderMap) -> Result<Kind, Refusal> {
    let Some(value) = headers.get(header::CONTENT_TYPE) else { return Ok(Kind::Witness) };
    let essence = value.to_str().unwrap_or_default().split(';').next().unwrap_or_default();
    match &*essence.trim().to_ascii_lowercase() {
        "application/octet-stream" => Ok(Kind::Witness),
        "application/json" => Ok(Kind::Input),
        _ => Err(Refusal::MediaType),
    }
}
