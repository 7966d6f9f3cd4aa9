//! An open adapter, and what its queues share.

use std::sync::Arc;

use lockstep_backend_api::raw::BackendQueue;
use lockstep_backend_api::{ComputeBackend, DeviceInfo, Error, Meter, Operation, Result, Work};

use crate::adapter::{Adapter, Limits};
use crate::kernels::Pipelines;
use crate::matrix::ALIGNMENT_CELLS;
use crate::memory::Pool;
use crate::ntt::TableCache;
use crate::queue::Queue;
use crate::staging::Staging;
use crate::stream::Stream;
use crate::{WgpuOptions, dispatch};

/// A tile may always take this much, however small the budget is.
const MIN_TILE_BYTES: u64 = 1 << 20;

pub(crate) struct Context {
    pub info: DeviceInfo,
    pub limits: Limits,
    pub meter: Meter,
    pub tables: TableCache,
    pub pipelines: Pipelines,
    pub staging: Staging,
    pub pool: Arc<Pool>,
    pub stream: Arc<Stream>,
}

impl Context {
    /// The most cells of that size that a binding holds wherever they start.
    pub fn binding_cells(&self, cell_bytes: usize) -> usize {
        self.limits.binding_bytes / cell_bytes - ALIGNMENT_CELLS
    }

    /// The most cells of that size in a tile. A tile fits a binding and a small part of the budget.
    pub fn tile_cells(&self, cell_bytes: usize) -> usize {
        let affordable = (self.meter.limit() / 32).clamp(MIN_TILE_BYTES, 1 << 31) as usize;
        self.binding_cells(cell_bytes).min(affordable / cell_bytes)
    }

    /// The most bytes of a tile of a matrix of that shape.
    pub fn tile_bytes(&self, cell_bytes: usize, rows: usize, columns: usize) -> u64 {
        (self.tile_cells(cell_bytes).min(rows.saturating_mul(columns)) * cell_bytes) as u64
    }

    /// The most bytes of any tile.
    pub fn full_tile_bytes(&self, cell_bytes: usize) -> u64 {
        self.tile_bytes(cell_bytes, usize::MAX, 1)
    }

    pub fn unsupported(&self, operation: Operation, on: impl std::fmt::Display) -> Error {
        operation.unsupported(&self.info.id, on)
    }
}

pub(crate) struct WgpuBackend(pub Arc<Context>);

impl WgpuBackend {
    pub fn new(adapter: &Adapter, options: &WgpuOptions) -> Result<Self> {
        let (device, queue, limits) = adapter.open(options)?;
        let info = adapter.info.clone();
        // The rest is for the driver, staging, and the rounding of allocations.
        let meter = Meter::new(info.memory_bytes / 5 * 4);
        let stream = Arc::new(Stream::new(device, queue, limits, &info.id, &meter)?);
        Ok(WgpuBackend(Arc::new(Context {
            tables: TableCache::default(),
            pipelines: Pipelines::new(limits),
            staging: Staging::default(),
            pool: Arc::new(Pool::new(stream.clone(), meter.clone(), limits.buffer_bytes)),
            info,
            limits,
            meter,
            stream,
        })))
    }
}

impl ComputeBackend for WgpuBackend {
    fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    fn meter(&self) -> &Meter {
        &self.0.meter
    }

    fn queue(&self) -> Result<Box<dyn BackendQueue>> {
        self.0.stream.check()?;
        Ok(Box::new(Queue::new(self.0.clone())))
    }

    fn plan(&self, work: &[Work]) -> Result<u64> {
        self.0.stream.check()?;
        work.iter().try_fold(0, |most, item| Ok(dispatch::workspace(&self.0, item)?.max(most)))
    }

    fn trim(&self) -> Result<()> {
        self.0.tables.clear();
        self.0.pool.trim()?;
        self.0.staging.trim();
        Ok(())
    }
}
