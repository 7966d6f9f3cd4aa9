//! Kernels on points of `y^2 = x^3 + b`. No formula needs `b`.
//!
//! An affine addition takes one division and three products. A batch shares the division by
//! Montgomery's trick, for three more products each: six in all, against ten in XYZZ coordinates.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use bytemuck::{Pod, Zeroable};

use super::Over;
use crate::arithmetic::value::Value;
use crate::arithmetic::{Lanes, Mask, prefetch};
use crate::memory::{Scratch, items_in};

/// The most additions in a batch: enough to hide the division, few enough to stay in L2.
pub const MAX_BATCH: usize = 1024;

/// How many additions ahead the operands are fetched.
const LOOKAHEAD: usize = 32;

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
    /// The points are readable, and `sum`, which may be one of them, is writable.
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

    /// The lanes whose operands differ in sign.
    #[inline(always)]
    fn opposite<F: Lanes>(&self) -> Mask {
        let mut opposite = 0;
        for lane in 0..F::WIDTH {
            let Addition { left, right, .. } = self.lane(lane);
            opposite |= Mask::from(left.is_negated() != right.is_negated()) << lane;
        }
        opposite
    }

    /// The right `y`, with its sign relative to the left.
    #[inline(always)]
    fn signed_right_y<F: Lanes>(&self) -> F {
        let y = self.right::<F>(1);
        F::select(self.opposite::<F>(), &y.neg(), &y)
    }

    #[inline(always)]
    fn store<F: Lanes>(&self, coordinate: usize, value: &F) {
        // SAFETY: sums are writable, and lanes that repeat an addition are equal.
        unsafe { value.scatter(|lane| self.lane(lane).sum.coordinate::<F>(coordinate)) }
    }
}

/// Starts to fetch the operands of the pack that starts at `first`, if there is one.
#[inline(always)]
fn prefetch_operands<F: Lanes>(batch: &[Addition], first: usize) {
    let Some(pack) = batch.get(first..first.wrapping_add(F::WIDTH)) else { return };
    for Addition { left, right, .. } in pack {
        for offset in (0..size_of::<[F::Cell; 2]>()).step_by(64) {
            prefetch(with_exposed_provenance::<u8>(left.0.wrapping_add(offset)));
            prefetch(with_exposed_provenance::<u8>(right.0.wrapping_add(offset)));
        }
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

    // A slope is `rise / run`. Each step keeps its run, and its rise times all earlier runs.
    let mut product = F::splat(&F::ONE);
    for (index, [scaled_rise, run]) in steps.iter_mut().enumerate() {
        prefetch_operands::<F>(batch, index * F::WIDTH + LOOKAHEAD);
        let pack = pack_at(index);
        let (left_x, right_x) = (pack.left::<F>(0), pack.right::<F>(0));
        let mut rise = pack.signed_right_y::<F>().sub(&pack.left(1));
        *run = right_x.sub(&left_x);
        if run.zeros() | left_x.zeros() | right_x.zeros() != 0 {
            irregular[index] = true;
            [rise, *run] = Complete::new(pack).slope();
        }
        *scaled_rise = product.mul_loosely(&rise);
        product = product.mul_loosely(run);
    }

    let mut inverse = product.invert();
    for (index, [scaled_rise, run]) in steps.iter().enumerate().rev() {
        prefetch_operands::<F>(batch, (index * F::WIDTH).wrapping_sub(LOOKAHEAD / 2));
        let pack = pack_at(index);
        let slope = inverse.mul_loosely(scaled_rise);
        if irregular[index] {
            Complete::new(pack).finish(Value(slope));
            inverse = (Value(inverse) * Value(*run)).0;
            continue;
        }
        // In this order, each chain of subtractions has an independent product to run beside.
        let left_x = pack.left::<F>(0);
        let both_x = left_x.add(&pack.right(0));
        let x = slope.square().sub(&both_x);
        let back = left_x.sub(&x);
        pack.store(0, &x);
        inverse = inverse.mul_loosely(run);
        pack.store(1, &slope.mul(&back).sub(&pack.left(1)));
    }
}

/// The additions of a pack in which some lane may hold equal, opposite or infinite points.
struct Complete<'a, F> {
    pack: Pack<'a>,
    left: [Value<F>; 2],
    right: [Value<F>; 2],
    rise: Value<F>,
    run: Value<F>,
}

impl<'a, F: Lanes> Complete<'a, F> {
    #[inline(never)]
    fn new(pack: Pack<'a>) -> Self {
        let read = |point: &dyn Fn(usize) -> Point| {
            // SAFETY: operands are readable.
            [0, 1].map(|index| unsafe { Value::gather(&|lane| point(lane).coordinate::<F>(index)) })
        };
        let (left, [x, y]) =
            (read(&|lane| pack.lane(lane).left), read(&|lane| pack.lane(lane).right));
        let right = [x, Value::select(pack.opposite::<F>(), Value(F::zeroed()) - y, y)];
        let (mut run, mut rise) = (right[0] - left[0], right[1] - left[1]);
        let doubling = run.zeros() & rise.zeros();
        if doubling != 0 {
            let square = left[0] * left[0];
            rise = Value::select(doubling, square.twice() + square, rise);
            run = Value::select(doubling, left[1].twice(), run);
        }
        Complete { pack, left, right, rise, run }
    }

    /// The rise, and a run that is never 0.
    #[inline(never)]
    fn slope(&self) -> [F; 2] {
        [self.rise.0, Value::select(self.run.zeros(), Value::one(), self.run).0]
    }

    #[inline(never)]
    fn finish(&self, slope: Value<F>) {
        let Complete { pack, left, right, run, .. } = self;
        let x = slope * slope - left[0] - right[0];
        let y = slope * (left[0] - x) - left[1];
        let [no_left, no_right] = [left, right].map(|[x, y]| x.zeros() & y.zeros());
        for (index, sum) in [x, y].into_iter().enumerate() {
            let sum = Value::select(run.zeros(), Value(F::zeroed()), sum);
            let sum =
                Value::select(no_left, right[index], Value::select(no_right, left[index], sum));
            F::enter(
                #[inline(always)]
                || pack.store(index, &sum.0),
            );
        }
    }
}
