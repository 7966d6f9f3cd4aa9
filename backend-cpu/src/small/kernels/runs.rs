//! Kernels on runs of elements. [`Kernels`](super::Kernels) documents them and their safety.

use super::{each_vector, lanes};
use crate::small::field::{Prime, Weight};
use crate::small::run::{Column, GRANULE, Run};
use crate::small::vector::{Vector, unroll};

/// Any rows of a column, one element at a time.
#[inline(never)]
pub unsafe fn pick<F: Prime>(out: Run, column: &Column, index: usize, count: usize) {
    let (bytes, column) = (count * F::WORD, *column);
    // SAFETY: rows are inside the column, and `out` has whole granules.
    unsafe {
        for i in 0..count {
            out.set_word(F::WORD, i, column.start.word(F::WORD, column.row(index + i)));
        }
        out.at(bytes).clear(bytes.next_multiple_of(GRANULE) - bytes);
    }
}

#[inline(always)]
pub unsafe fn fetch<F: Prime, V: Vector>(out: Run, column: &Column, index: usize, count: usize) {
    let (row, bytes) = (column.row(index), count * F::WORD);
    let from = column.start.at(row * F::WORD);
    // SAFETY: vectors are read only where they end inside the column.
    unsafe {
        if column.step > 2 || bytes % GRANULE != 0 || row + column.step * count > column.height {
            pick::<F>(out, column, index, count);
        } else if column.step == 1 {
            out.copy_from(from, bytes);
        } else {
            each_vector!(at in bytes => {
                out.set(at, from.get::<V>(2 * at).unzip(from.get(2 * at + V::BYTES), F::WORD))
            });
        }
    }
}

#[inline(always)]
pub unsafe fn powers<F: Prime, V: Vector>(out: Run, first: u64, ratio: u64, bytes: usize) {
    // SAFETY: a run has at least four vectors.
    unsafe {
        let (mut power, mut step) = (first, ratio);
        for lane in 0..lanes::<F, V>() {
            out.set_word(F::WORD, lane, power);
            power = F::product(power, ratio);
        }
        for _ in 0..lanes::<F, V>().ilog2() {
            step = F::product(step, step);
        }
        // Each round doubles what is known, with products that do not wait for each other.
        let mut known = V::BYTES;
        while known < bytes {
            scale::<F, V>(out.at(known), out, step, known.min(bytes - known));
            (known, step) = (2 * known, F::product(step, step));
        }
    }
}

#[inline(always)]
pub unsafe fn scale<F: Prime, V: Vector>(out: Run, a: Run, factor: u64, bytes: usize) {
    let factor = F::splat_factor::<V>(&F::factor(factor));
    // SAFETY: the offsets are inside the runs.
    each_vector!(at in bytes => unsafe { out.set(at, F::times(a.get(at), factor)) });
}

#[inline(always)]
pub unsafe fn mul_add<F: Prime, V: Vector>(
    out: Run,
    a: Run,
    b: Run,
    addend: Option<Run>,
    bytes: usize,
) {
    // SAFETY: the offsets are inside the runs.
    each_vector!(at in bytes => unsafe {
        let product = F::mul::<V>(a.get(at), b.get(at));
        out.set(at, if let Some(c) = addend { F::add(product, c.get(at)) } else { product })
    });
}

#[inline(always)]
pub unsafe fn split<F: Prime, V: Vector>(out: [Run; 2], a: Run, b: Run, c: Run, bytes: usize) {
    // SAFETY: the offsets are inside the runs.
    each_vector!(at in bytes => unsafe {
        let (a, b) = (a.get::<V>(at), b.get(at));
        out[0].set(at, F::add(a, b));
        out[1].set(at, F::mul(F::sub(a, b), c.get(at)))
    });
}

#[inline(always)]
fn splat_weight<V: Vector>(weight: &Weight) -> [V; 6] {
    let mut limbs = [V::zeroed(); 6];
    unroll!(limb in [0 1 2 3 4 5] => limbs[limb] = V::splat32(weight[limb]));
    limbs
}

#[inline(always)]
pub unsafe fn combine<F: Prime, V: Vector>(
    out: Run,
    constant: u64,
    addend: Option<Run>,
    terms: &[(Run, Weight)],
    bytes: usize,
) {
    // SAFETY: the offsets are inside the runs.
    each_vector!(at in bytes => unsafe {
        let mut sum = [V::zeroed(); 4];
        for (run, weight) in terms {
            F::accumulate(&mut sum, run.get(at), &splat_weight(weight));
        }
        let mut value = F::total(&sum);
        if constant != 0 {
            value = F::add(value, F::splat(constant));
        }
        out.set(at, if let Some(c) = addend { F::add(value, c.get(at)) } else { value })
    });
}

/// Some element other than 0 in place of 0.
#[inline(always)]
fn invertible<F: Prime, V: Vector>(a: V) -> V {
    a.or(F::nonzero(a).and_not(F::splat(1)))
}

#[inline(always)]
pub unsafe fn invert<F: Prime, V: Vector>(run: Run, spare: Run, bytes: usize) {
    // Montgomery's trick, as several chains that do not wait for each other.
    const CHAINS: usize = 4;
    let one = F::splat::<V>(F::ONE);
    let mut products = [one; CHAINS];
    // SAFETY: the offsets are inside the runs.
    each_vector!(at in bytes => unsafe {
        let product = &mut products[at / V::BYTES % CHAINS];
        spare.set(at, *product);
        *product = F::mul(*product, invertible::<F, V>(run.get(at)))
    });
    let (mut inverse, mut before) = (one, [one; CHAINS]);
    for chain in 0..CHAINS {
        (before[chain], inverse) = (inverse, F::mul(inverse, products[chain]));
    }
    let mut square = std::mem::replace(&mut inverse, one);
    for bit in 0..8 * F::WORD {
        if (F::PRIME - 2) >> bit & 1 == 1 {
            inverse = F::mul(inverse, square);
        }
        square = F::mul(square, square);
    }
    for chain in (0..CHAINS).rev() {
        (products[chain], inverse) =
            (F::mul(inverse, before[chain]), F::mul(inverse, products[chain]));
    }
    // SAFETY: the offsets are inside the runs.
    each_vector!(back in bytes => unsafe {
        let at = bytes - V::BYTES - back;
        let (value, inverse) = (run.get::<V>(at), &mut products[at / V::BYTES % CHAINS]);
        run.set(at, F::mul(*inverse, spare.get(at)).and(F::nonzero(value)));
        *inverse = F::mul(*inverse, invertible::<F, V>(value))
    });
}

/// The lazy sum of the vector at `offset`.
#[inline(always)]
unsafe fn lazy<F: Prime, V: Vector>(sum: Run, offset: usize) -> [V; 4] {
    let mut parts = [V::zeroed(); 4];
    // SAFETY: the caller's promise.
    unroll!(i in 0..4 => if i < F::PARTS { parts[i] = unsafe { sum.get(F::PARTS * offset + i * V::BYTES) } });
    parts
}

#[inline(always)]
unsafe fn set_lazy<F: Prime, V: Vector>(sum: Run, offset: usize, parts: &[V; 4]) {
    // SAFETY: the caller's promise.
    unroll!(i in 0..4 => if i < F::PARTS { unsafe { sum.set(F::PARTS * offset + i * V::BYTES, parts[i]) } });
}

#[inline(always)]
pub unsafe fn accumulate<F: Prime, V: Vector>(sums: Run, a: Run, weights: &[Weight], bytes: usize) {
    for (index, weight) in weights.iter().enumerate() {
        let (sum, limbs) = (sums.at(4 * bytes * index), splat_weight(weight));
        // SAFETY: the offsets are inside the run and the sum.
        each_vector!(at in bytes => unsafe {
            let mut parts = lazy::<F, V>(sum, at);
            F::accumulate(&mut parts, a.get(at), &limbs);
            set_lazy::<F, V>(sum, at, &parts)
        });
    }
}

#[inline(always)]
pub unsafe fn total<F: Prime, V: Vector>(out: Run, sum: Run, bytes: usize) {
    // SAFETY: the offsets are inside the run and the sum.
    each_vector!(at in bytes => unsafe { out.set(at, F::total(&lazy::<F, V>(sum, at))) });
}

#[inline(always)]
pub unsafe fn settle<F: Prime, V: Vector>(sums: Run, count: usize, bytes: usize) {
    let one = F::limbs(F::splat::<V>(F::ONE));
    for index in 0..count {
        let sum = sums.at(4 * bytes * index);
        // SAFETY: the offsets are inside the sum.
        each_vector!(at in bytes => unsafe {
            let mut parts = [V::zeroed(); 4];
            F::accumulate(&mut parts, F::total(&lazy::<F, V>(sum, at)), &one);
            set_lazy::<F, V>(sum, at, &parts)
        });
    }
}

#[inline(always)]
pub unsafe fn dots<F: Prime, V: Vector>(
    totals: &mut [u128],
    a: Run,
    others: &[Run],
    spare: Run,
    bytes: usize,
) {
    // SAFETY: the offsets are inside the runs, and `spare` has room for all limbs.
    unsafe {
        each_vector!(at in bytes => {
            let limbs = F::limbs::<V>(a.get(at));
            for (i, &limb) in limbs[..F::LIMBS].iter().enumerate() {
                spare.set(F::LIMBS * at + i * V::BYTES, limb);
            }
        });
        // Two products at a time share the loads of the limbs.
        for (totals, others) in totals.chunks_mut(2).zip(others.chunks(2)) {
            let (mut sums, pair) = ([[V::zeroed(); 4]; 2], [others[0], others[others.len() - 1]]);
            each_vector!(at in bytes => {
                let mut limbs = [V::zeroed(); 6];
                for (i, limb) in limbs[..F::LIMBS].iter_mut().enumerate() {
                    *limb = spare.get(F::LIMBS * at + i * V::BYTES);
                }
                unroll!(i in [0 1] => F::accumulate(&mut sums[i], pair[i].get(at), &limbs));
            });
            let values = [F::total(&sums[0]), F::total(&sums[1])];
            for (index, total) in totals.iter_mut().enumerate() {
                for lane in index * lanes::<F, V>()..(index + 1) * lanes::<F, V>() {
                    *total += u128::from(Run::reading(&values).word(F::WORD, lane));
                }
            }
        }
    }
}
