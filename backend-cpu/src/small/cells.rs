//! Conversions, powers, inversion, scans and sparse products.

use bytemuck::Pod;
use lockstep_backend_api::raw::{Powers, Scan, SparseMul, View};
use lockstep_backend_api::{Element, ExtScalar, Extension, Field, Result};

use super::Small;
use super::block::{
    Block, Blocks, ExtRun, Linear, MAX_DEGREE, columns, ext_powers, generator, stored,
};
use super::field::{BabyBear, Goldilocks, KoalaBear, Prime};
use super::run::{GRANULE, Run};
use crate::context::Context;
use crate::sparse::{self, Products};

/// Enough for inversion in any extension.
pub const REGISTERS: usize = 6 * MAX_DEGREE;

/// Blocks in a job.
const GRAIN: usize = 8;

/// Multiplies elements, which may be unreduced, by `factor`.
pub fn convert(field: Small, cells: &mut [u8], factor: u64) {
    let (whole, tail) = cells.split_at_mut(cells.len() / GRANULE * GRANULE);
    let mut padded = [0; GRANULE];
    padded[..tail.len()].copy_from_slice(tail);
    for cells in [whole, &mut padded] {
        let run = Run::of(cells);
        // SAFETY: the bytes are borrowed, and are whole granules.
        unsafe { field.scale(run, run, factor, cells.len()) };
    }
    tail.copy_from_slice(&padded[..tail.len()]);
}

/// # Safety
/// Nothing else uses the output.
pub unsafe fn powers(context: &Context, field: Small, arguments: &Powers<'_>) -> Result<()> {
    let (output, rows) = (columns(&arguments.output)?, arguments.output.layout.rows);
    let (first, ratio) = (stored(&arguments.first), stored(&arguments.ratio));
    let blocks = Blocks { field, rows, groups: 1, registers: 1, grain: GRAIN, label: "powers" };
    blocks.each(context, &|_, mut block| {
        let (run, first) =
            (block.take(1), field.product(first, field.pow(ratio, block.row as u64)));
        // SAFETY: blocks are disjoint.
        unsafe {
            field.powers(run, first, ratio, block.bytes);
            block.write(&output, &[run]);
        }
    })
}

/// The maps from an element to each of its other conjugates.
fn conjugations(field: Small, extension: Extension) -> Vec<Linear> {
    let (one, degree) = (ExtScalar::from_u64(extension, 1), extension.degree());
    let images = std::iter::successors(Some(generator(extension)), |x| Some(x.frobenius()));
    let maps = images.take(degree).skip(1);
    maps.map(|image| Linear::new(field, ext_powers(one, image).take(degree))).collect()
}

/// The inverse of `value`: the product of its other conjugates, over its norm.
unsafe fn invert_element(
    mut block: Block,
    extension: Extension,
    maps: &[Linear],
    value: &ExtRun,
) -> ExtRun {
    let (field, degree) = (block.field, extension.degree());
    let [mut product, mut next, conjugate] = [(); 3].map(|()| block.take_element(degree));
    let (norm, spare) = (block.take(1), block.take(1));
    // SAFETY: the registers are distinct, and the caller vouches for the value.
    unsafe {
        block.apply(&product[..degree], &maps[0], value, false);
        for map in &maps[1..] {
            block.apply(&conjugate[..degree], map, value, false);
            block.mul(extension, &next[..degree], &product, &conjugate, false);
            (product, next) = (next, product);
        }
        block.mul(extension, &[norm], &product, value, false);
        field.invert(norm, spare, block.bytes);
        for &run in &product[..degree] {
            field.mul_add(run, run, norm, None, block.bytes);
        }
    }
    product
}

/// # Safety
/// The views are the same or disjoint, the input has no other writer, and the output no other user.
pub unsafe fn inverse(
    context: &Context,
    field: Small,
    extension: Option<Extension>,
    input: &View<'_>,
    output: &View<'_>,
) -> Result<()> {
    let (rows, degree) = (output.layout.rows, extension.map_or(1, Extension::degree));
    let (input, output) = (columns(input)?, columns(output)?);
    let maps = extension.map(|extension| (extension, conjugations(field, extension)));
    let (groups, label) = (output.len() / degree, "inversion workspace");
    let blocks = Blocks { field, rows, groups, registers: REGISTERS, grain: GRAIN, label };
    blocks.each(context, &|group, mut block| {
        let (input, output) = (&input[group * degree..][..degree], &output[group * degree..]);
        // SAFETY: blocks are disjoint, and each is read before it is written.
        unsafe {
            if let Some((extension, maps)) = &maps {
                let value = block.read_element(input);
                block.write(&output[..degree], &invert_element(block, *extension, maps, &value));
            } else {
                let (run, spare) = (block.take(1), block.take(1));
                field.fetch(run, &input[0], block.row, block.count);
                field.invert(run, spare, block.bytes);
                block.write(output, &[run]);
            }
        }
    })
}

/// An element as buffers hold it.
pub trait Word: Pod + Send + Sync + Into<u64> {
    fn of(value: u64) -> Self;
}

impl Word for u32 {
    fn of(value: u64) -> Self {
        value as u32
    }
}

impl Word for u64 {
    fn of(value: u64) -> Self {
        value
    }
}

impl<T: Word> Products<T> for Small {
    fn products(&self, products: &mut [T], values: &[T], indices: &[u32], vector: &[T]) {
        for ((product, &value), &index) in products.iter_mut().zip(values).zip(indices) {
            *product = T::of(self.product(value.into(), vector[index as usize].into()));
        }
    }

    fn sum(&self, cells: &[T]) -> T {
        T::of(cells.iter().fold(0, |sum, &cell| super::Kernels::sum(*self, sum, cell.into())))
    }
}

pub fn sparse_workspace(context: &Context, field: Small, rows: usize) -> usize {
    sparse::workspace_cells(context, rows) * field.word()
}

/// # Safety
/// The arguments obey [`Queue::sparse_mul`](lockstep_backend_api::Queue::sparse_mul).
pub unsafe fn sparse_mul(context: &Context, field: Small, arguments: &SparseMul<'_>) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        if field.word() == 8 {
            sparse::sparse_mul::<u64>(context, &field, arguments)
        } else {
            sparse::sparse_mul::<u32>(context, &field, arguments)
        }
    }
}

/// A scan of products in an extension of degree `D`, or with 1 in the field itself.
unsafe fn scan_products<F: Prime, T: Word, const D: usize>(
    context: &Context,
    arguments: &Scan<'_>,
) -> Result<()> {
    let reduction = arguments.options.extension.map_or([0; 2], Extension::reduction);
    let [constant, linear] = reduction.map(|plain| F::product(plain, F::RADIX));
    let mul = |a: [T; D], b: [T; D]| {
        let mut product = [0; 2 * MAX_DEGREE];
        for (i, j) in (0..D * D).map(|pair| (pair / D, pair % D)) {
            product[i + j] = F::sum(product[i + j], F::product(a[i].into(), b[j].into()));
        }
        for low in 0..D - 1 {
            product[low] = F::sum(product[low], F::product(product[D + low], constant));
            product[low + 1] = F::sum(product[low + 1], F::product(product[D + low], linear));
        }
        std::array::from_fn(|j| T::of(product[j]))
    };
    let one = std::array::from_fn(|j| T::of(if j == 0 { F::ONE } else { 0 }));
    // SAFETY: the caller's promise.
    unsafe { crate::scan::scan(context, arguments, one, mul) }
}

/// A scan in a field whose extensions have the degrees `LOW` and `HIGH`.
unsafe fn scan_in<F: Prime, T: Word, const LOW: usize, const HIGH: usize>(
    context: &Context,
    arguments: &Scan<'_>,
) -> Result<()> {
    let add = |[a]: [T; 1], [b]: [T; 1]| [T::of(F::sum(a.into(), b.into()))];
    // SAFETY: the caller's promise.
    unsafe {
        match arguments.options.extension.map(Extension::degree) {
            _ if !arguments.options.multiplies => {
                crate::scan::scan(context, arguments, [T::of(0)], add)
            }
            None => scan_products::<F, T, 1>(context, arguments),
            Some(degree) if degree == LOW => scan_products::<F, T, LOW>(context, arguments),
            Some(_) => scan_products::<F, T, HIGH>(context, arguments),
        }
    }
}

/// # Safety
/// The arguments obey [`Queue::scan`](lockstep_backend_api::Queue::scan), in a small field.
pub unsafe fn scan(context: &Context, arguments: &Scan<'_>) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match arguments.output.element {
            Element::Field(Field::Goldilocks) => {
                scan_in::<Goldilocks, u64, 2, 3>(context, arguments)
            }
            Element::Field(Field::BabyBear) => scan_in::<BabyBear, u32, 4, 4>(context, arguments),
            _ => scan_in::<KoalaBear, u32, 4, 4>(context, arguments),
        }
    }
}
