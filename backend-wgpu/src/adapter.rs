//! Finding adapters, and what we use of each.

use std::sync::OnceLock;

use lockstep_backend_api::raw::host_memory_bytes;
use lockstep_backend_api::{DeviceInfo, DeviceKind, Error, Result};
use wgpu::{DeviceType, Features};

use crate::launch::MAX_BINDINGS;
use crate::{WgpuOptions, staging};

/// What the kernels may count on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub int64: bool,
    pub subgroups: bool,
    pub software: bool,
    /// The most bytes of arguments that go with a dispatch itself, and not through a buffer.
    pub immediate_bytes: usize,
    /// The most matrices that a kernel may have.
    pub bindings: usize,
    pub binding_bytes: usize,
    pub buffer_bytes: usize,
    pub shared_bytes: usize,
    pub group_threads: usize,
    pub workgroups: usize,
    /// The operations on words in one submission: far below what a driver's watchdog allows.
    pub submission_cost: usize,
}

pub(crate) struct Adapter {
    raw: wgpu::Adapter,
    pub info: DeviceInfo,
}

fn instance() -> &'static wgpu::Instance {
    static INSTANCE: OnceLock<wgpu::Instance> = OnceLock::new();
    INSTANCE.get_or_init(|| {
        let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
        // A debug build would otherwise ask for the driver's validation layers.
        descriptor.flags = wgpu::InstanceFlags::empty();
        wgpu::Instance::new(descriptor.with_env())
    })
}

/// wgpu does not tell speeds, so these are cautious rates of 256-bit products for each type.
fn products_per_second(device_type: DeviceType) -> u64 {
    match device_type {
        DeviceType::DiscreteGpu => 2_000_000_000,
        DeviceType::Cpu => 10_000_000,
        _ => 200_000_000,
    }
}

/// The largest heap of the device's own memory, which only Vulkan tells.
#[cfg(any(windows, target_os = "linux", target_os = "android", target_os = "freebsd"))]
fn heap_bytes(adapter: &wgpu::Adapter) -> Option<u64> {
    const DEVICE_LOCAL: u32 = 1;
    // SAFETY: nothing is destroyed, and the adapter outlives the query.
    let memory = unsafe {
        let vulkan = adapter.as_hal::<wgpu::hal::api::Vulkan>()?;
        let instance = vulkan.shared_instance().raw_instance();
        instance.get_physical_device_memory_properties(vulkan.raw_physical_device())
    };
    let heaps = memory.memory_heaps_as_slice().iter();
    heaps.filter(|heap| heap.flags.as_raw() & DEVICE_LOCAL != 0).map(|heap| heap.size).max()
}

#[cfg(not(any(windows, target_os = "linux", target_os = "android", target_os = "freebsd")))]
fn heap_bytes(_: &wgpu::Adapter) -> Option<u64> {
    None
}

impl Adapter {
    /// Every adapter, by number: discrete GPUs first, and software last.
    pub fn all(options: &WgpuOptions) -> Result<Vec<Adapter>> {
        let mut adapters = Vec::new();
        if !wgpu::Instance::enabled_backend_features().is_empty() {
            adapters = pollster::block_on(instance().enumerate_adapters(wgpu::Backends::PRIMARY));
        }
        if adapters.is_empty() {
            let remedy = "no Vulkan, Metal or DX12 adapter was found; install your GPU's driver \
                          and, on Linux, the Vulkan loader (Debian: libvulkan1). Without a GPU, \
                          Mesa's software Vulkan will do (Debian: mesa-vulkan-drivers)";
            return Err(Error::Unavailable { what: "wgpu".into(), remedy: remedy.into() });
        }
        adapters.sort_by_key(|raw| u64::MAX - products_per_second(raw.get_info().device_type));
        Ok(adapters
            .into_iter()
            .enumerate()
            .map(|(index, raw)| Adapter::new(index, raw, options))
            .collect())
    }

    fn new(index: usize, raw: wgpu::Adapter, options: &WgpuOptions) -> Self {
        let about = raw.get_info();
        let software = about.device_type == DeviceType::Cpu;
        let heap = heap_bytes(&raw).unwrap_or(raw.limits().max_buffer_size);
        // A software adapter's heap is all of the machine's memory, whatever its container allows.
        let memory = host_memory_bytes().filter(|_| software).map_or(heap, |host| host.min(heap));
        let info = DeviceInfo::new(
            format!("wgpu:{index}"),
            format!("{}, {:?}", about.name, about.backend),
            if software { DeviceKind::Software } else { DeviceKind::Gpu },
            options.memory_bytes.unwrap_or(memory),
            products_per_second(about.device_type),
        );
        let driver = format!("{} {}", about.driver, about.driver_info);
        let buffer_bytes = raw.limits().max_buffer_size.min(options.buffer_bytes);
        // Metal gives a process 32 sets of queries, and each submission in flight would take one.
        let timestamps = options.timestamps
            && raw.features().contains(Features::TIMESTAMP_QUERY)
            && about.backend != wgpu::Backend::Metal;
        let info = info
            .with_driver(driver.trim())
            .with_staging(staging::queue_bytes(buffer_bytes))
            .with_shared_staging(staging::shared_bytes(buffer_bytes))
            .with_timestamps(timestamps);
        Adapter { info, raw }
    }

    fn unavailable(&self, why: impl std::fmt::Display) -> Error {
        let remedy = format!("{} {why}; update its driver", self.info.description);
        Error::Unavailable { what: self.info.id.clone(), remedy }
    }

    /// Checks that the adapter can run the kernels.
    pub fn check(&self) -> Result<()> {
        let limits = self.raw.limits();
        if (limits.max_storage_buffers_per_shader_stage as usize) < MAX_BINDINGS {
            return Err(self.unavailable(format!("has under {MAX_BINDINGS} storage bindings")));
        }
        Ok(())
    }

    /// Opens a device on which wgpu itself enforces the options.
    pub fn open(&self, options: &WgpuOptions) -> Result<(wgpu::Device, wgpu::Queue, Limits)> {
        self.check()?;
        let mut features = Features::empty();
        features.set(Features::SHADER_INT64, options.int64);
        features.set(Features::SUBGROUP, options.subgroups);
        features.set(Features::IMMEDIATES, options.immediates);
        features.set(Features::TIMESTAMP_QUERY, self.info.timestamps);
        features &= self.raw.features();

        let mut granted = self.raw.limits();
        let buffer = granted.max_buffer_size.min(options.buffer_bytes).min(isize::MAX as u64);
        // Kernels index words with 32 bits, and use the top one as a flag.
        let binding = granted.max_storage_buffer_binding_size.min(options.binding_bytes);
        let binding = binding.min(buffer).min(1 << 31);
        let shared = options.shared_bytes.min(granted.max_compute_workgroup_storage_size.into());
        let workgroups = granted.max_compute_workgroups_per_dimension.min(options.workgroups);
        if !features.contains(Features::IMMEDIATES) {
            granted.max_immediate_size = 0;
        }
        granted.max_buffer_size = buffer;
        granted.max_storage_buffer_binding_size = binding;
        granted.max_compute_workgroup_storage_size = shared as u32;
        granted.max_compute_workgroups_per_dimension = workgroups;

        let threads = granted.max_compute_invocations_per_workgroup;
        let discrete = self.raw.get_info().device_type == DeviceType::DiscreteGpu;
        let limits = Limits {
            int64: features.contains(Features::SHADER_INT64),
            subgroups: features.contains(Features::SUBGROUP),
            software: self.info.kind == DeviceKind::Software,
            immediate_bytes: granted.max_immediate_size as usize,
            bindings: granted.max_storage_buffers_per_shader_stage as usize,
            binding_bytes: binding as usize,
            buffer_bytes: buffer as usize,
            shared_bytes: shared as usize,
            group_threads: threads.min(granted.max_compute_workgroup_size_x) as usize,
            workgroups: workgroups as usize,
            submission_cost: usize::try_from(if discrete { 1u64 << 37 } else { 1 << 34 })
                .unwrap_or(usize::MAX),
        };
        let descriptor = wgpu::DeviceDescriptor {
            label: Some("lockstep"),
            required_features: features,
            required_limits: granted,
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(self.raw.request_device(&descriptor))
            .map_err(|error| self.unavailable(format!("does not open ({error})")))?;
        Ok((device, queue, limits))
    }
}
