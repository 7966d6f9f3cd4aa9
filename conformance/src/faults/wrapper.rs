//! A backend with a fault of a test's choosing.

use std::sync::Arc;

use lockstep_backend_api::raw::{BackendQueue, Handle, Layout, Op, Resident, View};
use lockstep_backend_api::{
    ComputeBackend, Device, DeviceInfo, Element, Encoding, Meter, Result, Source, Work,
};

type Submit = dyn Fn(&Sound, &Op<'_>) -> Result<()> + Send + Sync;
type Visit = dyn Fn(&Sound, View<'_>) -> Result<()> + Send + Sync;
type Spoil = dyn Fn(Element, &mut [u8]) + Send + Sync;

/// What a broken backend does differently. The default is nothing.
pub struct Fault {
    /// Runs in place of each operation.
    pub submit: Box<Submit>,
    /// Runs on each new buffer.
    pub allocated: Box<Visit>,
    /// Runs after each upload.
    pub uploaded: Box<Visit>,
    /// Runs on the bytes of each download.
    pub downloaded: Box<Spoil>,
    /// Changes the answer of `plan`.
    pub plan: fn(u64) -> u64,
}

impl Default for Fault {
    fn default() -> Self {
        Fault {
            submit: Box::new(Sound::submit),
            allocated: Box::new(|_, _| Ok(())),
            uploaded: Box::new(|_, _| Ok(())),
            downloaded: Box::new(|_, _| ()),
            plan: |bytes| bytes,
        }
    }
}

impl Fault {
    pub fn in_submit(
        submit: impl Fn(&Sound, &Op<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Fault { submit: Box::new(submit), ..Fault::default() }
    }

    pub fn over(self, sound: Device) -> Device {
        Device::new(Broken { sound, fault: Arc::new(self) })
    }
}

/// A queue of the real backend. Faults keep their views inside storage, and so keep the promise of
/// [`BackendQueue`].
pub struct Sound {
    pub queue: Box<dyn BackendQueue>,
    pub meter: Meter,
}

impl Sound {
    pub fn submit(&self, op: &Op<'_>) -> Result<()> {
        // SAFETY: see the type's documentation.
        unsafe { self.queue.submit(op) }
    }

    pub fn read(&self, view: View<'_>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; view.layout.len() * view.element.bytes()];
        if !bytes.is_empty() {
            // SAFETY: see the type's documentation.
            unsafe { self.queue.download(view, &mut bytes, Encoding::Stored) }?;
        }
        Ok(bytes)
    }

    pub fn write(&self, view: View<'_>, bytes: &[u8]) -> Result<()> {
        assert_eq!(bytes.len(), view.layout.len() * view.element.bytes());
        if bytes.is_empty() {
            return Ok(());
        }
        // SAFETY: see the type's documentation.
        unsafe { self.queue.upload(view, &bytes, Encoding::Stored) }
    }

    pub fn edit(&self, view: View<'_>, change: impl FnOnce(&mut [u8])) -> Result<()> {
        let mut bytes = self.read(view)?;
        change(&mut bytes);
        self.write(view, &bytes)
    }
}

struct Broken {
    sound: Device,
    fault: Arc<Fault>,
}

impl ComputeBackend for Broken {
    fn info(&self) -> &DeviceInfo {
        self.sound.info()
    }

    fn meter(&self) -> &Meter {
        self.sound.meter()
    }

    fn queue(&self) -> Result<Box<dyn BackendQueue>> {
        let sound = Sound { queue: self.sound.backend().queue()?, meter: self.meter().clone() };
        Ok(Box::new(BrokenQueue { sound, fault: self.fault.clone() }))
    }

    fn plan(&self, work: &[Work]) -> Result<u64> {
        self.sound.backend().plan(work).map(self.fault.plan)
    }

    fn trim(&self) -> Result<()> {
        self.sound.trim()
    }
}

struct BrokenQueue {
    sound: Sound,
    fault: Arc<Fault>,
}

impl BackendQueue for BrokenQueue {
    fn alloc(&self, element: Element, len: usize, label: &str) -> Result<Box<Handle>> {
        let storage = self.sound.queue.alloc(element, len, label)?;
        let view = View { storage: &*storage, element, layout: Layout::dense(len, 1) };
        (self.fault.allocated)(&self.sound, view)?;
        Ok(storage)
    }

    unsafe fn upload(&self, to: View<'_>, source: &dyn Source, encoding: Encoding) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.sound.queue.upload(to, source, encoding) }?;
        (self.fault.uploaded)(&self.sound, to)
    }

    unsafe fn upload_rows(
        &self,
        to: View<'_>,
        source: &dyn Source,
        encoding: Encoding,
    ) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.sound.queue.upload_rows(to, source, encoding) }?;
        (self.fault.uploaded)(&self.sound, to)
    }

    unsafe fn download(&self, from: View<'_>, into: &mut [u8], encoding: Encoding) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.sound.queue.download(from, into, encoding) }?;
        (self.fault.downloaded)(from.element, into);
        Ok(())
    }

    unsafe fn prepare(&self, resident: Resident<'_>) -> Result<Box<Handle>> {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.sound.queue.prepare(resident) }
    }

    unsafe fn submit(&self, op: &Op<'_>) -> Result<()> {
        (self.fault.submit)(&self.sound, op)
    }

    fn finish(&self) -> Result<()> {
        self.sound.queue.finish()
    }
}
