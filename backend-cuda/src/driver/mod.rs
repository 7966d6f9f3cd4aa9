//! The few things that the backend asks of a card.

mod card;
mod cuda;

use lockstep_backend_api::Result;

pub(crate) use card::Card;
pub(crate) use cuda::CudaDriver;

use crate::kernels::Module;

/// A place in device or pinned memory, which share one address space.
pub(crate) type Address = u64;

/// The driver's handle of a stream.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StreamId(pub usize);

/// The driver's handle of an event.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EventId(pub usize);

/// The size of a card's staging slots.
pub(crate) const SLOT_BYTES: usize = 768 << 10;

/// What launchers size their work by.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub multiprocessors: usize,
    /// Shared memory that a block may have.
    pub shared_bytes: usize,
    /// The size of one pinned staging slot, a multiple of every element's.
    pub slot_bytes: usize,
}

impl Limits {
    /// The most threads that any card of this size runs at once.
    pub fn threads(&self) -> usize {
        2048 * self.multiprocessors
    }
}

/// A loaded kernel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Kernel {
    pub handle: usize,
    /// The threads of a block.
    pub threads: usize,
    /// The blocks that the whole device runs at once, shared memory aside.
    pub resident_blocks: usize,
}

/// One open card. Work on a stream is asynchronous and ordered.
///
/// # Safety
/// The unsafe methods take handles that this driver made and has not destroyed, and addresses of
/// memory that is large enough and stays allocated until the work is done.
pub(crate) trait Driver: Send + Sync + 'static {
    fn limits(&self) -> Limits;

    /// Loads the modules that are not loaded yet, compiling them side by side if need be.
    fn load(&self, modules: &[Module]) -> Result<()>;
    fn kernel(&self, module: Module, name: &'static str) -> Result<Kernel>;
    unsafe fn launch(
        &self,
        stream: StreamId,
        kernel: Kernel,
        blocks: u32,
        shared_bytes: usize,
        args: &[u8],
    ) -> Result<()>;

    /// Blocks of an `urgent` stream start before the waiting blocks of others.
    fn create_stream(&self, urgent: bool) -> Result<StreamId>;
    unsafe fn destroy_stream(&self, stream: StreamId);
    /// A `timed` event takes a timestamp when its stream reaches it.
    fn create_event(&self, timed: bool) -> Result<EventId>;
    unsafe fn destroy_event(&self, event: EventId);
    unsafe fn record(&self, event: EventId, stream: StreamId) -> Result<()>;
    /// Holds back the stream's later work until what `event` now marks is done.
    unsafe fn hold(&self, stream: StreamId, event: EventId) -> Result<()>;
    /// Blocks the calling thread until what `event` marks is done.
    unsafe fn wait(&self, event: EventId) -> Result<()>;
    /// The seconds from one timed event to another, which may be earlier. Both have been reached.
    unsafe fn elapsed(&self, from: EventId, to: EventId) -> Result<f64>;

    /// Takes memory from the pool in stream order; `None` if the card is full.
    unsafe fn alloc(&self, stream: StreamId, bytes: usize) -> Result<Option<Address>>;
    unsafe fn free(&self, stream: StreamId, address: Address) -> Result<()>;
    /// Hands the pool's unused memory back to the card. This may wait for the whole device.
    fn trim(&self) -> Result<()>;
    fn free_bytes(&self) -> Result<u64>;
    fn alloc_pinned(&self, bytes: usize) -> Result<Address>;
    unsafe fn free_pinned(&self, address: Address);

    unsafe fn fill(&self, stream: StreamId, to: Address, byte: u8, bytes: usize) -> Result<()>;
    unsafe fn copy(&self, stream: StreamId, from: Address, to: Address, bytes: usize)
    -> Result<()>;
}
