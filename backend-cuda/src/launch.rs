//! Launching kernels.

use lockstep_backend_api::{Error, ExtScalar, Result, Scalar};

use crate::driver::Kernel;
use crate::memory::Matrix;
use crate::stream::Stream;

/// The bytes of a kernel's one parameter: a C struct, built member by member.
#[derive(Clone, Default)]
pub(crate) struct Args {
    bytes: Vec<u8>,
    alignment: usize,
}

impl Args {
    fn push(&mut self, bytes: &[u8], alignment: usize) {
        self.bytes.resize(self.bytes.len().next_multiple_of(alignment), 0);
        self.bytes.extend(bytes);
        self.alignment = self.alignment.max(alignment);
    }
}

/// A member of a kernel's parameter. An address and a `usize` are 64 bits, and a `bool` 32.
pub(crate) trait Arg {
    fn append_to(&self, args: &mut Args);
}

impl Arg for u32 {
    fn append_to(&self, args: &mut Args) {
        args.push(&self.to_le_bytes(), 4);
    }
}

impl Arg for bool {
    fn append_to(&self, args: &mut Args) {
        u32::from(*self).append_to(args);
    }
}

impl Arg for u64 {
    fn append_to(&self, args: &mut Args) {
        args.push(&self.to_le_bytes(), 8);
    }
}

impl Arg for usize {
    fn append_to(&self, args: &mut Args) {
        (*self as u64).append_to(args);
    }
}

impl Arg for Scalar {
    fn append_to(&self, args: &mut Args) {
        args.push(self.stored(), if self.stored().len() == 8 { 8 } else { 4 });
    }
}

impl Arg for ExtScalar {
    fn append_to(&self, args: &mut Args) {
        self.coefficients().for_each(|coefficient| coefficient.append_to(args));
    }
}

/// A geometric sequence that a grid strides over, as in `power.cuh`.
#[derive(Clone, Copy)]
pub(crate) struct Sequence {
    first: Scalar,
    ratio: Scalar,
    pub leap: Scalar,
}

impl Sequence {
    pub fn new(first: Scalar, ratio: Scalar, launch: Launch) -> Self {
        Sequence { first, ratio, leap: ratio.pow(launch.threads() as u64) }
    }
}

impl Arg for Sequence {
    fn append_to(&self, args: &mut Args) {
        [self.first, self.ratio, self.leap].append_to(args);
    }
}

impl Arg for Matrix {
    fn append_to(&self, args: &mut Args) {
        [self.address, self.rows as u64, self.stride as u64].append_to(args);
    }
}

impl<T: Arg, const N: usize> Arg for [T; N] {
    fn append_to(&self, args: &mut Args) {
        self.iter().for_each(|member| member.append_to(args));
    }
}

/// [`Args`] from the members, in the order of the kernel's struct. `..earlier;` continues others.
macro_rules! args {
    (..$earlier:ident; $($member:expr),+ $(,)?) => {{
        let mut args = $earlier;
        $($crate::launch::Arg::append_to(&$member, &mut args);)+
        args
    }};
    ($($member:expr),+ $(,)?) => {{
        let none = $crate::launch::Args::default();
        $crate::launch::args![..none; $($member),+]
    }};
}
pub(crate) use args;

/// A kernel with the shape of its grid.
#[derive(Clone, Copy)]
pub(crate) struct Launch {
    kernel: Kernel,
    blocks: usize,
    shared_bytes: usize,
}

impl Kernel {
    pub fn resident_threads(self) -> usize {
        self.resident_blocks * self.threads
    }

    pub fn blocks(self, blocks: usize) -> Launch {
        Launch { kernel: self, blocks, shared_bytes: 0 }
    }

    /// A grid of at least that many threads.
    pub fn over(self, threads: usize) -> Launch {
        self.blocks(threads.div_ceil(self.threads))
    }

    /// A grid that strides over `items`, with no more threads than run at once.
    pub fn striding(self, items: usize) -> Launch {
        self.over(items.min(self.resident_threads()))
    }
}

impl Launch {
    pub fn threads(self) -> usize {
        self.blocks * self.kernel.threads
    }

    pub fn shared(self, shared_bytes: usize) -> Self {
        Launch { shared_bytes, ..self }
    }

    /// Enqueues the kernel, unless its grid is empty.
    ///
    /// The launchers are sound as a whole: they pass memory that the checked layer has vouched for
    /// or that they allocated for this grid, and free it in stream order.
    pub fn run(self, stream: &Stream, mut args: Args) -> Result<()> {
        let Ok(blocks) = i32::try_from(self.blocks) else {
            let what = format!("a grid of {} blocks", self.blocks);
            return Err(Error::Unsupported { backend: "cuda".into(), what });
        };
        if blocks == 0 {
            return Ok(());
        }
        args.push(&[], args.alignment);
        let (kernel, shared_bytes) = (self.kernel, self.shared_bytes);
        // SAFETY: see above.
        stream.stopwatch.time(stream, || unsafe {
            stream.driver.launch(stream.id, kernel, blocks as u32, shared_bytes, &args.bytes)
        })
    }
}
