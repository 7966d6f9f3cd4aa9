//! Row programs. The oracle evaluates the expression graph itself, so the scheduler and the
//! register allocator above the backends are under test too.

use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{Expr, Operation, Program, ProgramBuilder, Work};
use rayon::prelude::*;

use super::GIB;
use crate::Level;
use crate::call::{Argument, Call, launch};
use crate::case::List;
use crate::sample::{Rng, edges, stored};

/// Operands are indices of earlier nodes.
#[derive(Clone, Copy)]
enum Node<F> {
    Load { input: usize, column: usize, rotation: u32 },
    Constant(F),
    Uniform(usize),
    Add(usize, usize),
    Sub(usize, usize),
    Mul(usize, usize),
}

#[derive(Default)]
struct Graph<F> {
    nodes: Vec<Node<F>>,
    /// The node that each column of each output stores.
    outputs: Vec<Vec<usize>>,
    input_widths: Vec<usize>,
    uniforms: usize,
    /// Whether output 0 is the same view as input 0.
    in_place: bool,
}

impl<F: ArkField> Graph<F> {
    fn over(input_widths: &[usize]) -> Self {
        Graph { input_widths: input_widths.to_vec(), ..Graph::default() }
    }

    fn push(&mut self, node: Node<F>) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn load(&mut self, input: usize, column: usize) -> usize {
        self.push(Node::Load { input, column, rotation: 0 })
    }

    fn builder(&self) -> ProgramBuilder {
        let (mut builder, mut exprs) = (ProgramBuilder::new(F::FIELD), Vec::<Expr>::new());
        for &node in &self.nodes {
            exprs.push(match node {
                Node::Load { input, column, rotation } => {
                    builder.load_rotated(input as u32, column as u32, rotation)
                }
                Node::Constant(value) => builder.constant(value.into()),
                Node::Uniform(index) => builder.uniform(index as u32),
                Node::Add(a, b) => builder.add(exprs[a], exprs[b]),
                Node::Sub(a, b) => builder.sub(exprs[a], exprs[b]),
                Node::Mul(a, b) => builder.mul(exprs[a], exprs[b]),
            });
        }
        for (output, columns) in (0..).zip(&self.outputs) {
            for (column, &node) in (0..).zip(columns) {
                builder.store(output, column, exprs[node]);
            }
        }
        builder
    }

    /// What one row stores, output after output.
    fn evaluate(&self, inputs: &[Vec<F>], uniforms: &[F], row: usize, rows: usize) -> Vec<F> {
        let mut values: Vec<F> = Vec::with_capacity(self.nodes.len());
        for &node in &self.nodes {
            values.push(match node {
                Node::Load { input, column, rotation } => {
                    inputs[input][column * rows + (row + rotation as usize % rows) % rows]
                }
                Node::Constant(value) => value,
                Node::Uniform(index) => uniforms[index],
                Node::Add(a, b) => values[a] + values[b],
                Node::Sub(a, b) => values[a] - values[b],
                Node::Mul(a, b) => values[a] * values[b],
            });
        }
        self.outputs.iter().flatten().map(|&node| values[node]).collect()
    }

    fn random_call(&self, rng: &mut Rng, rows: usize) -> Call {
        let inputs: Vec<_> =
            self.input_widths.iter().map(|width| rng.elements(rows * width)).collect();
        self.call(&inputs, &rng.elements(self.uniforms), rows)
    }

    fn call(&self, inputs: &[Vec<F>], uniforms: &[F], rows: usize) -> Call {
        let evaluate = |row| self.evaluate(inputs, uniforms, row, rows);
        let table: Vec<Vec<F>> = (0..rows).into_par_iter().map(evaluate).collect();

        let mut arguments = Vec::new();
        for (index, (cells, &width)) in inputs.iter().zip(&self.input_widths).enumerate() {
            let name = format!("input {index}");
            arguments.push(Argument::input(name, F::FIELD, (rows, width), stored(cells)));
        }
        let (mut outputs, mut stores) = (Vec::new(), 0);
        for (index, width) in self.outputs.iter().map(Vec::len).enumerate() {
            let cells =
                (stores..stores + width).flat_map(|at| table.iter().map(move |row| row[at]));
            let cells = stored(&cells.collect::<Vec<_>>());
            stores += width;
            if self.in_place && index == 0 {
                outputs.push(0);
                arguments[0] = arguments[0].clone().becomes(cells);
            } else {
                outputs.push(arguments.len());
                let name = format!("output {index}");
                arguments.push(Argument::output(name, F::FIELD, (rows, width), cells));
            }
        }
        let uniforms = (!uniforms.is_empty()).then(|| {
            let shape = (uniforms.len(), 1);
            arguments.push(Argument::input("the uniforms", F::FIELD, shape, stored(uniforms)));
            arguments.len() - 1
        });

        let (builder, inputs) = (self.builder(), inputs.len());
        let work = vec![Work::new(Operation::MapRows, F::FIELD, rows, stores)];
        Call::with_residents(work, arguments, move |queue| {
            let (program, outputs) = (queue.row_program(builder.build()?)?, outputs.clone());
            Ok(launch(move |queue, views| {
                let outputs: Vec<_> = outputs.iter().map(|&index| views[index]).collect();
                queue.map_rows(&program, &views[..inputs], uniforms.map(|at| views[at]), &outputs)
            }))
        })
    }
}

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

/// Rotates the columns of a matrix in place, which needs every load to precede every store.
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
    list.call(Level::Large, format!("map_rows/{field}/beyond-4-gib"), |rng| {
        quotient::<F>().random_call(rng, 65_521).repeated(2100, 1)
    })
    .needs(13 * GIB, GIB);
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
