//! Preparing a setting, and timing its runs.

use std::time::{Duration, Instant};

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{ByteSize, Device, DeviceKind, Error, Field, ark};
use lockstep_conformance::available_host_memory;
use lockstep_conformance::sample::Rng;

use crate::{
    Activity, Load, Measurement, Result, Sample, Setting, Workload, columns, groth16, hashing,
    known, kzg, msm, stark,
};

/// A workload whose inputs exist. Only `run` is timed.
pub(crate) trait Job {
    /// Restores the inputs and wipes the last result, so that a run that does nothing fails.
    fn reset(&mut self) -> Result<()>;

    /// The device memory that serves `reset` alone, and is left out of the peak.
    fn reset_bytes(&self) -> u64 {
        0
    }

    /// Does the work and waits for it.
    fn run(&mut self) -> Result<()>;

    /// Whether the last result is right, judged without the backend.
    fn check(&mut self) -> Result<bool>;

    fn load(&self) -> Option<Load> {
        None
    }

    /// The witnesses that a search in order tries.
    fn tries(&self) -> Option<u64> {
        None
    }

    /// Sizes in bytes that explain the counters, by their names in JSON.
    fn sizes(&self) -> Vec<(&'static str, u64)> {
        Vec::new()
    }

    /// The same work done the usual way, to be timed in turn with this.
    fn baseline(&self) -> Option<Box<dyn Job>> {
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
    warm_up: Duration,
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
        Bench { device: device.clone(), bases: None, key: None, warm_up: Duration::ZERO }
    }

    /// Repeats the work for that long before each timed run. A graphics driver lowers its clocks
    /// while the host checks a result, and takes some tenths of a second of work to raise them.
    pub fn warm_up(self, warm_up: Duration) -> Self {
        Bench { warm_up, ..self }
    }

    /// Makes a setting's inputs and puts them on the device.
    pub fn prepare(&mut self, setting: &Setting) -> Result<Prepared> {
        setting.check()?;
        self.bases.take_if(|bases| !bases.serves(setting));
        self.key.take_if(|key| !key.serves(setting));
        self.device.trim()?;
        let (device, rng) = (&self.device, &mut Rng::new(1, setting.workload.name()));
        let (bases, key) = (&mut self.bases, &mut self.key);
        let job = match (setting.workload, setting.base_field()) {
            (Workload::Groth16, _) => groth16::prepare(device, setting, key),
            (Workload::Stark, _) => stark::prepare(device, setting),
            (Workload::Kzg, _) => kzg::prepare(device, setting, rng),
            (Workload::Grind, _) => hashing::grind(device, setting, rng),
            (_, Field::Bn254Fr) => curve_job::<ark_bn254::Fr>(device, setting, rng, bases),
            (_, Field::Bls12381Fr) => curve_job::<ark_bls12_381::Fr>(device, setting, rng, bases),
            (_, Field::Goldilocks) => small_field_job::<ark::Goldilocks>(device, setting, rng),
            (_, Field::BabyBear) => small_field_job::<ark::BabyBear>(device, setting, rng),
            (_, Field::KoalaBear) => small_field_job::<ark::KoalaBear>(device, setting, rng),
            _ => Err(uncovered(setting)),
        }?;
        Ok(Prepared { device: self.device.clone(), job })
    }

    /// Runs a setting once to warm up and then `runs` times, or by default for about half a second.
    pub fn measure(&mut self, setting: &Setting, runs: Option<usize>) -> Result<Measurement> {
        let mut prepared = self.prepare(setting)?;
        let first = prepared.sample()?;
        let mut rival =
            prepared.job.baseline().map(|job| Prepared { device: self.device.clone(), job });
        let mut others = Vec::from_iter(rival.as_mut().map(Prepared::sample).transpose()?);
        let mut baseline = Vec::new();
        let (least, most) =
            runs.map_or((Self::LEAST_RUNS, Self::MOST_RUNS), |runs| (runs.max(1), runs));
        let (start, mut samples) = (Instant::now(), Vec::new());
        while samples.len() < least || (samples.len() < most && start.elapsed() < Self::PATIENCE) {
            samples.push(self.warmed(&mut prepared)?.sample()?);
            if let Some(rival) = &mut rival {
                baseline.push(self.warmed(rival)?.sample()?);
            }
        }
        let mut activities = Vec::new();
        if setting.workload == Workload::Kzg && self.device.info().timestamps {
            for _ in 0..samples.len() {
                let (sample, activity) = self.warmed(&mut prepared)?.recorded_sample()?;
                others.push(sample);
                activities.push(activity);
            }
        }
        activities.sort_by(|one, other| one.share().total_cmp(&other.share()));
        let activity = activities.get(activities.len().saturating_sub(1) / 2).cloned();
        let phases = prepared.job.phases(samples.len().div_ceil(3))?;
        let (device, load) = (self.device.info().clone(), prepared.job.load());
        let (tries, sizes) = (prepared.job.tries(), prepared.job.sizes());
        Ok(Measurement {
            setting: *setting,
            device,
            first,
            samples,
            load,
            tries,
            sizes,
            phases,
            baseline,
            activity,
            others,
        })
    }

    fn warmed<'a>(&self, prepared: &'a mut Prepared) -> Result<&'a mut Prepared> {
        let warming = Instant::now();
        while warming.elapsed() < self.warm_up {
            prepared.job.run()?;
        }
        Ok(prepared)
    }
}

pub(crate) fn uncovered(setting: &Setting) -> crate::Error {
    Error::InvalidArgument(format!("no benchmark covers {setting}")).into()
}

fn curve_job<F: ArkField>(
    device: &Device,
    setting: &Setting,
    rng: &mut Rng,
    bases: &mut Option<msm::Resident>,
) -> Result<Box<dyn Job>> {
    match setting.workload {
        Workload::Msm => msm::prepare::<F>(device, setting, rng, bases),
        _ => field_job::<F>(device, setting, rng),
    }
}

fn small_field_job<F: ArkField>(
    device: &Device,
    setting: &Setting,
    rng: &mut Rng,
) -> Result<Box<dyn Job>> {
    match setting.workload {
        Workload::Inverse if setting.extension.is_some() => {
            known::inverse_extension::<F>(device, setting, rng)
        }
        Workload::Merkle => hashing::merkle::<F>(device, setting, rng),
        Workload::Fold => known::fold::<F>(device, setting, rng),
        Workload::Barycentric => known::barycentric::<F>(device, setting, rng),
        Workload::Deep => known::deep::<F>(device, setting, rng),
        Workload::Rows => known::rows::<F>(device, setting, rng),
        _ => field_job::<F>(device, setting, rng),
    }
}

fn field_job<F: ArkField>(
    device: &Device,
    setting: &Setting,
    rng: &mut Rng,
) -> Result<Box<dyn Job>> {
    match setting.workload {
        Workload::Ntt => columns::ntt::<F>(device, setting, rng),
        Workload::Lde => columns::lde::<F>(device, setting, rng),
        Workload::Inverse => columns::inverse::<F>(device, setting, rng),
        Workload::Scan => known::scan::<F>(device, setting, rng),
        Workload::Upload => known::upload::<F>(device, setting, rng),
        _ => Err(uncovered(setting)),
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
        Ok(self.sample_from()?.1)
    }

    /// The same with the device's timestamps, which make the run a little slower.
    fn recorded_sample(&mut self) -> Result<(Sample, Activity)> {
        let recording = self.device.meter().record();
        let (start, sample) = self.sample_from()?;
        let activity = Activity::new(recording.take(), start, start + sample.time);
        Ok((sample, activity))
    }

    /// A sample, and when it began.
    fn sample_from(&mut self) -> Result<(Instant, Sample)> {
        let meter = self.device.meter();
        self.job.reset()?;
        meter.reset_peak();
        let (earlier, before, start) = (meter.delegated(), meter.counters(), Instant::now());
        self.job.run()?;
        let (time, after) = (start.elapsed(), meter.counters());
        let mut delegated = meter.delegated();
        // The meter keeps its entries in the order of their first use.
        for (entry, earlier) in delegated.iter_mut().zip(earlier) {
            (entry.calls, entry.bytes) = (entry.calls - earlier.calls, entry.bytes - earlier.bytes);
        }
        delegated.retain(|entry| entry.calls > 0);
        let sample = Sample {
            time,
            delegated,
            checked: self.job.check()?,
            h2d_bytes: after.h2d_bytes - before.h2d_bytes,
            d2h_bytes: after.d2h_bytes - before.d2h_bytes,
            peak_device_bytes: after.peak_device_bytes.saturating_sub(self.job.reset_bytes()),
        };
        Ok((start, sample))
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
