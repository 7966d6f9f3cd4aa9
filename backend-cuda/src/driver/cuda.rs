//! [`Driver`] on NVIDIA's driver.

use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::sync::Mutex;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use lockstep_backend_api::{Error, Result};

use super::card::{attribute, check, query};
use super::{Address, Card, Driver, EventId, Kernel, Limits, SLOT_BYTES, StreamId};
use crate::kernels::{Compiler, Module};
use crate::lock;

/// A card's primary context, with a memory pool of our own. Handles are kept as integers: the
/// driver lets any thread use them.
pub(crate) struct CudaDriver {
    device: sys::CUdevice,
    context: usize,
    pool: usize,
    limits: Limits,
    compiler: Compiler,
    /// Held while modules compile, so that kernels in `kernels` launch meanwhile.
    modules: Mutex<HashMap<Module, usize>>,
    kernels: Mutex<HashMap<(Module, &'static str), Kernel>>,
    /// The address and the size of all that was ever pinned.
    #[cfg(test)]
    pub pinned: Mutex<Vec<(Address, usize)>>,
}

impl CudaDriver {
    pub fn open(card: &Card, compiler: Compiler) -> Result<Self> {
        let device = card.device;
        let limits = Limits {
            multiprocessors: attribute(
                device,
                Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
            )?,
            shared_bytes: attribute(
                device,
                Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK,
            )?,
            slot_bytes: SLOT_BYTES,
        };
        // SAFETY: the driver checks the device, and writes one handle.
        let retain = |out| unsafe { sys::cuDevicePrimaryCtxRetain(out, device) };
        let context = query("create a context", retain).map_err(|error| Error::Unavailable {
            what: card.info.id.clone(),
            remedy: format!("{error}; another process may hold the card or its memory"),
        })? as usize;
        let (modules, kernels) = Default::default();
        let mut driver = CudaDriver {
            device,
            context,
            pool: 0,
            limits,
            compiler,
            modules,
            kernels,
            #[cfg(test)]
            pinned: Mutex::default(),
        };
        driver.bind()?;
        // SAFETY: all zeros are valid properties, and both pointers outlive their calls.
        unsafe {
            let mut properties: sys::CUmemPoolProps = std::mem::zeroed();
            properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            properties.location.type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
            properties.location.id = device;
            driver.pool =
                query("create a pool", |out| sys::cuMemPoolCreate(out, &properties))? as usize;
            // By default a pool gives its memory back at every wait.
            let mut keep = u64::MAX;
            let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
            let keep = std::ptr::from_mut(&mut keep).cast();
            check("set up a pool", sys::cuMemPoolSetAttribute(driver.pool as _, threshold, keep))?;
        }
        Ok(driver)
    }

    /// Makes the context current on the calling thread.
    fn bind(&self) -> Result<()> {
        // SAFETY: the context is retained while `self` lives.
        check("select a context", unsafe { sys::cuCtxSetCurrent(self.context as _) })
    }

    /// Runs a driver call. The driver takes memory of its own for kernels' code and stacks, so if
    /// it finds none, the pool gives back what is idle and the call is tried again.
    fn call(&self, what: &str, mut call: impl FnMut() -> CUresult) -> Result<()> {
        self.bind()?;
        let mut status = call();
        if status == CUresult::CUDA_ERROR_OUT_OF_MEMORY {
            self.trim()?;
            status = call();
        }
        if status == CUresult::CUDA_ERROR_OUT_OF_MEMORY {
            // The driver does not say how much it wanted.
            let (label, free) = (format!("the driver to {what}"), self.free_bytes()?);
            return Err(Error::OutOfMemory { label, wanted: free + 1, free });
        }
        check(what, status)
    }

    fn query<T: Default>(&self, what: &str, mut call: impl FnMut(*mut T) -> CUresult) -> Result<T> {
        let mut value = T::default();
        self.call(what, || call(&mut value)).map(|()| value)
    }

    fn load_cubin(&self, cubin: &[u8]) -> Result<usize> {
        let mut status = CUresult::CUDA_SUCCESS;
        let loaded = self.query("load kernels", |out| {
            // SAFETY: the bytes are a whole cubin, fresh from NVRTC or checksummed.
            status = unsafe { sys::cuModuleLoadData(out, cubin.as_ptr().cast()) };
            status
        });
        // These refuse the cubin, and leave the device as it was.
        let refusals = [CUresult::CUDA_ERROR_INVALID_IMAGE, CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU];
        match loaded {
            Err(Error::DeviceLost(cause)) if refusals.contains(&status) => {
                let remedy = format!(
                    "{cause}; update the driver, or empty the kernel cache and use an NVRTC that \
                     is no newer than the driver"
                );
                Err(Error::Unavailable { what: "cuda".into(), remedy })
            }
            loaded => loaded.map(|module| module as usize),
        }
    }
}

#[allow(
    clippy::undocumented_unsafe_blocks,
    reason = "each block is one driver call on this context, under the trait's contract"
)]
impl Driver for CudaDriver {
    fn limits(&self) -> Limits {
        self.limits
    }

    fn load(&self, wanted: &[Module]) -> Result<()> {
        let mut modules = lock(&self.modules);
        let missing: Vec<_> = wanted.iter().copied().filter(|m| !modules.contains_key(m)).collect();
        for (module, cubin) in missing.iter().zip(self.compiler.cubins(&missing)?) {
            modules.insert(*module, self.load_cubin(&cubin)?);
        }
        Ok(())
    }

    fn kernel(&self, module: Module, name: &'static str) -> Result<Kernel> {
        if let Some(kernel) = lock(&self.kernels).get(&(module, name)) {
            return Ok(*kernel);
        }
        self.load(&[module])?;
        let loaded = lock(&self.modules)[&module];
        let symbol = CString::new(name).unwrap_or_default();
        let function = self.query("find a kernel", |out| unsafe {
            sys::cuModuleGetFunction(out, loaded as _, symbol.as_ptr())
        })?;
        let threads = self.query("describe a kernel", |out| unsafe {
            let most = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
            sys::cuFuncGetAttribute(out, most, function)
        })?;
        let blocks = self.query("describe a kernel", |out| unsafe {
            sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(out, function, threads, 0)
        })?;
        let resident_blocks = blocks.max(1) as usize * self.limits.multiprocessors;
        let kernel = Kernel { handle: function as _, threads: threads as _, resident_blocks };
        lock(&self.kernels).insert((module, name), kernel);
        Ok(kernel)
    }

    unsafe fn launch(
        &self,
        stream: StreamId,
        kernel: Kernel,
        blocks: u32,
        shared_bytes: usize,
        args: &[u8],
    ) -> Result<()> {
        let mut parameters = [args.as_ptr().cast_mut().cast::<c_void>()];
        self.call("launch a kernel", || unsafe {
            let (function, threads) = (kernel.handle as _, kernel.threads as u32);
            let (shared, stream, extra) =
                (shared_bytes as u32, stream.0 as _, std::ptr::null_mut());
            let args = parameters.as_mut_ptr();
            sys::cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, shared, stream, args, extra)
        })
    }

    fn create_stream(&self, urgent: bool) -> Result<StreamId> {
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        let create = |out| unsafe { sys::cuStreamCreateWithPriority(out, flags, -(urgent as i32)) };
        self.query("create a stream", create).map(|stream| StreamId(stream as usize))
    }

    unsafe fn destroy_stream(&self, stream: StreamId) {
        let _ = self.call("destroy a stream", || unsafe { sys::cuStreamDestroy_v2(stream.0 as _) });
    }

    fn create_event(&self, timed: bool) -> Result<EventId> {
        let flags = if timed { 0 } else { sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32 };
        let create = |out| unsafe { sys::cuEventCreate(out, flags) };
        self.query("create an event", create).map(|event| EventId(event as usize))
    }

    unsafe fn destroy_event(&self, event: EventId) {
        let _ = self.call("destroy an event", || unsafe { sys::cuEventDestroy_v2(event.0 as _) });
    }

    unsafe fn record(&self, event: EventId, stream: StreamId) -> Result<()> {
        self.call("record an event", || unsafe { sys::cuEventRecord(event.0 as _, stream.0 as _) })
    }

    unsafe fn hold(&self, stream: StreamId, event: EventId) -> Result<()> {
        self.call("order streams", || unsafe {
            sys::cuStreamWaitEvent(stream.0 as _, event.0 as _, 0)
        })
    }

    unsafe fn wait(&self, event: EventId) -> Result<()> {
        self.call("finish its work", || unsafe { sys::cuEventSynchronize(event.0 as _) })
    }

    unsafe fn elapsed(&self, from: EventId, to: EventId) -> Result<f64> {
        let read = |out| unsafe { sys::cuEventElapsedTime(out, from.0 as _, to.0 as _) };
        self.query("read a timestamp", read).map(|millis: f32| f64::from(millis) / 1e3)
    }

    unsafe fn alloc(&self, stream: StreamId, bytes: usize) -> Result<Option<Address>> {
        self.bind()?;
        let (mut address, pool) = (0, self.pool as _);
        match unsafe { sys::cuMemAllocFromPoolAsync(&mut address, bytes, pool, stream.0 as _) } {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Ok(None),
            status => check("allocate memory", status).map(|()| Some(address)),
        }
    }

    unsafe fn free(&self, stream: StreamId, address: Address) -> Result<()> {
        self.call("free memory", || unsafe { sys::cuMemFreeAsync(address, stream.0 as _) })
    }

    fn trim(&self) -> Result<()> {
        // The pool gives back only what the host has seen freed.
        self.bind()?;
        check("finish its work", unsafe { sys::cuCtxSynchronize() })?;
        check("trim a pool", unsafe { sys::cuMemPoolTrimTo(self.pool as _, 0) })
    }

    fn free_bytes(&self) -> Result<u64> {
        let read = |free| unsafe { sys::cuMemGetInfo_v2(free, &mut 0) };
        self.bind()?;
        query("measure free memory", read).map(|free| free as u64)
    }

    fn alloc_pinned(&self, bytes: usize) -> Result<Address> {
        self.bind()?;
        let mut address = std::ptr::null_mut();
        match unsafe { sys::cuMemHostAlloc(&mut address, bytes, 0) } {
            // It is the host that has too little, so the pool cannot help.
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
                let (label, wanted) = ("pinned memory of the host".into(), bytes as u64);
                Err(Error::OutOfMemory { label, wanted, free: 0 })
            }
            status => check("pin host memory", status),
        }?;
        #[cfg(test)]
        lock(&self.pinned).push((address as Address, bytes));
        Ok(address as Address)
    }

    unsafe fn free_pinned(&self, address: Address) {
        let _ = self.call("free pinned memory", || unsafe { sys::cuMemFreeHost(address as _) });
    }

    unsafe fn fill(&self, stream: StreamId, to: Address, byte: u8, bytes: usize) -> Result<()> {
        self.call("fill memory", || unsafe { sys::cuMemsetD8Async(to, byte, bytes, stream.0 as _) })
    }

    unsafe fn copy(
        &self,
        stream: StreamId,
        from: Address,
        to: Address,
        bytes: usize,
    ) -> Result<()> {
        self.call("copy memory", || unsafe { sys::cuMemcpyAsync(to, from, bytes, stream.0 as _) })
    }
}

impl Drop for CudaDriver {
    fn drop(&mut self) {
        let _ = self.bind();
        // SAFETY: every stream and allocation keeps the driver alive, so none is left. Waiting
        // lets the last wipes finish.
        unsafe {
            let _ = sys::cuCtxSynchronize();
            for &module in lock(&self.modules).values() {
                let _ = sys::cuModuleUnload(module as _);
            }
            if self.pool != 0 {
                let _ = sys::cuMemPoolDestroy(self.pool as _);
            }
            let _ = sys::cuDevicePrimaryCtxRelease_v2(self.device);
        }
    }
}
