//! Queues. Work runs on the backend's pool and is done when the call returns.

use std::sync::Arc;

use lockstep_backend_api::raw::{BackendQueue, Handle, Op, Resident, View};
use lockstep_backend_api::{Element, Encoding, Error, Result, Source};

use crate::backend::{Context, NAME};
use crate::memory::{Matrix, Memory};
use crate::plain;

pub struct CpuQueue(pub Arc<Context>);

impl BackendQueue for CpuQueue {
    fn alloc(&self, element: Element, len: usize, label: &str) -> Result<Box<Handle>> {
        Ok(Box::new(Memory::new(&self.0.meter, len.saturating_mul(element.bytes()), label)?))
    }

    unsafe fn upload(&self, to: View<'_>, source: &dyn Source, encoding: Encoding) -> Result<()> {
        let cells = Matrix::<u8>::of(&to)?;
        for column in 0..cells.columns {
            // SAFETY: the caller promises that the view is this queue's alone.
            let bytes = unsafe { cells.write(column, 0..cells.rows) };
            source.read_at((column * cells.rows) as u64, bytes)?;
            if encoding == Encoding::Canonical {
                plain::convert(to.element, bytes, true);
            }
        }
        self.0.meter.count_upload(source.size());
        Ok(())
    }

    unsafe fn download(&self, from: View<'_>, into: &mut [u8], encoding: Encoding) -> Result<()> {
        into.copy_from_slice(&plain::bytes(&from)?);
        if encoding == Encoding::Canonical {
            plain::convert(from.element, into, false);
        }
        self.0.meter.count_download(into.len() as u64);
        Ok(())
    }

    unsafe fn prepare(&self, resident: Resident<'_>) -> Result<Box<Handle>> {
        match resident {
            Resident::Bases { points, .. } => Ok(points),
            Resident::Program(_) => Ok(Box::new(())),
            _ => Err(Error::Unsupported { backend: NAME.into(), what: "this resource".into() }),
        }
    }

    unsafe fn submit(&self, op: &Op<'_>) -> Result<()> {
        self.0.pool.install(|| plain::run(op))
    }

    fn finish(&self) -> Result<()> {
        Ok(())
    }
}
