//! A backend from scratch. It keeps buffers in vectors, and has `clear`, `copy` and `powers`.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use lockstep::backend::raw::{
    BackendProvider, BackendQueue, Handle, Op, Reservation, Resident, View, downcast,
};
use lockstep::backend::{
    ComputeBackend, Device, DeviceInfo, DeviceKind, Element, Encoding, Error, Meter, Operation,
    Result, Source, Work,
};

const NAME: &str = "toy";
const MEMORY_BYTES: u64 = 1 << 30;

/// Makes `toy` a name that a registry knows.
pub struct ToyProvider;

fn describe() -> DeviceInfo {
    DeviceInfo::new(NAME, "vectors on the host", DeviceKind::Cpu, MEMORY_BYTES, 1_000_000)
        .with_driver("toy 1.0")
}

impl BackendProvider for ToyProvider {
    fn name(&self) -> &str {
        NAME
    }

    fn devices(&self) -> Vec<Result<DeviceInfo>> {
        vec![Ok(describe())]
    }

    fn open(&self, selector: Option<&str>) -> Result<Device> {
        if let Some(selector) = selector {
            let remedy = format!("there is one device, {NAME}");
            return Err(Error::Unavailable { what: format!("{NAME}:{selector}"), remedy });
        }
        Ok(Device::new(Toy { info: describe(), meter: Meter::new(MEMORY_BYTES) }))
    }

    fn automatic(&self) -> bool {
        false
    }
}

struct Toy {
    info: DeviceInfo,
    meter: Meter,
}

impl ComputeBackend for Toy {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn meter(&self) -> &Meter {
        &self.meter
    }

    fn queue(&self) -> Result<Box<dyn BackendQueue>> {
        Ok(Box::new(ToyQueue(self.meter.clone())))
    }

    fn plan(&self, work: &[Work]) -> Result<u64> {
        let has = [Operation::Clear, Operation::Copy, Operation::Powers];
        match work.iter().find(|item| !has.contains(&item.operation)) {
            Some(item) => Err(item.operation.unsupported(NAME, item.element)),
            None => Ok(0),
        }
    }
}

struct Storage {
    bytes: Mutex<Vec<u8>>,
    _booking: Reservation,
}

impl Drop for Storage {
    /// Another job may get this memory next.
    fn drop(&mut self) {
        let bytes = self.bytes.get_mut().unwrap_or_else(PoisonError::into_inner);
        bytes.fill(0);
        std::hint::black_box(bytes);
    }
}

fn storage<'a>(view: &View<'a>) -> Result<MutexGuard<'a, Vec<u8>>> {
    Ok(downcast::<Storage>(view.storage)?.bytes.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Where the bytes of each column are in the storage.
fn columns(view: &View<'_>) -> impl Iterator<Item = Range<usize>> + use<> {
    let (layout, size) = (view.layout, view.element.bytes());
    let cells = (0..layout.columns).map(move |column| layout.column(column));
    cells.map(move |cells| cells.start * size..cells.end * size)
}

fn read(view: &View<'_>) -> Result<Vec<u8>> {
    let bytes = storage(view)?;
    Ok(columns(view).flat_map(|column| &bytes[column]).copied().collect())
}

fn write(view: &View<'_>, values: impl IntoIterator<Item = u8>) -> Result<()> {
    let mut bytes = storage(view)?;
    columns(view).flatten().zip(values).for_each(|(position, value)| bytes[position] = value);
    Ok(())
}

/// Only transfers in the stored form are a must.
fn require_stored(encoding: Encoding) -> Result<()> {
    match encoding {
        Encoding::Stored => Ok(()),
        _ => Err(Operation::Transfer.unsupported(NAME, "plain integers")),
    }
}

/// Its work is done when a call returns, so it has nothing to order or to wait for.
struct ToyQueue(Meter);

impl BackendQueue for ToyQueue {
    fn alloc(&self, element: Element, len: usize, label: &str) -> Result<Box<Handle>> {
        let size = len * element.bytes();
        let _booking = self.0.reserve(size as u64, label)?;
        let byte = if self.0.poisons() { Meter::POISON } else { 0 };
        Ok(Box::new(Storage { bytes: Mutex::new(vec![byte; size]), _booking }))
    }

    unsafe fn upload(&self, to: View<'_>, source: &dyn Source, encoding: Encoding) -> Result<()> {
        require_stored(encoding)?;
        let mut bytes = vec![0; source.size() as usize];
        source.read_at(0, &mut bytes)?;
        self.0.count_upload(source.size());
        write(&to, bytes)
    }

    unsafe fn upload_rows(&self, _: View<'_>, _: &dyn Source, _: Encoding) -> Result<()> {
        Err(Operation::Transfer.unsupported(NAME, "rows"))
    }

    unsafe fn download(&self, from: View<'_>, into: &mut [u8], encoding: Encoding) -> Result<()> {
        require_stored(encoding)?;
        into.copy_from_slice(&read(&from)?);
        self.0.count_download(into.len() as u64);
        Ok(())
    }

    unsafe fn prepare(&self, _: Resident<'_>) -> Result<Box<Handle>> {
        Err(Error::Unsupported { backend: NAME.into(), what: "bases or programs".into() })
    }

    unsafe fn submit(&self, op: &Op<'_>) -> Result<()> {
        match op {
            Op::Clear(output) => write(output, std::iter::repeat(0)),
            Op::Copy { input, output } => write(output, read(input)?),
            Op::Powers(it) => {
                let powers = std::iter::successors(Some(it.first), |&power| Some(power * it.ratio));
                write(&it.output, powers.flat_map(|power| power.stored().to_vec()))
            }
            _ => Err(op.operation().unsupported(NAME, op.work().element)),
        }
    }

    fn finish(&self) -> Result<()> {
        Ok(())
    }
}
