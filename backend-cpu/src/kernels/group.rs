//! Kernels on points of `y^2 = x^3 + b`. No formula needs `b`.
//!
//! An affine addition takes one division and three products. A batch shares the division by
//! Montgomery's trick, for three more products each: six in all, against ten in XYZZ coordinates.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use bytemuck::{Pod, Zeroable};

use super::Over;
use crate::arithmetic::{Lanes, Mask, prefetch};
use crate::memory::{Scratch, items_in};

/// The most additions in a batch: enough to hide the division, few enough to stay in L2.
pub const MAX_BATCH: usize = 1024;

/// How many additions ahead the operands are fetched.
const LOOKAHEAD: usize = 16;

/// The address of a stored point, and whether its negative is meant. One more bit is the user's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Point(usize);

impl Point {
    pub const NONE: Point = Point(0);
    const NEGATED: usize = 1;
    const MARKED: usize = 2;

    #[inline(always)]
    pub fn at(words: *const u64) -> Self {
        Point(words.expose_provenance())
    }

    #[inline(always)]
    pub fn words(self) -> *mut u64 {
        with_exposed_provenance_mut(self.0 & !(Self::NEGATED | Self::MARKED))
    }

    #[inline(always)]
    pub fn negate_if(self, negate: bool) -> Self {
        Point(self.0 ^ (usize::from(negate) * Self::NEGATED))
    }

    #[inline(always)]
    pub fn is_negated(self) -> bool {
        self.0 & Self::NEGATED != 0
    }

    #[inline(always)]
    pub fn mark(self) -> Self {
        Point(self.0 | Self::MARKED)
    }

    #[inline(always)]
    pub fn is_marked(self) -> bool {
        self.0 & Self::MARKED != 0
    }

    /// Coordinate 0 is `x` and 1 is `y`.
    #[inline(always)]
    fn coordinate<F: Lanes>(self, index: usize) -> *mut F::Cell {
        self.words().cast::<F::Cell>().wrapping_add(index)
    }
}

/// `sum = left + right`, where `sum` is negated exactly if `left` is.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Addition {
    pub left: Point,
    pub right: Point,
    pub sum: Point,
    /// Free for the caller.
    pub tag: usize,
}

/// The kernels of one group.
pub trait GroupKernels: Sync {
    /// 64-bit words in a stored point.
    fn point_words(&self) -> usize;

    /// Bytes of scratch for a batch of `additions`.
    fn scratch_bytes(&self, additions: usize) -> usize;

    /// Up to [`MAX_BATCH`] additions of any points: equal, opposite or infinite too.
    ///
    /// # Safety
    /// Operands are readable and sums writable. A sum may share its place with its own operands,
    /// but with nothing of another addition or another thread.
    unsafe fn add(&self, batch: &[Addition], scratch: &mut Scratch);

    /// Stores the sum of `2^exponent * point` over terms whose exponents never rise.
    ///
    /// # Safety
    /// The points are readable, and `sum` is writable.
    unsafe fn horner(&self, terms: &mut dyn Iterator<Item = (u32, Point)>, sum: *mut u64);
}

impl<F: Lanes> GroupKernels for Over<F> {
    fn point_words(&self) -> usize {
        size_of::<[F::Cell; 2]>() / 8
    }

    fn scratch_bytes(&self, additions: usize) -> usize {
        additions.div_ceil(F::WIDTH) * size_of::<[F; 2]>()
    }

    unsafe fn add(&self, batch: &[Addition], scratch: &mut Scratch) {
        F::enter(
            #[inline(always)]
            // SAFETY: the caller's promise.
            || unsafe { add_batch::<F>(batch, items_in(scratch)) },
        )
    }

    unsafe fn horner(&self, terms: &mut dyn Iterator<Item = (u32, Point)>, sum: *mut u64) {
        // SAFETY: the caller's promise.
        unsafe { super::jacobian::horner::<F::Single>(terms, sum.cast()) }
    }
}

/// The additions in one set of lanes, whose addresses are valid. Spare lanes repeat the last.
#[derive(Clone, Copy)]
struct Pack<'a>(&'a [Addition]);

impl Pack<'_> {
    #[inline(always)]
    fn lane(&self, lane: usize) -> &Addition {
        // SAFETY: a pack is not empty.
        unsafe { self.0.get_unchecked(lane.min(self.0.len() - 1)) }
    }

    #[inline(always)]
    fn left<F: Lanes>(&self, coordinate: usize) -> F {
        // SAFETY: operands are readable.
        unsafe { F::gather(|lane| self.lane(lane).left.coordinate::<F>(coordinate)) }
    }

    #[inline(always)]
    fn right<F: Lanes>(&self, coordinate: usize) -> F {
        // SAFETY: operands are readable.
        unsafe { F::gather(|lane| self.lane(lane).right.coordinate::<F>(coordinate)) }
    }

    /// The right `y`, with its sign relative to the left.
    #[inline(always)]
    fn signed_right_y<F: Lanes>(&self) -> F {
        let mut opposite = 0;
        for lane in 0..F::WIDTH {
            let Addition { left, right, .. } = self.lane(lane);
            opposite |= Mask::from(left.is_negated() != right.is_negated()) << lane;
        }
        let y = self.right::<F>(1);
        F::select(opposite, &y.neg(), &y)
    }

    #[inline(always)]
    fn store<F: Lanes>(&self, coordinate: usize, value: &F) {
        // SAFETY: sums are writable, and lanes that repeat an addition are equal.
        unsafe { value.scatter(|lane| self.lane(lane).sum.coordinate::<F>(coordinate)) }
    }
}

#[inline(always)]
fn prefetch_point<F: Lanes>(point: Point) {
    let bytes = size_of::<[F::Cell; 2]>();
    for offset in (0..bytes).step_by(64) {
        prefetch(with_exposed_provenance::<u8>(point.0 + offset));
    }
}

/// # Safety
/// See [`GroupKernels::add`].
#[inline(always)]
unsafe fn add_batch<F: Lanes>(batch: &[Addition], steps: &mut [[F; 2]]) {
    let packs = batch.len().div_ceil(F::WIDTH);
    let (steps, irregular) = (&mut steps[..packs], &mut [false; MAX_BATCH][..packs]);
    let pack_at =
        |index: usize| Pack(&batch[index * F::WIDTH..batch.len().min((index + 1) * F::WIDTH)]);

    let mut product = F::splat(&F::ONE);
    for (index, [before, run]) in steps.iter_mut().enumerate() {
        for ahead in batch.iter().skip(index * F::WIDTH + LOOKAHEAD).take(F::WIDTH) {
            prefetch_point::<F>(ahead.left);
            prefetch_point::<F>(ahead.right);
        }
        let pack = pack_at(index);
        let (left_x, right_x) = (pack.left::<F>(0), pack.right::<F>(0));
        *run = right_x.sub(&left_x);
        if run.zeros() | left_x.zeros() | right_x.zeros() != 0 {
            irregular[index] = true;
            *run = complete(pack, None);
        }
        *before = product;
        product = before.mul(run);
    }

    let mut inverse = product.invert();
    for (index, [before, run]) in steps.iter().enumerate().rev() {
        let pack = pack_at(index);
        let inverse_run = inverse.mul(before);
        inverse = inverse.mul(run);
        if irregular[index] {
            complete(pack, Some(&inverse_run));
            continue;
        }
        let (left_x, left_y) = (pack.left::<F>(0), pack.left::<F>(1));
        let slope = pack.signed_right_y::<F>().sub(&left_y).mul(&inverse_run);
        let x = slope.square().sub(&left_x).sub(&pack.right(0));
        pack.store(1, &slope.mul(&left_x.sub(&x)).sub(&left_y));
        pack.store(0, &x);
    }
}

/// The addition for lanes that may hold equal, opposite or infinite points. Returns the slope's
/// denominator, which is never 0, and stores the sums if it is given the inverse of that.
#[inline(never)]
fn complete<F: Lanes>(pack: Pack<'_>, inverse_run: Option<&F>) -> F {
    F::enter(
        #[inline(always)]
        || {
            let left = [pack.left::<F>(0), pack.left(1)];
            let right = [pack.right(0), pack.signed_right_y::<F>()];
            let (run, rise) = (right[0].sub(&left[0]), right[1].sub(&left[1]));
            let doubling = run.zeros() & rise.zeros();
            let run = F::select(doubling, &left[1].add(&left[1]), &run);
            let vertical = run.zeros();
            let Some(inverse_run) = inverse_run else {
                return F::select(vertical, &F::splat(&F::ONE), &run);
            };

            let square = left[0].square();
            let rise = F::select(doubling, &square.add(&square).add(&square), &rise);
            let slope = rise.mul(inverse_run);
            let x = slope.square().sub(&left[0]).sub(&right[0]);
            let y = slope.mul(&left[0].sub(&x)).sub(&left[1]);
            let no_left = left[0].zeros() & left[1].zeros();
            let no_right = right[0].zeros() & right[1].zeros();
            for (index, sum) in [x, y].iter().enumerate() {
                let sum = F::select(vertical, &F::zeroed(), sum);
                let sum = F::select(no_right, &left[index], &sum);
                pack.store(index, &F::select(no_left, &right[index], &sum));
            }
            run
        },
    )
}
