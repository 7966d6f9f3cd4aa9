//! The passes over a long column.
//!
//! A column of `n = n1 * n2` elements is a matrix of `n1` rows. A pass copies a few of that matrix's
//! columns to a tile, and transforms them there side by side.
//!
//! 1. The first pass does transforms of `n1`, multiplies by twiddles, and stores the result
//!    transposed, with each tile of the next pass in one piece.
//! 2. For a transform, the last pass does those of `n2`. For an extension, the middle pass does
//!    them, which gives coefficients, and at once begins the way back with one more of `n2` for
//!    each coset. It too ends with twiddles and a transposition.
//! 3. The last pass of an extension does transforms of `n1` in place.

use super::{Coset, Transform, factors, load, twiddles, unload};
use crate::ntt::permute::reverse;
use crate::small::Small;
use crate::small::field::Factor;
use crate::small::kernels::{ROW_BYTES, Twist};
use crate::small::run::Run;

/// The rows of [`Twist::first`] and [`Twist::ratio`] for all tiles of a pass.
struct Twists([Vec<u8>; 3]);

impl Twists {
    /// Each of the two is a geometric sequence along the columns.
    fn new(field: Small, firsts: [u64; 2], ratios: [u64; 2], columns: usize) -> Self {
        let mut rows = [(); 3].map(|()| Vec::with_capacity(columns * field.word()));
        let pairs = field.sequence(firsts[0], firsts[1]).zip(field.sequence(ratios[0], ratios[1]));
        for (first, ratio) in pairs.take(columns) {
            let [low, high] = field.factor(ratio);
            for (row, word) in rows.iter_mut().zip([first, low, high]) {
                row.extend_from_slice(&word.to_le_bytes()[..field.word()]);
            }
        }
        Twists(rows)
    }

    /// The job for tile `index`, with the strides between its squares and between their rows.
    fn job(&self, index: usize, tile: Run, rows: usize, to: Run, strides: [usize; 2]) -> Twist {
        let [first, low, high] =
            self.0.each_ref().map(|row| Run::reading(&row[index * ROW_BYTES..]));
        Twist {
            rows,
            tile,
            first,
            ratio: [low, high],
            to,
            square_stride: strides[0],
            row_stride: strides[1],
        }
    }
}

/// The shape and the tables of the passes.
pub struct Passes {
    field: Small,
    pub n1: usize,
    pub n2: usize,
    /// 0 if there is no extension.
    pub blowup: usize,
    /// The twiddles of the transform and of the extension.
    twiddles: [Vec<Factor>; 2],
    before: Vec<Factor>,
    /// The factors for the results of `n2`: for an extension, those of each coset.
    after: Vec<Vec<Factor>>,
    twists: [Twists; 2],
}

/// Where one column is.
#[derive(Clone, Copy)]
pub struct Places {
    pub input: Run,
    /// The tiles that the first pass leaves, and the bytes between them.
    pub tiles: (Run, usize),
    pub output: Run,
}

impl Passes {
    pub fn new(transform: Transform) -> Self {
        let Transform { field, rows, root, before, after, scale, extension } = transform;
        let (side, one) = (ROW_BYTES / field.word(), field.one());
        let Coset { blowup, root: far_root, shift } =
            extension.unwrap_or(Coset { blowup: 0, root: one, shift: one });
        let n2 =
            ((1 << ((rows * blowup.max(1)).ilog2() / 2)) / blowup.max(1)).clamp(side, rows / side);
        let (n1, pow) = (rows / n2, |base, exponent: usize| field.pow(base, exponent as u64));
        let longest = n1.max(n2);
        let ratios = match extension {
            None => vec![after],
            Some(_) => field.sequence(shift, far_root).take(blowup).collect(),
        };
        Passes {
            field,
            n1,
            n2,
            blowup,
            twiddles: [
                twiddles(field, pow(root, rows / longest), longest),
                twiddles(field, pow(far_root, blowup * rows / longest), longest * blowup.min(1)),
            ],
            before: factors(field, one, pow(before, n2), n1),
            after: ratios
                .into_iter()
                .map(|ratio| factors(field, one, pow(ratio, n1), n2))
                .collect(),
            twists: [
                Twists::new(field, [scale, before], [after, root], n2),
                Twists::new(field, [one, shift], [one, far_root], n1 * blowup.min(1)),
            ],
        }
    }

    pub fn side(&self) -> usize {
        ROW_BYTES / self.field.word()
    }

    /// The number of tiles in each pass.
    pub fn tiles(&self) -> [usize; 3] {
        [self.n2, self.n1, self.blowup * self.n2].map(|columns| columns / self.side())
    }

    pub fn scratch_bytes(&self) -> usize {
        self.n1.max((1 + self.blowup) * self.n2) * ROW_BYTES
    }

    /// Does tile `index` of a pass. No two tiles of a pass touch the same bytes.
    pub unsafe fn run(&self, pass: usize, index: usize, places: Places, tile: Run) {
        let Passes { field, n1, n2, blowup, .. } = *self;
        let Places { input, tiles: (tiles, tile_stride), output } = places;
        let (word, offset, [near, far]) = (field.word(), index * ROW_BYTES, &self.twiddles);
        let long_row = blowup * n2 * word;
        // SAFETY: the caller vouches for the places and the scratch, and runs the passes in turn.
        unsafe {
            if pass == 0 {
                load(field, tile, n1, (input.at(offset), n2 * word), &self.before, near);
                let (to, strides) = (tiles.at(offset * self.side()), [tile_stride, ROW_BYTES]);
                field.twist(&self.twists[0].job(index, tile, n1, to, strides));
            } else if pass == 1 {
                load(field, tile, n2, (tiles.at(index * tile_stride), ROW_BYTES), &[], near);
                if blowup == 0 {
                    return unload(
                        field,
                        tile,
                        n2,
                        output.at(offset),
                        Some(n1 * word),
                        &self.after[0],
                    );
                }
                // In bit-reversed order, the cosets together are one transformed tile.
                let cosets = tile.at(n2 * ROW_BYTES);
                for (coset, factors) in self.after.iter().enumerate() {
                    let to = cosets.at(reverse(coset, blowup.ilog2()) * n2 * ROW_BYTES);
                    unload(field, tile, n2, to, None, factors);
                    field.butterflies(to, n2, far);
                }
                let (to, strides) =
                    (output.at(index * self.side() * long_row), [ROW_BYTES, long_row]);
                field.twist(&self.twists[1].job(index, cosets, blowup * n2, to, strides));
            } else {
                load(field, tile, n1, (output.at(offset), long_row), &[], far);
                unload(field, tile, n1, output.at(offset), Some(long_row), &[]);
            }
        }
    }
}
