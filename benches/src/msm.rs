//! MSMs over bases `(first + i * step) * G`, so that one scalar multiplication checks each sum.

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{
    Bases, Buffer, Device, Encoding, Group, MsmTask, Operation, Queue, Scalar, Work,
};
use lockstep_conformance::oracle;
use lockstep_conformance::sample::{Rng, stored};
use rayon::prelude::*;

use crate::bench::{Job, load, require_memory};
use crate::{Load, Result, Setting, Tables, Workload};

pub(crate) struct Resident {
    made_for: (Group, u32, Tables),
    bases: Bases,
    load: Load,
}

impl Resident {
    pub fn serves(&self, setting: &Setting) -> bool {
        setting.workload == Workload::Msm
            && self.made_for == (setting.group(), setting.log_size, setting.tables)
    }

    fn new(
        queue: &Queue,
        setting: &Setting,
        [first, step]: [Scalar; 2],
        workspace: u64,
    ) -> Result<Self> {
        let (device, group, len) = (queue.device(), setting.group(), 1 << setting.log_size);
        let points = oracle::progression(group, first, step, len);
        let (bases, load) = load(device, || {
            let buffer = queue.alloc(group, len, 1, "the bases")?;
            queue.upload(buffer.view(), &points, Encoding::Stored)?;
            let table_bytes = match setting.tables {
                Tables::On => device.meter().available().saturating_sub(workspace) / 2,
                Tables::Off => 0,
                Tables::Bytes(bytes) => bytes,
            };
            Ok(queue.bases(buffer, table_bytes)?)
        })?;
        Ok(Resident { made_for: (group, setting.log_size, setting.tables), bases, load })
    }
}

struct Msm {
    queue: Queue,
    bases: Bases,
    load: Load,
    /// One column for each task.
    scalars: Buffer,
    sums: Buffer,
    expected: Vec<u8>,
    found: Vec<u8>,
}

pub(crate) fn prepare<F: ArkField>(
    device: &Device,
    setting: &Setting,
    rng: &mut Rng,
    resident: &mut Option<Resident>,
) -> Result<Box<dyn Job>> {
    let (group, len, batch) = (setting.group(), 1usize << setting.log_size, setting.batch);
    let points = if resident.is_some() { 0 } else { len as u128 * group.point_bytes() as u128 };
    let column = (len * F::BYTES) as u128;
    let tasks = batch as u128 * (column + 4 * group.point_bytes() as u128);
    require_memory(device, points + tasks, points.max(2 * column) + 512 * batch as u128)?;
    let workspace = device.plan(&[Work::new(Operation::Msm, group, len, batch)])?;

    let queue = device.queue()?;
    let (first, step) = (rng.element::<F>(), rng.element::<F>());
    let scalars = queue.alloc(F::FIELD, len, batch, "the scalars")?;
    let mut logarithms = Vec::new();
    for task in 0..batch {
        let values = rng.scalars::<F>(setting.scalars, len);
        queue.upload(scalars.view().column(task)?, &stored(&values), Encoding::Stored)?;
        let terms = values.par_iter().enumerate();
        let sum: F = terms.map(|(i, &value)| value * (first + step * F::from(i as u64))).sum();
        logarithms.push(sum.into());
    }
    let Resident { bases, load, .. } = match resident {
        Some(resident) => resident,
        None => {
            resident.insert(Resident::new(&queue, setting, [first.into(), step.into()], workspace)?)
        }
    };
    let (sums, expected) =
        (queue.alloc(group, batch, 1, "the sums")?, oracle::multiples(group, &logarithms));
    let found = vec![0; expected.len()];
    Ok(Box::new(Msm { queue, bases: bases.clone(), load: *load, scalars, sums, expected, found }))
}

impl Job for Msm {
    fn reset(&mut self) -> Result<()> {
        // Not zeros, which are the right sum of some scalars.
        self.found.fill(1);
        self.queue.upload(self.sums.view(), &self.found, Encoding::Stored)?;
        Ok(self.queue.finish()?)
    }

    fn run(&mut self) -> Result<()> {
        let (scalars, sums) = (self.scalars.view(), self.sums.view());
        let task = |i| Ok(MsmTask::new(scalars.column(i)?, &self.bases, sums.rows(i..=i)?));
        self.queue.msm(&(0..sums.height()).map(task).collect::<Result<Vec<_>>>()?)?;
        Ok(self.queue.download_into(sums, &mut self.found, Encoding::Stored)?)
    }

    fn check(&mut self) -> Result<bool> {
        Ok(self.found == self.expected)
    }

    fn load(&self) -> Option<Load> {
        Some(self.load)
    }
}
