//! Row programs as a STARK uses them: stepped inputs, bits, weighted sums, extensions, and stores
//! that come early.

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::raw::Stepping;
use lockstep_backend_api::{ExtExpr, Extension, Operation, Program, ProgramBuilder, Work};
use rayon::prelude::*;

use super::graph::{Graph, Node};
use crate::Level;
use crate::call::{Argument, Call, launch};
use crate::case::List;
use crate::oracle::Ext;
use crate::sample::{Rng, edges, largest, stored};

/// Sub-cosets, periodic columns and a plain input, each at several rotations.
fn stepped<F: ArkField>(rows: usize) -> Graph<F> {
    let len = rows.next_power_of_two();
    let steppings = [
        (len, 0, 1),
        (len, len - 1, 1),
        (4 * len, 0, 4),
        (4 * len, 3, 4),
        (8 * len, 8 * len - 3, 2),
        (1, 0, 1),
        (2, 1, 1),
        (8, 5, 1),
        (16, 7, 4),
        (4, 1, 4),
    ];
    let mut graph = Graph::over(&vec![2; steppings.len() + 1]);
    let mut outputs = Vec::new();
    for input in 0..=steppings.len() {
        let rotations = [(0, 0), (1, 1), (1, u32::MAX)];
        outputs.extend(
            rotations.map(|(column, rotation)| graph.push(Node::Load { input, column, rotation })),
        );
    }
    let steppings = steppings.map(|(height, first, step)| (height, Stepping { first, step }));
    Graph { outputs: vec![outputs], stepped: steppings.to_vec(), ..graph }
}

/// Windows at both ends of an element and across its words, of loads and of computed values.
fn bits<F: ArkField>() -> Graph<F> {
    let (mut graph, mut outputs, end) = (Graph::over(&[1]), Vec::new(), 8 * F::BYTES as u32);
    let load = graph.load(0, 0);
    let square = graph.push(Node::Mul(load, load));
    let zero = graph.push(Node::Sub(square, square));
    for shift in [0, 1, 16, 31, 32, 33, 52, 63, 64, 127, 230, end - 2, end - 1]
        .into_iter()
        .filter(|&s| s < end)
    {
        for (of, width) in [(load, 1), (load, 13), (load, 32), (square, 31), (zero, 32)] {
            let window = graph.push(Node::Bits { of, shift, width });
            outputs.push(graph.push(Node::Add(window, square)));
        }
    }
    Graph { outputs: vec![outputs], ..graph }
}

/// Constraints of degree up to 3 on two rows, folded into `sums` sums and divided by a selector.
fn folded<F: ArkField>(rng: &mut Rng, width: usize, terms: usize, sums: usize) -> Graph<F> {
    let mut graph = Graph { uniforms: terms * sums + 2, sums, ..Graph::over(&[1, width]) };
    graph.stepped = vec![(4, Stepping::PLAIN)];
    let mut previous = graph.push(Node::Uniform(0));
    for term in 0..terms {
        let [a, b, c] = [0, 0, 1].map(|rotation| {
            graph.push(Node::Load { input: 1, column: rng.below(width), rotation })
        });
        let product = graph.push(Node::Mul(a, b));
        previous = match rng.below(6) {
            0 => a,
            1 => previous,
            2 => graph.push(Node::Constant(rng.element())),
            3 => graph.push(Node::Mul(product, previous)),
            _ => graph.push(Node::Sub(product, c)),
        };
        let weight = if term % 5 == 0 { rng.below(terms * sums) } else { term * sums };
        graph.terms.push((previous, weight.min(graph.uniforms - sums)));
    }
    let selector = graph.load(0, 0);
    let sums: Vec<_> = (0..sums).map(|sum| graph.push(Node::Sum(sum))).collect();
    let quotients = sums.iter().map(|&sum| graph.push(Node::Mul(sum, selector))).collect();
    Graph { outputs: vec![quotients, vec![sums[0], previous]], ..graph }
}

/// Sums of the largest products overflow an accumulator that is reduced too late.
fn largest_terms<F: ArkField>(terms: usize) -> Call {
    let mut graph = Graph { sums: Program::MAX_SUMS, ..Graph::over(&[1]) };
    graph.terms = vec![(graph.load(0, 0), 0); terms];
    graph.outputs = vec![(0..graph.sums).map(|sum| graph.push(Node::Sum(sum))).collect()];
    let values = [largest(), -F::ONE, largest::<F>() + largest::<F>(), largest()];
    graph.call(&[values[..3].to_vec()], &values, 3)
}

/// Overwrites a wide matrix with functions of columns near and far, so that some stores can come
/// early and others must wait.
fn in_place<F: ArkField>(rng: &mut Rng, width: usize) -> Graph<F> {
    let mut graph = Graph::over(&[width, 2]);
    let store = |column: usize| {
        let [near, far] =
            [(column + rng.below(3)).saturating_sub(1).min(width - 1), rng.below(width)];
        let [own, near, far] = [column, near, far].map(|column| graph.load(0, column));
        let other = graph.push(Node::Load { input: 1, column: column % 2, rotation: 1 });
        match rng.below(6) {
            0 => own,
            1 => near,
            2 => far,
            3 => graph.push(Node::Mul(own, other)),
            4 => graph.push(Node::Sub(near, own)),
            _ => graph.push(Node::Mul(far, near)),
        }
    };
    let stores = (0..width).map(store).collect();
    // A later output reads what the first has overwritten.
    let late = [0, width / 2, width - 1].map(|column| graph.load(0, column));
    Graph { outputs: vec![stores, late.to_vec()], in_place: true, ..graph }
}

/// `live` values that are all computed for one chain before another chain needs them again.
fn many_live<F: ArkField>(live: usize) -> Graph<F> {
    let mut graph = Graph::over(&[2]);
    let [mut value, addend] = [0, 1].map(|column| graph.load(0, column));
    let mut values = Vec::new();
    for _ in 0..live {
        let square = graph.push(Node::Mul(value, value));
        value = graph.push(Node::Add(square, addend));
        values.push(value);
    }
    for &earlier in values.iter().rev().skip(1) {
        let product = graph.push(Node::Mul(value, addend));
        value = graph.push(Node::Sub(product, earlier));
    }
    Graph { outputs: vec![vec![value]], ..graph }
}

pub(super) fn add<F: ArkField>(list: &mut List) {
    let field = F::FIELD;
    // Large fields share the interpreter with the small ones, and are slow to emulate.
    let tiny = if field.is_small() { 300 } else { 2 };
    for rows in [1, 2, 64, 257, 4096, 70_001] {
        let level = Level::admitting(rows, [tiny, 5000, usize::MAX]);
        let name = |kind| format!("map_rows/{field}/{kind}/{rows}");
        list.matrix_call(level, name("stepped"), move |rng| {
            stepped::<F>(rows).random_call(rng, rows)
        });
        if rows != 2 && rows != 64 {
            list.matrix_call(level, name("in-place"), move |rng| {
                in_place::<F>(rng, 24).random_call(rng, rows)
            });
            list.matrix_call(level, name("constraints"), move |rng| typical::<F>(rng, rows));
        }
    }
    list.call(Level::Tiny, format!("map_rows/{field}/bits/edges"), |_| {
        let edges = edges::<F>();
        bits().call(std::slice::from_ref(&edges), &[], edges.len())
    });
    list.call(Level::Quick, format!("map_rows/{field}/bits/1001"), |rng| {
        bits::<F>().random_call(rng, 1001)
    });
    for (sums, terms) in (1..=Program::MAX_SUMS).flat_map(|sums| [(sums, 0), (sums, 1), (sums, 40)])
    {
        list.call(Level::Tiny, format!("map_rows/{field}/{sums}-sums/{terms}-terms"), move |rng| {
            folded::<F>(rng, 5, terms, sums).random_call(rng, 35)
        });
    }
    for (level, terms) in [(Level::Tiny, 1100), (Level::Default, 300_000)] {
        list.call(level, format!("map_rows/{field}/largest-terms/{terms}"), move |_| {
            largest_terms::<F>(terms)
        });
    }
    for (level, size, rows) in
        [(Level::Tiny, 300, 3), (Level::Quick, 300, 130), (Level::Default, 2633, 1025)]
    {
        let name = |kind| format!("map_rows/{field}/{size}-{kind}/{rows}");
        list.call(level, name("live-values"), move |rng| {
            many_live::<F>(size).random_call(rng, rows)
        });
        list.call(level, name("columns-in-place"), move |rng| {
            in_place::<F>(rng, size).random_call(rng, rows)
        });
        list.call(level, name("columns-of-constraints"), move |rng| {
            folded::<F>(rng, size, size + 500, 3).random_call(rng, rows)
        });
    }
}

pub(super) fn typical<F: ArkField>(rng: &mut Rng, rows: usize) -> Call {
    folded::<F>(rng, 6, 20, 3).random_call(rng, rows)
}

pub(super) fn add_extension<F: ArkField>(list: &mut List, extension: Extension) {
    for (level, rows) in [(Level::Tiny, 67), (Level::Quick, 2049), (Level::Default, 20_001)] {
        list.matrix_call(level, format!("map_rows/{extension}/arithmetic/{rows}"), move |rng| {
            arithmetic::<F>(rng, extension, rows)
        });
    }
}

type Operator<F> = fn(Ext<F>, Ext<F>) -> Ext<F>;

/// Each operation on pairs of: two elements, one of the base field, 0, and two constants.
fn arithmetic<F: ArkField>(rng: &mut Rng, extension: Extension, rows: usize) -> Call {
    let (degree, mut builder) = (extension.degree(), ProgramBuilder::new(F::FIELD));
    let (cells, base) = (rng.elements::<F>(2 * degree * rows), rng.elements::<F>(rows));
    let top = Ext::from_fn(extension, |j| F::from(j == degree - 1));
    let (zero, constant) = (Ext::from_base(extension, F::ZERO), rng.ext::<F>(extension));
    let loaded = Ext::from_cells(extension, &cells, rows);
    let operands = [
        (ExtExpr::from_fn(extension, |j| builder.load(0, j)), loaded[..rows].to_vec()),
        (
            ExtExpr::from_fn(extension, |j| builder.load(0, degree as u32 + j)),
            loaded[rows..].to_vec(),
        ),
        (
            builder.load(1, 0).into(),
            base.iter().map(|&value| Ext::from_base(extension, value)).collect(),
        ),
        (ExtExpr::ZERO, vec![zero; rows]),
        (builder.ext_constant(top.into()), vec![top; rows]),
        (builder.ext_constant(constant.into()), vec![constant; rows]),
    ];
    let mut expected = Vec::new();
    for (index, (left, lefts)) in operands.iter().enumerate() {
        for (right, rights) in [0, 1, 3].map(|turn| &operands[(index + turn) % operands.len()]) {
            let results: [(ExtExpr, Operator<F>); 3] = [
                (builder.ext_add(*left, *right), |a, b| a + b),
                (builder.ext_sub(*left, *right), |a, b| a - b),
                (builder.ext_mul(extension, *left, *right), |a, b| a * b),
            ];
            for (result, operation) in results {
                builder.ext_store(extension, 0, (expected.len() / rows * degree) as u32, result);
                expected.par_extend(lefts.par_iter().zip(rights).map(|(&a, &b)| operation(a, b)));
            }
        }
    }
    let width = expected.len() / rows * degree;
    let arguments = vec![
        Argument::input("input 0", F::FIELD, (rows, 2 * degree), stored(&cells)),
        Argument::input("input 1", F::FIELD, (rows, 1), stored(&base)),
        Argument::output(
            "the output",
            F::FIELD,
            (rows, width),
            stored(&Ext::to_cells(&expected, rows)),
        ),
    ];
    let work = vec![Work::new(Operation::MapRows, F::FIELD, rows, width)];
    Call::with_residents(work, arguments, move |queue| {
        let program = queue.row_program(builder.build()?)?;
        Ok(launch(move |queue, views| queue.map_rows(&program, &views[..2], None, &views[2..])))
    })
}

#[cfg(test)]
mod tests {
    use lockstep_backend_api::ark::Goldilocks;
    use lockstep_backend_api::raw::Instruction;

    use super::*;

    #[test]
    fn programs_have_the_shapes_that_they_are_named_for() {
        assert!(many_live::<Goldilocks>(300).builder().build().unwrap().registers() >= 300);
        let program =
            in_place::<Goldilocks>(&mut Rng::new(1, "rows"), 300).builder().build().unwrap();
        let code = program.instructions();
        let first_store = code.iter().position(|step| matches!(step, Instruction::Store { .. }));
        let last_load = code.iter().rposition(|step| matches!(step, Instruction::Load { .. }));
        assert!(first_store.unwrap() < last_load.unwrap() / 2);
    }
}
