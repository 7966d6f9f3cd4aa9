//! The kernels, and their pipelines, which are built when first used.

mod descriptor;
mod source;

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::sync::{Arc, Mutex, OnceLock};

pub(crate) use descriptor::radix;
use lockstep_backend_api::{Error, Extension, Field, Group, Result};

use crate::adapter::Limits;
use crate::hash::Sponge;
use crate::launch::MAX_BINDINGS;
use crate::lock;
use crate::stream::Stream;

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
}

pub(crate) struct Pipelines {
    limits: Limits,
    /// By the number of matrices.
    layouts: Vec<wgpu::BindGroupLayout>,
    built: Mutex<HashMap<Kernel, Arc<OnceLock<Result<Pipeline>>>>>,
}

impl Pipelines {
    pub fn new(device: &wgpu::Device, limits: Limits) -> Self {
        // wgpu lets one dispatch read and write a buffer only if all its bindings may write.
        let entry = |binding: u32| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: match binding {
                    0 => wgpu::BufferBindingType::Uniform,
                    _ => wgpu::BufferBindingType::Storage { read_only: false },
                },
                has_dynamic_offset: binding == 0,
                min_binding_size: None,
            },
            count: None,
        };
        let layout = |matrices: u32| {
            let entries = &(0..=matrices).map(entry).collect::<Vec<_>>();
            device
                .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries })
        };
        let layouts = (0..=MAX_BINDINGS as u32).map(layout).collect();
        Pipelines { limits, layouts, built: Mutex::default() }
    }

    /// Binds the arguments and then the matrices: buffers, each with an offset and a length.
    pub fn bind(
        &self,
        stream: &Stream,
        buffers: &[(wgpu::Buffer, usize, usize)],
    ) -> wgpu::BindGroup {
        let entries = (0..).zip(buffers).map(|(binding, (buffer, offset, bytes))| {
            let (offset, size) = (*offset as u64, NonZeroU64::new(*bytes as u64));
            let resource =
                wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer, offset, size });
            wgpu::BindGroupEntry { binding, resource }
        });
        stream.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.layouts[buffers.len() - 1],
            entries: &entries.collect::<Vec<_>>(),
        })
    }

    pub fn get(&self, stream: &Stream, kernel: Kernel, matrices: usize) -> Result<Pipeline> {
        stream.check()?;
        let cell = lock(&self.built).entry(kernel).or_default().clone();
        cell.get_or_init(|| self.build(stream, kernel, matrices)).clone()
    }

    fn build(&self, stream: &Stream, kernel: Kernel, matrices: usize) -> Result<Pipeline> {
        let (device, name) = (&stream.device, format!("{kernel:?}"));
        let failed = |log: String| Error::Compile { module: format!("the shader {name}"), log };
        let source = wgpu::ShaderSource::Wgsl(kernel.source(&self.limits).map_err(failed)?.into());
        // The device can work while the driver compiles.
        stream.flush()?;

        let scopes = [wgpu::ErrorFilter::Internal, wgpu::ErrorFilter::Validation]
            .map(|filter| device.push_error_scope(filter));
        let checks = wgpu::ShaderRuntimeChecks {
            bounds_checks: true,
            ..wgpu::ShaderRuntimeChecks::unchecked()
        };
        let label = Some(name.as_str());
        // SAFETY: every loop has a bound that does not depend on the data, and every divisor is a
        // count of something that the thread uses.
        let module = unsafe {
            device.create_shader_module_trusted(
                wgpu::ShaderModuleDescriptor { label, source },
                checks,
            )
        };
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(&self.layouts[matrices])],
            immediate_size: 0,
        });
        let raw = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&layout),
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
            None => Ok(Pipeline { raw, group_threads: kernel.group_threads(&self.limits) }),
        }
    }
}
