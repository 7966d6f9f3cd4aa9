//! The kernels, and their pipelines, which are built when first used.

mod descriptor;
mod source;

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::sync::{Arc, Mutex, OnceLock};

use lockstep_backend_api::{Error, Extension, Field, Group, Result};

use crate::adapter::Limits;
use crate::hash::Sponge;
use crate::lock;
use crate::stream::{ARGS_BYTES, Stream};

/// What a kernel's elements belong to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Algebra {
    Field(Field),
    Extension(Extension),
}

impl Algebra {
    pub fn base(self) -> Field {
        match self {
            Algebra::Field(field) => field,
            Algebra::Extension(extension) => extension.base(),
        }
    }

    pub fn degree(self) -> usize {
        match self {
            Algebra::Field(_) => 1,
            Algebra::Extension(extension) => extension.degree(),
        }
    }

    /// About the operations on words in a product, with its loads and stores.
    pub fn product_cost(self) -> usize {
        let words = self.degree() * self.base().bytes() / 4;
        8 * words * words + 32
    }
}

/// A shader, with what it is specialised for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kernel {
    Copy {
        unit_bytes: usize,
    },
    Gather,
    FindNonzero,
    WidenBounds,
    Scale(Field),
    SparseTerms(Field),
    SparseRows(Field),
    Rows(Field),
    NttPass(Field),
    NttTwist(Field),
    MatMul(Field),
    Terms {
        field: Field,
        slots: usize,
    },
    Recurrence(Field),
    Powers(Algebra),
    Inverse(Algebra),
    /// Of plain words without an algebra, and of products if the flag is set.
    Scan(Option<Algebra>, bool),
    Fold(Algebra),
    DotColumns(Algebra),
    Deep(Algebra),
    HashLeaves(Sponge),
    HashPairs(Sponge),
    Grind(Sponge),
    Digits {
        field: Field,
        fixed_base: bool,
    },
    Accumulate {
        group: Group,
        merges: bool,
    },
    Combine(Group),
    Project(Group),
    Normalize(Group),
}

#[derive(Clone)]
pub(crate) struct Pipeline {
    pub raw: wgpu::ComputePipeline,
    pub group_threads: usize,
    /// Whether the arguments go with each dispatch, instead of through binding 0.
    pub immediate: bool,
    layout: wgpu::BindGroupLayout,
}

pub(crate) struct Pipelines {
    limits: Limits,
    built: Mutex<HashMap<Kernel, Arc<OnceLock<Result<Pipeline>>>>>,
}

impl Pipeline {
    /// Binds the matrices: buffers, each with an offset and a length.
    pub fn bind(
        &self,
        stream: &Stream,
        matrices: &[(wgpu::Buffer, usize, usize)],
    ) -> wgpu::BindGroup {
        let args = (stream.args.clone(), 0, ARGS_BYTES);
        let buffers = (0..).zip([&args].into_iter().chain(matrices)).skip(self.immediate.into());
        let entries = buffers.map(|(binding, (buffer, offset, bytes))| {
            let (offset, size) = (*offset as u64, NonZeroU64::new(*bytes as u64));
            let resource =
                wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer, offset, size });
            wgpu::BindGroupEntry { binding, resource }
        });
        let (layout, entries) = (&self.layout, &entries.collect::<Vec<_>>());
        stream.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries })
    }
}

/// wgpu lets one dispatch read and write a buffer only if all its bindings may write.
fn layout_entry(binding: u32) -> wgpu::BindGroupLayoutEntry {
    let ty = match binding {
        0 => wgpu::BufferBindingType::Uniform,
        _ => wgpu::BufferBindingType::Storage { read_only: false },
    };
    wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer {
            ty,
            has_dynamic_offset: binding == 0,
            min_binding_size: None,
        },
        count: None,
    }
}

impl Pipelines {
    pub fn new(limits: Limits) -> Self {
        Pipelines { limits, built: Mutex::default() }
    }

    /// The pipeline of a kernel whose arguments have that many bytes and matrices.
    pub fn get(
        &self,
        stream: &Stream,
        kernel: Kernel,
        bytes: usize,
        matrices: usize,
    ) -> Result<Pipeline> {
        stream.check()?;
        let cell = lock(&self.built).entry(kernel).or_default().clone();
        cell.get_or_init(|| self.build(stream, kernel, bytes, matrices)).clone()
    }

    fn build(
        &self,
        stream: &Stream,
        kernel: Kernel,
        bytes: usize,
        matrices: usize,
    ) -> Result<Pipeline> {
        let immediate = bytes <= self.limits.immediate_bytes && !kernel.has_array_args();
        let (device, name) = (&stream.device, format!("{kernel:?}"));
        let failed = |log: String| Error::Compile { module: format!("the shader {name}"), log };
        let source = wgpu::ShaderSource::Wgsl(
            kernel.source(&self.limits, immediate).map_err(failed)?.into(),
        );
        // The device can work while the driver compiles.
        stream.flush()?;

        let scopes = [wgpu::ErrorFilter::Internal, wgpu::ErrorFilter::Validation]
            .map(|filter| device.push_error_scope(filter));
        let checks = wgpu::ShaderRuntimeChecks {
            bounds_checks: true,
            ..wgpu::ShaderRuntimeChecks::unchecked()
        };
        let label = Some(name.as_str());
        // SAFETY: every loop is bounded by the arguments, and every divisor is a count of something
        // that the thread uses.
        let module = unsafe {
            device.create_shader_module_trusted(
                wgpu::ShaderModuleDescriptor { label, source },
                checks,
            )
        };
        let entries = &(immediate.into()..=matrices as u32).map(layout_entry).collect::<Vec<_>>();
        let layout =
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries });
        let whole = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(&layout)],
            immediate_size: if immediate { bytes as u32 } else { 0 },
        });
        let raw = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&whole),
            module: &module,
            entry_point: Some("main"),
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        });
        let errors: Vec<_> =
            scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        stream.check()?;
        match errors.first() {
            Some(error) => {
                let messages = pollster::block_on(module.get_compilation_info()).messages;
                let log = messages.into_iter().map(|message| message.message);
                Err(failed(log.chain([error.to_string()]).collect::<Vec<_>>().join("\n")))
            }
            None => Ok(Pipeline {
                raw,
                group_threads: kernel.group_threads(&self.limits),
                immediate,
                layout,
            }),
        }
    }
}
