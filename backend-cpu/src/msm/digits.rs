//! Scalars in a form from which any window's signed digit is a shift and a mask away.
//!
//! A scalar above half the order becomes a negative one, so -1 is as short as 1. Digits are
//! Booth's: bits `s..s + c` of the magnitude as a two's complement number, plus bit `s - 1`. They
//! need no carries, so windows are independent and the form does not depend on their widths.

use bytemuck::{Pod, Zeroable};

use crate::arithmetic::portable::sub_limbs;
use crate::kernels::{FieldKernels, Scalar256};
use crate::transfer::CANONICAL;

/// Scalars in a block: one for each bit of a mask.
pub const BLOCK: usize = 64;

/// The bit lengths by which scalars are classed, so that high windows skip short scalars.
pub const LENGTHS: [u32; 7] = [1, 2, 9, 17, 33, 65, 129];

/// A number of scalars for each of [`LENGTHS`].
pub type Counts = [usize; LENGTHS.len()];

/// Twice the magnitudes of a block, word by word, so that a window reads only its own words.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Planes(pub [[u64; BLOCK]; 4]);

/// One bit for each scalar of a block.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Masks {
    pub negative: u64,
    /// The magnitudes with at least each of [`LENGTHS`].
    pub at_least: [u64; LENGTHS.len()],
}

/// Some consecutive bits of the magnitudes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub start: u32,
    pub width: u32,
}

impl Window {
    /// Covers scalars of `bits` bits with nearly equal windows of at most `width`.
    pub fn cover(bits: u32, width: u32) -> impl DoubleEndedIterator<Item = Window> + Clone {
        let count = bits.div_ceil(width);
        (0..count).map(move |index| {
            let start = index * bits / count;
            Window { start, width: (index + 1) * bits / count - start }
        })
    }

    /// The largest magnitude of a digit.
    pub fn buckets(self) -> usize {
        1 << (self.width - 1)
    }

    /// The class of [`LENGTHS`] outside which all digits are 0.
    pub fn class(self) -> usize {
        LENGTHS.iter().rposition(|&length| length <= self.start).unwrap_or(0)
    }

    /// The one or two planes that hold the window.
    #[inline(always)]
    pub fn planes(self, planes: &Planes) -> [&[u64; BLOCK]; 2] {
        [self.start, self.start + self.width].map(|bit| &planes.0[bit as usize / 64])
    }

    /// The digit of one magnitude, from [`planes`](Self::planes).
    #[inline(always)]
    pub fn digit(self, [low, high]: [&[u64; BLOCK]; 2], index: usize) -> i32 {
        let pair = u128::from(low[index % BLOCK]) | u128::from(high[index % BLOCK]) << 64;
        let bits = (pair >> (self.start % 64)) as i32;
        let spare = 31u32.wrapping_sub(self.width);
        (bits.wrapping_shl(spare).wrapping_shr(spare).wrapping_add(1)) >> 1
    }
}

/// Recodes the scalars of one field.
#[derive(Clone, Copy)]
pub struct Recoder {
    field: &'static dyn FieldKernels<Scalar256>,
    order: Scalar256,
}

impl Recoder {
    pub fn new(field: &'static dyn FieldKernels<Scalar256>) -> Self {
        // The order is odd, so it is -1 with the lowest bit set.
        let mut order = field.mul(&CANONICAL, &field.minus_one());
        order[0] |= 1;
        Recoder { field, order }
    }

    /// The bits that windows must cover: those of a magnitude, and a 0 above them.
    pub fn bits(&self) -> u32 {
        bit_length(&self.order)
    }

    /// Recodes up to a block of stored scalars, which it overwrites. Any bytes give magnitudes
    /// below half the order.
    pub fn recode(&self, scalars: &mut [Scalar256], planes: &mut Planes) -> Masks {
        self.field.scale(scalars, &CANONICAL);
        let mut masks = Masks::zeroed();
        for (index, scalar) in scalars.iter().enumerate() {
            let (opposite, _) = sub_limbs(&self.order, scalar);
            let (_, negative) = sub_limbs(&opposite, scalar);
            let magnitude = std::hint::select_unpredictable(negative, &opposite, scalar);
            let mut below = 0;
            for (plane, &word) in planes.0.iter_mut().zip(magnitude) {
                (plane[index], below) = (word << 1 | below >> 63, word);
            }
            masks.negative |= u64::from(negative) << index;
            let length = bit_length(magnitude);
            for (mask, least) in masks.at_least.iter_mut().zip(LENGTHS) {
                *mask |= u64::from(length >= least) << index;
            }
        }
        masks
    }
}

fn bit_length(value: &Scalar256) -> u32 {
    let length = |index: usize| match value[index] {
        0 => 0,
        word => 64 * index as u32 + word.ilog2() + 1,
    };
    (0..4).map(length).fold(0, u32::max)
}

/// The positions of the set bits, lowest first.
#[inline(always)]
pub fn members(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

#[cfg(test)]
mod tests {

    use lockstep_backend_api::ark::{ArkField, to_stored};

    use super::*;
    use crate::Isa;
    use crate::kernels::Kernels;

    fn digits_sum_to_the_scalar<F: ArkField>() {
        let recoder = Recoder::new(Kernels::new(Isa::Portable).field(F::FIELD).unwrap());
        let half = F::from_bigint(F::MODULUS_MINUS_ONE_DIV_TWO).unwrap();
        let two = F::from(2u64);
        let mut values = vec![half, half + F::ONE];
        for power in (0..255).map(|bit| two.pow([bit])) {
            values.extend([
                power,
                power - F::ONE,
                -power,
                F::rand(&mut ark_std::test_rng()) * power,
            ]);
        }
        for block in values.chunks(BLOCK) {
            let mut planes = Planes::zeroed();
            let masks =
                recoder.recode(&mut bytemuck::pod_collect_to_vec(&to_stored(block)), &mut planes);
            for (width, (index, value)) in
                (2..=22).flat_map(|w| block.iter().enumerate().map(move |v| (w, v)))
            {
                let sum = Window::cover(recoder.bits(), width).rfold(F::ZERO, |sum, window| {
                    let digit = window.digit(window.planes(&planes), index);
                    assert!(digit.unsigned_abs() as usize <= window.buckets());
                    assert!(digit == 0 || masks.at_least[window.class()] >> index & 1 == 1);
                    sum * F::from(1u64 << window.width) + F::from(digit)
                });
                assert_eq!(if masks.negative >> index & 1 == 1 { -sum } else { sum }, *value);
            }
        }
    }

    #[test]
    fn digits_of_every_width_sum_to_the_scalar() {
        digits_sum_to_the_scalar::<ark_bn254::Fr>();
        digits_sum_to_the_scalar::<ark_bls12_381::Fr>();
    }
}
