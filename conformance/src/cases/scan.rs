//! Running sums and products.

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{Device, Extension, Field, Operation, ScanOptions, Work};
use rayon::prelude::*;

use super::GIB;
use crate::Level;
use crate::call::{Argument, Call, Cells};
use crate::case::{List, Verdict};
use crate::frame::Placement;
use crate::oracle::Ext;
use crate::sample::{Rng, largest, stored};

/// A matrix of base cells, with the results of its scans.
struct Scans {
    field: Field,
    shape: (usize, usize),
    options: ScanOptions,
    input: Cells,
    inclusive: Cells,
    exclusive: Cells,
    totals: Cells,
}

/// For each column, the identity and then every partial result.
fn running<T: Copy + Send + Sync>(
    values: &[T],
    rows: usize,
    identity: T,
    step: fn(T, T) -> T,
) -> Vec<T> {
    let column = |column: &[T]| {
        let mut results = vec![identity];
        column.iter().for_each(|&value| results.push(step(results[results.len() - 1], value)));
        results
    };
    values.par_chunks(rows).map(column).collect::<Vec<_>>().concat()
}

impl Scans {
    fn new<F: ArkField>(cells: &[F], rows: usize, options: ScanOptions) -> Self {
        let results = match options.extension {
            Some(extension) => {
                let (values, one) =
                    (Ext::from_cells(extension, cells, rows), Ext::from_base(extension, F::ONE));
                Ext::to_cells(&running(&values, rows, one, |a, b| a * b), rows + 1)
            }
            None if options.multiplies => running(cells, rows, F::ONE, |a, b| a * b),
            None => running(cells, rows, F::ZERO, |a, b| a + b),
        };
        let results = stored(&results);
        let part = |first: usize, len: usize| {
            let columns = results.chunks((rows + 1) * F::BYTES);
            let parts: Vec<_> =
                columns.map(|column| &column[first * F::BYTES..][..len * F::BYTES]).collect();
            Cells::new(parts.concat())
        };
        Scans {
            field: F::FIELD,
            shape: (rows, cells.len() / rows),
            options,
            input: stored(cells).into(),
            inclusive: part(1, rows),
            exclusive: part(0, rows),
            totals: part(rows, 1),
        }
    }

    fn random<F: ArkField>(
        rng: &mut Rng,
        (rows, columns): (usize, usize),
        options: ScanOptions,
    ) -> Self {
        Self::new(&nonzero::<F>(rng, rows * columns * degree(options)), rows, options)
    }

    fn call(&self, exclusive: bool, in_place: bool, total: bool) -> Call {
        let (field, shape) = (self.field, self.shape);
        let (options, results) = match exclusive {
            true => (self.options.exclusive(), self.exclusive.clone()),
            false => (self.options, self.inclusive.clone()),
        };
        let input = |name| Argument::input(name, field, shape, self.input.clone());
        let mut arguments = if in_place {
            vec![input("the data").becomes(results)]
        } else {
            vec![input("the input"), Argument::output("the output", field, shape, results)]
        };
        let output = arguments.len() - 1;
        if total {
            arguments.push(Argument::output("the total", field, (1, shape.1), self.totals.clone()));
        }
        let work = vec![Work::new(Operation::Scan, field, shape.0, shape.1)];
        Call::new(work, arguments, move |queue, views| {
            queue.scan(views[0], views[output], views.get(output + 1).copied(), options)
        })
    }

    /// Every pair of options meets in some call.
    fn check(&self, device: &Device) -> Verdict {
        for (step, exclusive, in_place, total, placement) in [
            ("inclusive", false, false, false, Placement::Dense),
            ("inclusive, in place, with a total", false, true, true, Placement::Strided),
            ("exclusive, with a total", true, false, true, Placement::Strided),
            ("exclusive, in place", true, true, false, Placement::Strided),
            ("exclusive, in place, with a total", true, true, true, Placement::Dense),
        ] {
            let verdict = self.call(exclusive, in_place, total).check(device, placement);
            verdict.map_err(|stop| stop.during(step))?;
        }
        Ok(())
    }
}

fn degree(options: ScanOptions) -> usize {
    options.extension.map_or(1, Extension::degree)
}

/// A zero would make the rest of a product trivial.
fn nonzero<F: ArkField>(rng: &mut Rng, len: usize) -> Vec<F> {
    let cells = rng.elements::<F>(len).into_iter();
    cells.map(|cell| if cell.is_zero() { F::GENERATOR } else { cell }).collect()
}

pub(super) fn add<F: ArkField>(list: &mut List) {
    add_kind::<F>(list, &format!("scan/{}/sum", F::FIELD), ScanOptions::sum());
    add_kind::<F>(list, &format!("scan/{}/product", F::FIELD), ScanOptions::product());
    if F::FIELD == Field::Goldilocks {
        list.call(Level::Large, format!("scan/{}/sum/beyond-4-gib", F::FIELD), |rng| {
            let scans = Scans::random::<F>(rng, (65_521, 7), ScanOptions::sum());
            scans.call(true, true, true).repeated(1, 1200)
        })
        .needs(9 * GIB, GIB);
    }
}

pub(super) fn add_extension<F: ArkField>(list: &mut List, extension: Extension) {
    add_kind::<F>(list, &format!("scan/{extension}/product"), ScanOptions::product_in(extension));
}

fn add_kind<F: ArkField>(list: &mut List, name: &str, options: ScanOptions) {
    // The longest has more blocks than a block has rows, so that it needs a third level.
    let longest = if degree(options) * F::BYTES <= 8 { (1 << 22) + 1 } else { (1 << 19) + 1 };
    let small =
        [(1, 1), (1, 35), (2, 1), (5, 0), (33, 3), (256, 1), (1025, 1), (4096, 1), (9001, 2)];
    for shape @ (rows, columns) in small.into_iter().chain([(3, 70_001), (65_536, 3), (longest, 1)])
    {
        let level = Level::admitting(rows * columns, [1100, 20_000, usize::MAX]);
        list.add(level, format!("{name}/{rows}x{columns}"), move |device, rng| {
            Scans::random::<F>(rng, shape, options).check(device)
        });
    }
    for (level, rows) in [(Level::Tiny, 300), (Level::Default, 100_001)] {
        list.add(level, format!("{name}/largest/{rows}"), move |device, _| {
            Scans::new(&vec![largest::<F>(); rows * degree(options)], rows, options).check(device)
        });
        list.add(level, format!("{name}/one-zero/{rows}"), move |device, rng| {
            let mut cells = nonzero::<F>(rng, 3 * rows * degree(options));
            for (column, cells) in cells.chunks_mut(rows).enumerate() {
                cells[[0, 2 * rows / 3, rows - 1][column / degree(options)]] = F::ZERO;
            }
            Scans::new(&cells, rows, options).check(device)
        });
    }
}

pub(super) fn typical<F: ArkField>(rng: &mut Rng, rows: usize, options: ScanOptions) -> Call {
    Scans::random::<F>(rng, (rows, 2), options).call(true, true, true)
}
