//! The folding step of FRI: binary folds with `beta`, `beta^2`, ..., depth first, so that only the
//! last one reaches memory.

use lockstep_backend_api::raw::Fold;
use lockstep_backend_api::{ExtScalar, Result};

use super::Small;
use super::block::{Block, Blocks, ExtRun, Linear, MAX_DEGREE, REGISTER_BYTES, columns, stored};
use super::run::{Column, Run};
use crate::context::Context;

/// The registers for that many binary folds.
pub const fn registers(levels: usize) -> usize {
    (2 * levels + 5) * MAX_DEGREE
}

/// One binary fold. It leaves out the division by 2, which the last one makes up for.
struct Level {
    /// The rows that it gives.
    rows: usize,
    /// The inverse of its input's root, and as many powers of that as a block has rows.
    ratio: u64,
    powers: Vec<u8>,
    /// The map of the differences; for the last level, followed by those of the sums and the addend.
    map: Linear,
}

struct Folding {
    input: Vec<Column>,
    levels: Vec<Level>,
}

impl Folding {
    /// The sums and the scaled differences of the pairs that give this block's rows of a level.
    unsafe fn halves(&self, mut block: Block, level: usize, sums: &ExtRun, differences: &ExtRun) {
        let (field, degree) = (block.field, self.input.len());
        let Level { rows, ratio, powers, .. } = &self.levels[level];
        let row = block.row;
        // SAFETY: the registers are distinct, and the input has no writer.
        unsafe {
            let [low, high] = [row, row + rows].map(|row| {
                block.row = row;
                if level == 0 {
                    return block.read_element(&self.input);
                }
                let value = block.take_element(degree);
                self.halves(block, level - 1, &value, differences);
                block.apply(&value[..degree], &self.levels[level - 1].map, differences, true);
                value
            });
            let inverses = block.take(1);
            field.scale(inverses, Run::reading(powers), field.pow(*ratio, row as u64), block.bytes);
            for j in 0..degree {
                field.split([sums[j], differences[j]], low[j], high[j], inverses, block.bytes);
            }
        }
    }
}

/// # Safety
/// The arguments obey [`Queue::fold`](lockstep_backend_api::Queue::fold).
pub unsafe fn fold(context: &Context, field: Small, arguments: &Fold<'_>) -> Result<()> {
    let (from, rows) = (arguments.input.layout.rows, arguments.output.layout.rows);
    let (depth, extension) = ((from / rows).ilog2() as usize, arguments.beta.extension());
    let (mut beta, mut ratio) = (arguments.beta, field.inverse(stored(&arguments.root)));
    let mut levels = Vec::with_capacity(depth);
    for level in 1..=depth {
        let mut powers = vec![0; REGISTER_BYTES];
        // SAFETY: the bytes are borrowed, and are whole granules.
        unsafe { field.powers(Run::of(&mut powers), field.one(), ratio, REGISTER_BYTES) };
        let map = if level < depth {
            Linear::times(field, beta)
        } else {
            let half = ExtScalar::from_u64(extension, field.constants().prime.div_ceil(2));
            let scale = half.pow(depth as u64);
            let factors = [beta * scale, scale, beta * beta];
            Linear(factors.into_iter().flat_map(|factor| Linear::times(field, factor).0).collect())
        };
        levels.push(Level { rows: from >> level, ratio, powers, map });
        (beta, ratio) = (beta * beta, field.product(ratio, ratio));
    }
    let (folding, degree) =
        (Folding { input: columns(&arguments.input)?, levels }, extension.degree());
    let (output, addend) = (columns(&arguments.output)?, arguments.addend.as_ref().map(columns));
    let addend = addend.transpose()?.unwrap_or_default();
    let (registers, grain) = (registers(depth), (16usize >> depth.min(4)).max(1));
    let blocks = Blocks { field, rows, groups: 1, registers, grain, label: "fold workspace" };
    blocks.each(context, &|_, mut block| {
        let [sums, differences, result] = [(); 3].map(|()| block.take_element(degree));
        // SAFETY: the registers are distinct, blocks are disjoint, and the inputs have no writer.
        unsafe {
            folding.halves(block, depth - 1, &sums, &differences);
            let mut runs = [Run::NONE; 3 * MAX_DEGREE];
            for (part, element) in
                [differences, sums, block.read_element(&addend)].iter().enumerate()
            {
                runs[part * degree..][..degree].copy_from_slice(&element[..degree]);
            }
            let (map, runs) = (&folding.levels[depth - 1].map, &runs[..2 * degree + addend.len()]);
            block.apply(&result[..degree], map, runs, false);
            block.write(&output, &result);
        }
    })
}
