//! One entry of the case list, and the ways in which it can stop.

use std::any::Any;
use std::fmt::Display;

use lockstep_backend_api::{ByteSize, Device, DeviceKind, Error};

use crate::call::Call;
use crate::frame::Placement;
use crate::sample::Rng;
use crate::{Level, Outcome, host};

/// Why a case did not pass.
#[derive(Debug)]
pub(crate) enum Stop {
    Failed(String),
    TooLarge(String),
    Device(Error),
}

pub(crate) type Verdict<T = ()> = Result<T, Stop>;

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Stop::Device(error)
    }
}

impl Stop {
    pub fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied());
        Stop::Failed(format!("panicked: {}", text.unwrap_or("no message")))
    }

    /// Says which step of a case failed.
    pub fn during(self, step: impl Display) -> Self {
        match self {
            Stop::Failed(why) => Stop::Failed(format!("{step}: {why}")),
            other => other,
        }
    }
}

/// Fails the case with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::case::Stop::Failed(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

/// Skips a case that does not fit, before the host runs out and ends the process.
pub(crate) fn require_memory(device: &Device, device_bytes: u64, host_bytes: u64) -> Verdict {
    device.trim()?;
    let on_host = if device.info().kind == DeviceKind::Cpu { device_bytes } else { 0 };
    for (memory, needed, free) in [
        ("device", device_bytes, Some(device.meter().available())),
        ("host", host_bytes + on_host, host::available_host_memory()),
    ] {
        if let Some(free) = free.filter(|&free| free < needed) {
            let (needed, free) = (ByteSize(needed), ByteSize(free));
            let why = format!("it needs {needed} of {memory} memory, and {free} is free");
            return Err(Stop::TooLarge(why));
        }
    }
    Ok(())
}

type Body = dyn Fn(&Device, &mut Rng) -> Verdict;

pub(crate) struct Case {
    pub name: String,
    pub level: Level,
    device_bytes: u64,
    host_bytes: u64,
    body: Box<Body>,
}

impl Case {
    /// With this much memory, a case of the first two levels has no reason to run out.
    const AMPLE_BYTES: u64 = 1 << 30;

    /// States roughly how much memory a big case takes, so that it is skipped before it starts.
    pub fn needs(&mut self, device_bytes: u64, host_bytes: u64) {
        (self.device_bytes, self.host_bytes) = (device_bytes, host_bytes);
    }

    pub fn attempt(&self, device: &Device, rng: &mut Rng) -> Verdict {
        if self.device_bytes + self.host_bytes >= Self::AMPLE_BYTES {
            require_memory(device, self.device_bytes, self.host_bytes)?;
        }
        (self.body)(device, rng)
    }

    pub fn judge(&self, stop: Stop, device: &Device) -> Outcome {
        let may_not_fit = self.level > Level::Quick || device.meter().limit() < Self::AMPLE_BYTES;
        match stop {
            Stop::Failed(why) => Outcome::Failed(why),
            Stop::TooLarge(why) => Outcome::Skipped(why),
            Stop::Device(error) => match error {
                Error::Unsupported { .. } => Outcome::Unsupported(error.to_string()),
                Error::OutOfMemory { .. } if may_not_fit => Outcome::Skipped(error.to_string()),
                _ => Outcome::Failed(error.to_string()),
            },
        }
    }
}

/// The case list while it is built.
#[derive(Default)]
pub(crate) struct List(pub Vec<Case>);

impl List {
    /// Adds a case that drives the device itself.
    pub fn add(
        &mut self,
        level: Level,
        name: String,
        body: impl Fn(&Device, &mut Rng) -> Verdict + 'static,
    ) -> &mut Case {
        let index = self.0.len();
        self.0.push(Case { name, level, device_bytes: 0, host_bytes: 0, body: Box::new(body) });
        &mut self.0[index]
    }

    /// Adds a case that checks one call, with no gaps between columns.
    pub fn call(
        &mut self,
        level: Level,
        name: String,
        make: impl Fn(&mut Rng) -> Call + 'static,
    ) -> &mut Case {
        self.add(level, name, move |device, rng| make(rng).check(device, Placement::Dense))
    }

    /// Adds a case that checks one call, first without gaps between columns and then with them.
    pub fn matrix_call(
        &mut self,
        level: Level,
        name: String,
        make: impl Fn(&mut Rng) -> Call + 'static,
    ) -> &mut Case {
        self.add(level, name, move |device, rng| {
            let call = make(rng);
            call.check(device, Placement::Dense)?;
            call.check(device, Placement::Strided).map_err(|stop| stop.during("strided"))
        })
    }
}
