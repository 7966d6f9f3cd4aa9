//! The passes over a long column.
//!
//! A column of `n = n1 * n2` elements is a matrix of `n1` rows. A pass copies a few of that matrix's
//! columns to a tile, and transforms them there side by side.
//!
//! 1. The first pass does transforms of `n1`, multiplies by twiddles, and stores the result
//!    transposed.
//! 2. For a transform, the last pass does those of `n2`. For an extension, the middle pass does
//!    them, which gives coefficients, and at once begins the way back with one more of `n2` for
//!    each coset. It too ends with twiddles and a transposition.
//! 3. The last pass of an extension does transforms of `n1` in place. In bit-reversed order each
//!    of those is a run of the output, so a tile lies in one piece, and is transposed at the end.

use std::ops::Range;

use super::{Coset, Transform, factors, load, twiddles, unload};
use crate::ntt::permute::reverse;
use crate::small::Small;
use crate::small::field::Factor;
use crate::small::kernels::{ROW_BYTES, Stored, Twist};
use crate::small::run::Run;

/// What all tiles of a pass are multiplied by.
struct Twists {
    rows: usize,
    reversed: bool,
    /// The rows of [`Twist::first`], [`Twist::down`] and [`Twist::across`].
    words: [Vec<u8>; 5],
}

impl Twists {
    /// `first` and `ratio` are each a geometric sequence along the columns.
    fn new(
        field: Small,
        [firsts, ratios]: [[u64; 2]; 2],
        (rows, columns): (usize, usize),
        reversed: bool,
    ) -> Self {
        let (word, side) = (field.word(), ROW_BYTES / field.word());
        let steps = if reversed { [rows / side, 1] } else { [1, side] };
        let [down, across] = steps.map(|step| ratios.map(|it| field.pow(it, step as u64)));
        let [firsts, down, across] = [firsts, down, across].map(|[a, b]| field.sequence(a, b));
        let mut words = [(); 5].map(|()| Vec::with_capacity(columns * word));
        for (first, (down, across)) in firsts.zip(down.zip(across)).take(columns) {
            let (down, across) = (field.factor(down), field.factor(across));
            for (row, value) in
                words.iter_mut().zip([first, down[0], down[1], across[0], across[1]])
            {
                row.extend_from_slice(&value.to_le_bytes()[..word]);
            }
        }
        Twists { rows, reversed, words }
    }

    /// The job for tile `index`.
    fn job(&self, index: usize, tile: Run, to: Stored) -> Twist {
        let Twists { rows, reversed, .. } = *self;
        let [first, a, b, c, d] =
            self.words.each_ref().map(|row| Run::reading(&row[index * ROW_BYTES..]));
        Twist { rows, tile, reversed, first, down: [a, b], across: [c, d], to }
    }
}

/// The shape and the tables of the passes.
pub struct Passes {
    field: Small,
    n1: usize,
    n2: usize,
    /// 0 if there is no extension.
    blowup: usize,
    reversed: bool,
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
    /// Room for a column, if the output is the input.
    pub spare: Option<Run>,
    pub output: Run,
}

impl Passes {
    pub fn new(transform: Transform) -> Self {
        let Transform { field, rows, root, before, after, scale, extension } = transform;
        let (side, one) = (ROW_BYTES / field.word(), field.one());
        let Coset { blowup, root: far_root, shift, reversed } =
            extension.unwrap_or(Coset { blowup: 0, root: one, shift: one, reversed: false });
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
            reversed,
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
                Twists::new(field, [[scale, before], [after, root]], (n1, n2), false),
                Twists::new(
                    field,
                    [[one, shift], [one, far_root]],
                    (blowup * n2, n1 * blowup.min(1)),
                    reversed,
                ),
            ],
        }
    }

    fn side(&self) -> usize {
        ROW_BYTES / self.field.word()
    }

    /// The number of tiles in each pass.
    pub fn tiles(&self) -> [usize; 3] {
        [self.n2, self.n1, self.blowup * self.n2].map(|columns| columns / self.side())
    }

    pub fn scratch_bytes(&self) -> usize {
        self.n1.max((1 + self.blowup) * self.n2) * ROW_BYTES
    }

    /// Does some tiles of a pass. No two tiles of a pass write bytes that the other touches.
    pub unsafe fn run(&self, pass: usize, tiles: Range<usize>, places: Places, tile: Run) {
        for index in tiles.clone() {
            // SAFETY: the caller vouches for the places and the scratch, and runs the passes in turn.
            unsafe {
                match pass {
                    0 => self.first(index, places, tile),
                    1 => self.middle(index, places, tile),
                    _ => self.last(index, places.output, tile, index + 1 < tiles.end),
                }
            }
        }
    }

    /// Where the first pass leaves its squares, and the bytes between those of neighbouring tiles of
    /// the first pass and of the second. A tile of the second reads only what it will overwrite.
    fn between(&self, places: Places) -> (Run, [usize; 2]) {
        let square = self.side() * ROW_BYTES;
        let strides = match places.spare {
            _ if self.reversed => [self.n1 * ROW_BYTES, square],
            Some(_) => [square, self.n2 * ROW_BYTES],
            None => [square, self.blowup * self.n2 * ROW_BYTES],
        };
        (places.spare.unwrap_or(places.output), strides)
    }

    unsafe fn first(&self, index: usize, places: Places, tile: Run) {
        let (&Passes { field, n1, n2, .. }, word) = (self, self.field.word());
        let (start, [own, square_stride]) = self.between(places);
        let from = Stored::even(places.input.at(index * ROW_BYTES), n2 * word, word);
        let to = Stored { start: start.at(index * own), square_stride, row_stride: ROW_BYTES };
        // SAFETY: the caller's promise.
        unsafe {
            load(field, tile, n1, from, &self.before);
            field.butterflies(tile, n1, &self.twiddles[0], None);
            field.twist(&self.twists[0].job(index, tile, to));
        }
    }

    unsafe fn middle(&self, index: usize, places: Places, tile: Run) {
        let Passes { field, n1, n2, blowup, .. } = *self;
        let (start, [square_stride, own]) = self.between(places);
        let from = Stored { start: start.at(index * own), square_stride, row_stride: ROW_BYTES };
        let (output, long_row) = (places.output, blowup * n2 * field.word());
        // SAFETY: the caller's promise.
        unsafe {
            load(field, tile, n2, from, &[]);
            field.butterflies(tile, n2, &self.twiddles[0], None);
            if blowup == 0 {
                let (to, stride) = (output.at(index * ROW_BYTES), n1 * field.word());
                return unload(field, tile, n2, to, Some(stride), &self.after[0]);
            }
            // In bit-reversed order, the cosets together are one transformed tile.
            let cosets = tile.at(n2 * ROW_BYTES);
            for (coset, factors) in self.after.iter().enumerate() {
                let to = cosets.at(reverse(coset, blowup.ilog2()) * n2 * ROW_BYTES);
                unload(field, tile, n2, to, None, factors);
                field.butterflies(to, n2, &self.twiddles[1], None);
            }
            let to = if self.reversed {
                Stored { start: output.at(index * own), ..from }
            } else {
                let start = output.at(index * self.side() * long_row);
                Stored { start, square_stride: ROW_BYTES, row_stride: long_row }
            };
            field.twist(&self.twists[1].job(index, cosets, to));
        }
    }

    /// If this thread goes on to the next tile, it `continues`.
    unsafe fn last(&self, index: usize, output: Run, tile: Run, continues: bool) {
        let (&Passes { field, n1, n2, blowup, reversed, .. }, word) = (self, self.field.word());
        let (own, stride) =
            if reversed { (n1 * ROW_BYTES, ROW_BYTES) } else { (ROW_BYTES, blowup * n2 * word) };
        let start = output.at(index * own);
        let next = (reversed && continues).then(|| start.at(own));
        // SAFETY: the caller's promise.
        unsafe {
            load(field, tile, n1, Stored::even(start, stride, word), &[]);
            field.butterflies(tile, n1, &self.twiddles[1], next);
            if reversed {
                field.store_columns(tile, n1, start);
            } else {
                unload(field, tile, n1, start, Some(stride), &[]);
            }
        }
    }
}
