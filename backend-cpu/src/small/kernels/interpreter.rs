//! The row-program interpreter. Each step runs over a block of rows, so decoding it is cheap.

use super::{each_vector, runs};
use crate::small::field::{Factor, Prime, Weight};
use crate::small::run::{Column, GRANULE, Run};
use crate::small::vector::Vector;

/// How many loads ahead columns are fetched.
const LOOKAHEAD: usize = 4;

/// A register, or an index among the scalars.
pub type Operand = u32;

/// An instruction, with scalars as operands of their own.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    Load {
        to: Operand,
        index: u32,
    },
    Fill {
        to: Operand,
        scalar: Operand,
    },
    Add {
        to: Operand,
        left: Operand,
        right: Operand,
    },
    Sub {
        to: Operand,
        left: Operand,
        right: Operand,
    },
    Mul {
        to: Operand,
        left: Operand,
        right: Operand,
    },
    AddScalar {
        to: Operand,
        from: Operand,
        scalar: Operand,
    },
    SubScalar {
        to: Operand,
        from: Operand,
        scalar: Operand,
    },
    SubFromScalar {
        to: Operand,
        from: Operand,
        scalar: Operand,
    },
    MulScalar {
        to: Operand,
        from: Operand,
        scalar: Operand,
    },
    Bits {
        to: Operand,
        from: Operand,
        shift: u8,
        width: u8,
    },
    Accumulate {
        from: Operand,
        weight: Operand,
    },
    /// Makes room in the sums.
    Settle,
    Sum {
        to: Operand,
        index: u32,
    },
    Store {
        from: Operand,
        index: u32,
    },
}

/// A program with its arguments.
pub struct Frame<'a> {
    pub steps: &'a [Step],
    pub loads: &'a [Column],
    pub stores: &'a [Run],
    /// Each scalar, as it is and as a factor.
    pub scalars: &'a [(u64, Factor)],
    /// The uniforms, if there are sums.
    pub weights: &'a [Weight],
    /// The sums lie before the registers, and take four registers each.
    pub sums: usize,
    /// Bytes from one register to the next.
    pub stride: usize,
}

#[inline(always)]
pub unsafe fn interpret<F: Prime, V: Vector>(
    frame: &Frame<'_>,
    sums: Run,
    row: usize,
    count: usize,
) {
    let Frame { steps, loads, stores, scalars, weights, stride, .. } = *frame;
    let bytes = (count * F::WORD).next_multiple_of(GRANULE);
    let registers = sums.at(4 * frame.sums * stride);
    macro_rules! register {
        ($index:expr) => {
            registers.at($index as usize * stride)
        };
    }
    macro_rules! map {
        ($to:ident, $($from:ident),* => $value:expr) => {{
            let ($to, $($from),*) = (register!($to), $(register!($from)),*);
            for granule in 0..bytes / GRANULE {
                for index in 0..GRANULE / V::Wide::BYTES {
                    let at = granule * GRANULE + index * V::Wide::BYTES;
                    $(let $from = $from.get::<V::Wide>(at);)*
                    $to.set::<V::Wide>(at, $value);
                }
            }
        }};
    }
    // SAFETY: the caller has room for the sums and every register of the steps, and vouches for
    // these rows of the loads and stores.
    unsafe {
        sums.clear(4 * frame.sums * bytes);
        for &step in steps {
            match step {
                Step::Load { to, index } => {
                    let ahead = index as usize + LOOKAHEAD.min(loads.len());
                    match loads.get(ahead) {
                        Some(column) => column.prefetch(F::WORD, row, bytes),
                        None => loads[ahead - loads.len()].prefetch(F::WORD, row + count, bytes),
                    }
                    runs::fetch::<F, V>(register!(to), &loads[index as usize], row, count);
                }
                Step::Fill { to, scalar } => {
                    let (to, scalar) = (register!(to), F::splat::<V>(scalars[scalar as usize].0));
                    each_vector!(at in bytes => to.set(at, scalar));
                }
                Step::Add { to, left, right } => map!(to, left, right => F::add(left, right)),
                Step::Sub { to, left, right } => map!(to, left, right => F::sub(left, right)),
                Step::Mul { to, left, right } => map!(to, left, right => F::mul(left, right)),
                Step::AddScalar { to, from, scalar } => {
                    let scalar = F::splat(scalars[scalar as usize].0);
                    map!(to, from => F::add(from, scalar));
                }
                Step::SubScalar { to, from, scalar } => {
                    let scalar = F::splat(scalars[scalar as usize].0);
                    map!(to, from => F::sub(from, scalar));
                }
                Step::SubFromScalar { to, from, scalar } => {
                    let scalar = F::splat(scalars[scalar as usize].0);
                    map!(to, from => F::sub(scalar, from));
                }
                Step::MulScalar { to, from, scalar } => {
                    let factor = F::splat_factor(&scalars[scalar as usize].1);
                    map!(to, from => F::times(from, factor));
                }
                Step::Bits { to, from, shift, width } => {
                    let (to, from) = (register!(to), register!(from));
                    each_vector!(at in bytes => {
                        to.set(at, F::bits::<V>(from.get(at), shift.into(), width.into()))
                    });
                }
                Step::Accumulate { from, weight } => {
                    let weights = &weights[weight as usize..][..frame.sums];
                    runs::accumulate::<F, V>(sums, register!(from), weights, bytes);
                }
                Step::Settle => runs::settle::<F, V>(sums, frame.sums, bytes),
                Step::Sum { to, index } => {
                    runs::total::<F, V>(register!(to), sums.at(4 * bytes * index as usize), bytes);
                }
                Step::Store { from, index } => {
                    let to = stores[index as usize].at(row * F::WORD);
                    to.copy_from(register!(from), count * F::WORD);
                }
            }
        }
    }
}
