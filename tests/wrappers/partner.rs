//! The `cpu` backend with something taken away or made wrong.

use std::cell::Cell;

use lockstep::backend::raw::{BackendProvider, BackendQueue, Handle, Layout, Op, Resident, View};
use lockstep::backend::{
    ComputeBackend, DeviceInfo, DeviceKind, Element, Encoding, Field, Meter, Operation, Scalar,
    Source, Work,
};
use lockstep::cpu::{CpuBackend, CpuProvider};
use lockstep::{Device, Registry, Result};
use lockstep_conformance::{Level, Outcome, Report, Suite};

pub const NAME: &str = "partner";
pub const STAGING_BYTES: u64 = 1000;

/// A provider of one such device.
#[derive(Clone)]
pub struct Partner {
    pub kind: DeviceKind,
    pub automatic: bool,
    /// The elements that it cannot allocate.
    pub cannot_hold: fn(Element) -> bool,
    /// The operations that it refuses. `Transfer` stands for all but plain ones.
    pub lacks: fn(Operation, Element) -> bool,
    /// Whether its plan owns up to what it lacks.
    pub plans_honestly: bool,
    /// Whether it refuses MSMs in batches.
    pub single_msms: bool,
    /// An operation in whose last output it flips a bit, with the row and the column.
    pub spoils: Option<(Operation, usize, usize)>,
    /// The byte that fills its new buffers.
    pub litter: Option<u8>,
}

impl Partner {
    pub fn sound() -> Self {
        Self::lacking(|_, _| false)
    }

    pub fn lacking(lacks: fn(Operation, Element) -> bool) -> Self {
        Partner {
            kind: DeviceKind::Gpu,
            automatic: true,
            cannot_hold: |_| false,
            lacks,
            plans_honestly: true,
            single_msms: false,
            spoils: None,
            litter: None,
        }
    }

    /// It has nothing but transfers.
    pub fn idle() -> Self {
        Self::lacking(|operation, _| operation != Operation::Transfer)
    }

    /// It knows only the curves and their fields.
    pub fn without_small_fields() -> Self {
        Partner { cannot_hold: is_small, ..Self::lacking(|_, element| is_small(element)) }
    }

    pub fn registry(&self) -> Registry {
        Registry::empty().register(CpuProvider).register(self.clone()).strict(false)
    }

    pub fn device(&self) -> Device {
        self.registry().open(Some(NAME)).unwrap()
    }

    fn info(&self) -> DeviceInfo {
        DeviceInfo::new(NAME, "a partner", self.kind, 1 << 40, u64::MAX)
            .with_staging(STAGING_BYTES)
            .with_timestamps(true)
    }

    fn require(&self, operation: Operation, element: Element) -> Result<()> {
        let lacks = (self.lacks)(operation, element);
        if lacks { Err(operation.unsupported(NAME, element)) } else { Ok(()) }
    }
}

fn is_small(element: Element) -> bool {
    matches!(element, Element::Field(field) if field.is_small())
}

pub fn cpu() -> Device {
    Device::new(CpuBackend::new().unwrap())
}

pub fn number(value: u64) -> Scalar {
    Scalar::from_u64(Field::BabyBear, value)
}

/// Runs a suite, and checks that every case was right.
#[track_caller]
pub fn conforms(device: &Device, suite: &Suite) -> Report {
    let report = suite.run(device, &mut |_| {});
    assert!(!report.cases.is_empty());
    let is_right = |outcome: &Outcome| matches!(outcome, Outcome::Passed | Outcome::Delegated(_));
    let wrong = report.cases.iter().filter(|case| !is_right(&case.outcome));
    let wrong: Vec<_> = wrong.map(ToString::to_string).take(20).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    report
}

/// Checks that Groth16 and STARK proofs are valid, and have the bytes of `cpu`'s.
#[track_caller]
pub fn proves_as_the_cpu(device: &Device) -> Report {
    let suite = Suite::new(Level::Quick).filter("^groth16/").filter("^stark/");
    let suite = lockstep_benches::with_proofs(suite);
    let (found, expected) = (conforms(device, &suite), conforms(&cpu(), &suite));
    for (found, expected) in found.cases.iter().zip(&expected.cases) {
        assert!(found.digest.is_some() && found.digest == expected.digest, "{}", found.name);
    }
    found
}

impl BackendProvider for Partner {
    fn name(&self) -> &str {
        NAME
    }

    fn devices(&self) -> Vec<Result<DeviceInfo>> {
        vec![Ok(self.info())]
    }

    fn open(&self, _selector: Option<&str>) -> Result<Device> {
        let (cpu, info, partner) = (CpuBackend::new()?, self.info(), self.clone());
        Ok(Device::new(Backend { cpu, info, partner }))
    }

    fn automatic(&self) -> bool {
        self.automatic
    }
}

struct Backend {
    cpu: CpuBackend,
    info: DeviceInfo,
    partner: Partner,
}

impl ComputeBackend for Backend {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn meter(&self) -> &Meter {
        self.cpu.meter()
    }

    fn queue(&self) -> Result<Box<dyn BackendQueue>> {
        Ok(Box::new(Queue {
            cpu: self.cpu.queue()?,
            partner: self.partner.clone(),
            strand: Cell::default(),
        }))
    }

    fn plan(&self, work: &[Work]) -> Result<u64> {
        if self.partner.plans_honestly {
            work.iter().try_for_each(|item| self.partner.require(item.operation, item.element))?;
        }
        self.cpu.plan(work)
    }
}

struct Queue {
    cpu: Box<dyn BackendQueue>,
    strand: Cell<Option<usize>>,
    partner: Partner,
}

impl Queue {
    fn check_transfer(&self, view: &View<'_>, is_plain: bool) -> Result<()> {
        if is_plain { Ok(()) } else { self.partner.require(Operation::Transfer, view.element) }
    }

    fn spoil(&self, operation: Operation, view: View<'_>) -> Result<()> {
        let spoils = self.partner.spoils.filter(|&(spoilt, row, column)| {
            spoilt == operation && row < view.layout.rows && column < view.layout.columns
        });
        let Some((_, row, column)) = spoils else { return Ok(()) };
        let offset = view.layout.column(column).start + row;
        let cell = View { layout: Layout { offset, ..Layout::dense(1, 1) }, ..view };
        let mut bytes = vec![0; view.element.bytes()];
        // SAFETY: the cell is in a view that this queue has just written.
        unsafe {
            self.cpu.download(cell, &mut bytes, Encoding::Stored)?;
            bytes[0] ^= 1;
            self.cpu.upload(cell, &&bytes[..], Encoding::Stored)
        }
    }
}

impl BackendQueue for Queue {
    fn alloc(&self, element: Element, len: usize, label: &str) -> Result<Box<Handle>> {
        if (self.partner.cannot_hold)(element) {
            return Err(Operation::Transfer.unsupported(NAME, element));
        }
        let storage = self.cpu.alloc(element, len, label)?;
        if let Some(byte) = self.partner.litter.filter(|_| len > 0) {
            let all = View { storage: &*storage, element, layout: Layout::dense(len, 1) };
            // SAFETY: the storage is new, and as long as the bytes.
            unsafe {
                self.cpu.upload(all, &&vec![byte; len * element.bytes()][..], Encoding::Stored)
            }?;
        }
        Ok(storage)
    }

    unsafe fn upload(&self, to: View<'_>, source: &dyn Source, encoding: Encoding) -> Result<()> {
        self.check_transfer(&to, encoding == Encoding::Stored)?;
        // SAFETY: the caller's promise is passed on.
        unsafe { self.cpu.upload(to, source, encoding) }
    }

    unsafe fn upload_rows(
        &self,
        to: View<'_>,
        source: &dyn Source,
        encoding: Encoding,
    ) -> Result<()> {
        self.check_transfer(&to, false)?;
        // SAFETY: the caller's promise is passed on.
        unsafe { self.cpu.upload_rows(to, source, encoding) }?;
        self.spoil(Operation::Transfer, to)
    }

    unsafe fn download(&self, from: View<'_>, into: &mut [u8], encoding: Encoding) -> Result<()> {
        assert_eq!(self.strand.get(), None, "a download inside a strand");
        self.check_transfer(&from, encoding == Encoding::Stored)?;
        // SAFETY: the caller's promise is passed on.
        unsafe { self.cpu.download(from, into, encoding) }
    }

    unsafe fn prepare(&self, resident: Resident<'_>) -> Result<Box<Handle>> {
        if let Resident::Bases { group, .. } = resident {
            self.partner.require(Operation::Msm, group.into())?;
        }
        // SAFETY: the caller's promise is passed on.
        unsafe { self.cpu.prepare(resident) }
    }

    unsafe fn submit(&self, op: &Op<'_>) -> Result<()> {
        self.partner.require(op.operation(), op.work().element)?;
        if self.partner.single_msms && matches!(op, Op::Msm(tasks) if tasks.len() > 1) {
            return Err(Operation::Msm.unsupported(NAME, "a batch"));
        }
        // SAFETY: the caller's promise is passed on.
        unsafe { self.cpu.submit(op) }?;
        self.spoil(op.operation(), *op.outputs().last().unwrap())
    }

    unsafe fn strand(&self, strand: Option<usize>) -> Result<()> {
        self.strand.set(strand);
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        self.cpu.finish()
    }
}
