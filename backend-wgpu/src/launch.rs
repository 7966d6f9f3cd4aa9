//! Running a kernel: packing its arguments as WGSL lays them out, and binding its matrices.

use lockstep_backend_api::{Error, ExtScalar, Result, Scalar};

use crate::copy;
use crate::kernels::Kernel;
use crate::matrix::Matrix;
use crate::queue::Queue;

/// The most matrices that a kernel has.
pub(crate) const MAX_BINDINGS: usize = 7;
/// The bytes of a `Grid` or a `Matrix` in `launch.wgsl`, and the alignment of every structure.
const STRUCT_BYTES: usize = 16;

/// What a kernel does with a matrix, which must be no larger than a binding.
#[derive(Clone, Copy)]
pub(crate) enum Access<'a> {
    Read(Matrix<'a>),
    /// Writes every cell, and reads none before it has.
    Write(Matrix<'a>),
    Update(Matrix<'a>),
    /// The kernel sees a matrix without rows.
    Unused,
}

/// The members of a kernel's `Args` after its `Grid`.
pub(crate) struct Args<'a> {
    bytes: Vec<u8>,
    /// Each matrix, and where it goes among the bytes.
    matrices: Vec<(usize, Access<'a>)>,
}

impl Args<'_> {
    pub fn new() -> Self {
        Args { bytes: vec![0; STRUCT_BYTES], matrices: Vec::new() }
    }

    /// Begins or ends a structure or an array.
    pub fn align(&mut self) {
        self.bytes.resize(self.bytes.len().next_multiple_of(STRUCT_BYTES), 0);
    }

    /// Appends a structure or an array, which zeros fill up to `len` bytes.
    pub fn block(&mut self, bytes: impl IntoIterator<Item = u8>, len: usize) {
        self.align();
        let end = self.bytes.len() + len;
        self.bytes.extend(bytes);
        self.bytes.resize(self.bytes.len().max(end), 0);
        self.align();
    }
}

pub(crate) trait Arg<'a> {
    fn append_to(&self, args: &mut Args<'a>);
}

macro_rules! args {
    ($($arg:expr),* $(,)?) => {{
        let mut args = $crate::launch::Args::new();
        $($crate::launch::Arg::append_to(&$arg, &mut args);)*
        args
    }};
}
pub(crate) use args;

impl Arg<'_> for u32 {
    fn append_to(&self, args: &mut Args<'_>) {
        args.bytes.extend(self.to_le_bytes());
    }
}

/// Counts within a tile fit a word.
impl Arg<'_> for usize {
    fn append_to(&self, args: &mut Args<'_>) {
        debug_assert!(u32::try_from(*self).is_ok());
        (*self as u32).append_to(args);
    }
}

impl Arg<'_> for bool {
    fn append_to(&self, args: &mut Args<'_>) {
        u32::from(*self).append_to(args);
    }
}

/// A `vec2<u32>`.
impl Arg<'_> for u64 {
    fn append_to(&self, args: &mut Args<'_>) {
        args.bytes.resize(args.bytes.len().next_multiple_of(8), 0);
        args.bytes.extend(self.to_le_bytes());
    }
}

/// A `Scalar`, or an `Ext` of degree 1.
impl Arg<'_> for Scalar {
    fn append_to(&self, args: &mut Args<'_>) {
        args.block(self.stored().iter().copied(), 0);
    }
}

impl Arg<'_> for ExtScalar {
    fn append_to(&self, args: &mut Args<'_>) {
        args.block(self.coefficients().flat_map(|value| value.stored().to_vec()), 0);
    }
}

impl<'a> Arg<'a> for Access<'a> {
    fn append_to(&self, args: &mut Args<'a>) {
        args.block([], STRUCT_BYTES);
        args.matrices.push((args.bytes.len() - STRUCT_BYTES, *self));
    }
}

impl<'a, T: Arg<'a>, const N: usize> Arg<'a> for [T; N] {
    fn append_to(&self, args: &mut Args<'a>) {
        self.iter().for_each(|item| item.append_to(args));
    }
}

fn put_words(bytes: &mut [u8], words: &[usize]) {
    for (to, &word) in bytes.chunks_exact_mut(4).zip(words) {
        to.copy_from_slice(&(word as u32).to_le_bytes());
    }
}

impl Queue {
    /// Runs a kernel on that many threads, each of which does about `cost` operations on words.
    pub fn launch(
        &self,
        kernel: Kernel,
        threads: usize,
        cost: usize,
        mut args: Args<'_>,
    ) -> Result<()> {
        if threads == 0 {
            return Ok(());
        }
        args.align();
        let (context, Args { mut bytes, matrices }) = (&*self.context, args);
        let (stream, limits) = (&context.stream, context.limits);
        let pipeline = context.pipelines.get(stream, kernel, bytes.len(), matrices.len())?;

        let mut buffers = Vec::new();
        let mut copies = Vec::new();
        for (place, access) in matrices {
            let matrix = match access {
                Access::Read(m) | Access::Write(m) | Access::Update(m) if m.len() > 0 => m,
                _ => {
                    let bytes = stream.placeholder.size() as usize;
                    buffers.push((stream.placeholder.clone(), 0, bytes));
                    continue;
                }
            };
            let mut bound = matrix;
            if matrix.binding(limits.binding_bytes).is_none() {
                let (rows, columns) = (matrix.rows, matrix.columns);
                let dense = self.scratch(matrix.cell_bytes(), rows, columns, "a tile")?;
                if !matches!(access, Access::Write(_)) {
                    copy::cells(self, matrix, dense.all())?;
                }
                copies.push((access, dense));
                bound = copies[copies.len() - 1].1.all();
            }
            let Some((buffer, cells)) = bound.binding(limits.binding_bytes) else {
                let what = format!("{kernel:?} on more data than one binding holds");
                return Err(Error::Unsupported { backend: context.info.id.clone(), what });
            };
            let start = bound.offset % bound.storage.chunk_cells - cells.start;
            put_words(&mut bytes[place..], &[start, bound.step, bound.stride, bound.rows]);
            let cell_bytes = matrix.cell_bytes();
            buffers.push((buffer.clone(), cells.start * cell_bytes, cells.len() * cell_bytes));
        }
        let bindings = pipeline.bind(stream, &buffers);

        let group_cost = pipeline.group_threads.saturating_mul(cost.max(1));
        let most = (limits.submission_cost / group_cost).clamp(1, limits.workgroups);
        let groups = threads.div_ceil(pipeline.group_threads);
        // Equal parts leave no dispatch too small to fill the device.
        for part in crate::matrix::ranges(groups, groups.div_ceil(groups.div_ceil(most))) {
            put_words(&mut bytes, &[part.start, threads]);
            let cost = part.len().saturating_mul(group_cost);
            stream.dispatch((&pipeline, &bindings), &bytes, part.len(), cost, self.timed.get())?;
        }
        copies.iter().try_for_each(|(access, dense)| match *access {
            Access::Write(matrix) | Access::Update(matrix) => {
                copy::cells(self, dense.all(), matrix)
            }
            _ => Ok(()),
        })
    }
}
