//! Row programs of plain arithmetic.

use lockstep_backend_api::Program;
use lockstep_backend_api::ark::ArkField;

use super::graph::{Graph, Node};
use super::{GIB, repeats_beyond_4_gib};
use crate::Level;
use crate::call::Call;
use crate::case::List;
use crate::sample::{Rng, edges};

/// Groth16's `a = a * b - c`.
fn quotient<F: ArkField>() -> Graph<F> {
    let mut graph = Graph::over(&[1, 1, 1]);
    let [a, b, c] = [0, 1, 2].map(|input| graph.load(input, 0));
    let product = graph.push(Node::Mul(a, b));
    let outputs = vec![vec![graph.push(Node::Sub(product, c))]];
    Graph { outputs, in_place: true, ..graph }
}

/// Each operation on each pair of edges.
fn edge_pairs<F: ArkField>() -> Call {
    let mut graph = Graph::over(&[1, 1]);
    let [a, b] = [0, 1].map(|input| graph.load(input, 0));
    let nodes = [Node::Add(a, b), Node::Sub(a, b), Node::Mul(a, b), Node::Mul(a, a)];
    graph.outputs = nodes.map(|node| vec![graph.push(node)]).to_vec();
    let edges = edges::<F>();
    let left: Vec<F> = edges.iter().flat_map(|&edge| vec![edge; edges.len()]).collect();
    graph.call(&[left, edges.repeat(edges.len())], &[], edges.len() * edges.len())
}

/// Rotates the columns of a matrix in place, so that each store must wait for a load.
fn permutation<F: ArkField>() -> Graph<F> {
    let mut graph = Graph::over(&[3]);
    let outputs = vec![[1, 2, 0].map(|column| graph.load(0, column)).to_vec()];
    Graph { outputs, in_place: true, ..graph }
}

fn rotations<F: ArkField>(rows: usize) -> Graph<F> {
    let (mut graph, rows) = (Graph::over(&[2]), rows as u32);
    let rotations = [1, 2, rows.saturating_sub(1), rows, rows + 1, 5 * rows + 3, u32::MAX];
    let loads = rotations.map(|rotation| graph.push(Node::Load { input: 0, column: 1, rotation }));
    Graph { outputs: vec![loads.to_vec()], ..graph }
}

fn no_inputs<F: ArkField>(rng: &mut Rng) -> Graph<F> {
    let mut graph = Graph::over(&[]);
    let [constant, uniform] =
        [Node::Constant(rng.element()), Node::Uniform(2)].map(|n| graph.push(n));
    Graph { outputs: vec![vec![constant, uniform, constant]], uniforms: 4, ..graph }
}

/// `operations` random steps, all of which reach an output. Operands come from the last `reach`
/// nodes, which sets the number of registers.
fn random<F: ArkField>(rng: &mut Rng, views: usize, operations: usize, reach: usize) -> Graph<F> {
    let widths: Vec<_> = (0..views).map(|input| 1 + input % 3).collect();
    let mut graph = Graph { uniforms: 5, ..Graph::over(&widths) };
    let mut sum = 0;
    for (input, width) in widths.iter().enumerate() {
        let load = graph.load(input, width - 1);
        sum = graph.push(Node::Add(sum, load));
    }
    let mut steps = vec![sum];
    for _ in 0..operations {
        let input = rng.below(views);
        let leaf = match rng.below(8) {
            0 => Some(Node::Constant(rng.element())),
            1 => Some(Node::Uniform(rng.below(graph.uniforms))),
            2 | 3 => Some(Node::Load {
                input,
                column: rng.below(widths[input]),
                rotation: rng.pick(&[0, 0, 1]),
            }),
            _ => None,
        };
        // Never the last step itself, since `x - x` would wipe out all that came before.
        let earlier = &steps[steps.len().saturating_sub(reach + 1)..steps.len() - 1];
        let other = match leaf {
            None if !earlier.is_empty() => rng.pick(earlier),
            _ => graph.push(leaf.unwrap_or(Node::Constant(F::GENERATOR))),
        };
        let last = steps[steps.len() - 1];
        let choices = [
            Node::Add(last, other),
            Node::Sub(last, other),
            Node::Sub(other, last),
            Node::Mul(last, other),
        ];
        steps.push(graph.push(rng.pick(&choices)));
    }
    graph.outputs =
        widths.iter().map(|&width| (0..width).map(|_| rng.pick(&steps)).collect()).collect();
    graph.outputs[0][0] = steps[operations];
    graph
}

pub(super) fn add<F: ArkField>(list: &mut List) {
    let field = F::FIELD;
    for rows in [0, 1, 2, 257, 9001, (1 << 18) + 1] {
        let level = Level::admitting(rows, [300, 10_000, usize::MAX]);
        let name = |kind| format!("map_rows/{field}/{kind}/{rows}");
        list.call(level, name("quotient"), move |rng| quotient::<F>().random_call(rng, rows));
        list.call(level, name("no-inputs"), move |rng| no_inputs::<F>(rng).random_call(rng, rows));
        list.matrix_call(level, name("permutation"), move |rng| {
            permutation::<F>().random_call(rng, rows)
        });
        list.matrix_call(level, name("rotations"), move |rng| {
            rotations::<F>(rows).random_call(rng, rows)
        });
        list.matrix_call(level, name("random"), move |rng| typical::<F>(rng, rows));
    }
    list.call(Level::Tiny, format!("map_rows/{field}/edge-pairs"), |_| edge_pairs::<F>());
    for (level, kind, views, operations, reach, rows) in [
        (Level::Tiny, "most-views", Program::MAX_VIEWS, 100, 8, 33),
        (Level::Tiny, "deep", 2, 2000, 2, 5),
        (Level::Tiny, "wide", 3, 100, 100, 70),
        (Level::Tiny, "wide", 3, 1500, 1500, 5),
        (Level::Quick, "wide", 3, 500, 500, 700),
        (Level::Default, "deep", 2, 40_000, 2, 300),
        (Level::Default, "wide", 5, 40_000, 40_000, 300),
        (Level::Default, "wide", 3, 300, 300, 150_001),
    ] {
        let name = format!("map_rows/{field}/{kind}/{operations}-steps/{rows}");
        list.matrix_call(level, name, move |rng| {
            random::<F>(rng, views, operations, reach).random_call(rng, rows)
        });
    }
    if let Some(times) = repeats_beyond_4_gib(field, 65_521) {
        list.call(Level::Large, format!("map_rows/{field}/beyond-4-gib"), move |rng| {
            quotient::<F>().random_call(rng, 65_521).repeated(times, 1)
        })
        .needs(13 * GIB, GIB);
    }
}

pub(super) fn typical<F: ArkField>(rng: &mut Rng, rows: usize) -> Call {
    random::<F>(rng, 2, 24, 4).random_call(rng, rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_programs_keep_all_steps_and_need_many_registers() {
        let graph = random::<ark_bn254::Fr>(&mut Rng::new(1, "rows"), 3, 1500, 1500);
        let program = graph.builder().build().unwrap();
        assert!(program.instructions().len() > 1500 && program.registers() > 128);
    }
}
