//! Preparing a setting, and timing its runs.

use std::time::{Duration, Instant};

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{ByteSize, Curve, Device, DeviceKind, Error};
use lockstep_conformance::available_host_memory;
use lockstep_conformance::sample::Rng;

use crate::{Load, Measurement, Result, Sample, Setting, Workload, columns, groth16, msm};

/// A workload whose inputs exist. Only `run` is timed.
pub(crate) trait Job {
    /// Restores the inputs and wipes the last result, so that a run that does nothing fails.
    fn reset(&mut self) -> Result<()>;

    /// Does the work and waits for it.
    fn run(&mut self) -> Result<()>;

    /// Whether the last result is right, judged without the backend.
    fn check(&mut self) -> Result<bool>;

    fn load(&self) -> Option<Load> {
        None
    }

    /// The median time of each phase in some more runs.
    fn phases(&mut self, _runs: usize) -> Result<Vec<(&'static str, Duration)>> {
        Ok(Vec::new())
    }
}

/// Measures settings on one device, which nothing else may use meanwhile.
///
/// It keeps the last bases or key, so a sweep is fastest with the scalars and the batch innermost.
pub struct Bench {
    device: Device,
    bases: Option<msm::Resident>,
    key: Option<groth16::Key>,
}

impl Bench {
    /// Without a given number of runs, a setting has at least this many,
    const LEAST_RUNS: usize = 3;
    /// at most this many,
    const MOST_RUNS: usize = 101;
    /// and stops in between after this time, checks included.
    const PATIENCE: Duration = Duration::from_millis(500);

    /// Starts on a device.
    pub fn new(device: &Device) -> Self {
        Bench { device: device.clone(), bases: None, key: None }
    }

    /// Makes a setting's inputs and puts them on the device.
    pub fn prepare(&mut self, setting: &Setting) -> Result<Prepared> {
        setting.check()?;
        self.bases.take_if(|bases| !bases.serves(setting));
        self.key.take_if(|key| !key.serves(setting));
        self.device.trim()?;
        let job = match setting.curve {
            Curve::Bn254 => self.job::<ark_bn254::Fr>(setting),
            Curve::Bls12381 => self.job::<ark_bls12_381::Fr>(setting),
            other => Err(Error::InvalidArgument(format!("no benchmark covers {other}")).into()),
        }?;
        Ok(Prepared { device: self.device.clone(), job })
    }

    fn job<F: ArkField>(&mut self, setting: &Setting) -> Result<Box<dyn Job>> {
        let (device, rng) = (&self.device, &mut Rng::new(1, setting.workload.name()));
        match setting.workload {
            Workload::Msm => msm::prepare::<F>(device, setting, rng, &mut self.bases),
            Workload::Ntt => columns::ntt::<F>(device, setting, rng),
            Workload::Lde => columns::lde::<F>(device, setting, rng),
            Workload::Inverse => columns::inverse::<F>(device, setting, rng),
            Workload::Groth16 => groth16::prepare(device, setting, &mut self.key),
        }
    }

    /// Runs a setting once to warm up and then `runs` times, or by default for about half a second.
    pub fn measure(&mut self, setting: &Setting, runs: Option<usize>) -> Result<Measurement> {
        let mut prepared = self.prepare(setting)?;
        let first = prepared.sample()?;
        let (least, most) =
            runs.map_or((Self::LEAST_RUNS, Self::MOST_RUNS), |runs| (runs.max(1), runs));
        let (start, mut samples) = (Instant::now(), Vec::new());
        while samples.len() < least || (samples.len() < most && start.elapsed() < Self::PATIENCE) {
            samples.push(prepared.sample()?);
        }
        let phases = prepared.job.phases(samples.len().div_ceil(3))?;
        let (device, load) = (self.device.info().clone(), prepared.job.load());
        Ok(Measurement { setting: *setting, device, first, samples, load, phases })
    }
}

/// A setting that is ready to run.
pub struct Prepared {
    device: Device,
    job: Box<dyn Job>,
}

impl Prepared {
    /// Times one run, then checks its result.
    pub fn sample(&mut self) -> Result<Sample> {
        let meter = self.device.meter();
        self.job.reset()?;
        meter.reset_peak();
        let (before, start) = (meter.counters(), Instant::now());
        self.job.run()?;
        let (time, after) = (start.elapsed(), meter.counters());
        Ok(Sample {
            time,
            checked: self.job.check()?,
            h2d_bytes: after.h2d_bytes - before.h2d_bytes,
            d2h_bytes: after.d2h_bytes - before.d2h_bytes,
            peak_device_bytes: after.peak_device_bytes,
        })
    }
}

/// Refuses inputs that cannot fit before they are made, since the host aborts when it runs out.
pub(crate) fn require_memory(device: &Device, device_bytes: u128, host_bytes: u128) -> Result<()> {
    let narrow = |bytes: u128| u64::try_from(bytes).unwrap_or(u64::MAX);
    let (wanted, free) = (narrow(device_bytes), device.meter().available());
    if wanted > free {
        return Err(
            Error::OutOfMemory { label: "the benchmark's data".into(), wanted, free }.into()
        );
    }
    let shared = if device.info().kind == DeviceKind::Cpu { device_bytes } else { 0 };
    match (narrow(host_bytes + shared), available_host_memory()) {
        (wanted, Some(free)) if wanted > free => Err(Error::Io(format!(
            "too little host memory for the benchmark's data: {} wanted, {} free",
            ByteSize(wanted),
            ByteSize(free)
        ))
        .into()),
        _ => Ok(()),
    }
}

/// Times the making of something resident, and measures what it leaves on the device.
pub(crate) fn load<T>(device: &Device, make: impl FnOnce() -> Result<T>) -> Result<(T, Load)> {
    let held = || device.trim().map(|()| device.meter().counters().device_bytes);
    let (before, start) = (held()?, Instant::now());
    let resident = make()?;
    let time = start.elapsed();
    Ok((resident, Load { time, bytes: held()?.saturating_sub(before) }))
}
