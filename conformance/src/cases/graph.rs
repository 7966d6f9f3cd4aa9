//! The expression graphs of row programs. The oracle evaluates a graph itself, so the scheduler and
//! the register allocator above the backends are under test too.

use ark_ff::BigInteger;
use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::raw::Stepping;
use lockstep_backend_api::{Expr, Operation, ProgramBuilder, RowInput, Work};
use rayon::prelude::*;

use crate::call::{Argument, Call, launch};
use crate::sample::{Rng, stored};

/// Operands are indices of earlier nodes.
#[derive(Clone, Copy)]
pub(super) enum Node<F> {
    Load {
        input: usize,
        column: usize,
        rotation: u32,
    },
    Constant(F),
    Uniform(usize),
    Add(usize, usize),
    Sub(usize, usize),
    Mul(usize, usize),
    Bits {
        of: usize,
        shift: u32,
        width: u32,
    },
    /// Comes after all terms.
    Sum(usize),
}

#[derive(Default)]
pub(super) struct Graph<F> {
    pub nodes: Vec<Node<F>>,
    /// The node that each column of each output stores.
    pub outputs: Vec<Vec<usize>>,
    pub input_widths: Vec<usize>,
    /// The height and the stepping of the first inputs. The others are plain.
    pub stepped: Vec<(usize, Stepping)>,
    pub uniforms: usize,
    /// The terms of the weighted sums, each with the uniform that is its first weight.
    pub terms: Vec<(usize, usize)>,
    pub sums: usize,
    /// Whether output 0 is the same view as input 0.
    pub in_place: bool,
}

impl<F: ArkField> Graph<F> {
    pub fn over(input_widths: &[usize]) -> Self {
        Graph { input_widths: input_widths.to_vec(), ..Graph::default() }
    }

    pub fn push(&mut self, node: Node<F>) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    pub fn load(&mut self, input: usize, column: usize) -> usize {
        self.push(Node::Load { input, column, rotation: 0 })
    }

    fn reading(&self, input: usize, rows: usize) -> (usize, Stepping) {
        self.stepped.get(input).copied().unwrap_or((rows, Stepping { first: 0, step: 1 }))
    }

    pub fn builder(&self) -> ProgramBuilder {
        let (mut builder, mut exprs) = (ProgramBuilder::new(F::FIELD), Vec::<Expr>::new());
        let mut sums = Vec::new();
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
                Node::Bits { of, shift, width } => builder.bits(exprs[of], shift, width),
                Node::Sum(sum) => {
                    if sums.is_empty() {
                        let terms =
                            self.terms.iter().map(|&(term, first)| (exprs[term], first as u32));
                        sums = builder.weighted_sums(&terms.collect::<Vec<_>>(), self.sums);
                    }
                    sums[sum]
                }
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
                    let (height, Stepping { first, step }) = self.reading(input, rows);
                    let row = first as u64 + step as u64 * (row as u64 + u64::from(rotation));
                    inputs[input][column * height + (row % height as u64) as usize]
                }
                Node::Constant(value) => value,
                Node::Uniform(index) => uniforms[index],
                Node::Add(a, b) => values[a] + values[b],
                Node::Sub(a, b) => values[a] - values[b],
                Node::Mul(a, b) => values[a] * values[b],
                Node::Bits { of, shift, width } => {
                    let integer = values[of].into_bigint();
                    let bit = |at: u32| u64::from(integer.get_bit((shift + at) as usize)) << at;
                    F::from((0..width).map(bit).sum::<u64>())
                }
                Node::Sum(sum) => self
                    .terms
                    .iter()
                    .map(|&(term, first)| values[term] * uniforms[first + sum])
                    .sum(),
            });
        }
        self.outputs.iter().flatten().map(|&node| values[node]).collect()
    }

    pub fn random_call(&self, rng: &mut Rng, rows: usize) -> Call {
        let input = |(input, width)| rng.elements(self.reading(input, rows).0 * width);
        let inputs: Vec<_> = self.input_widths.iter().enumerate().map(input).collect();
        self.call(&inputs, &rng.elements(self.uniforms), rows)
    }

    pub fn call(&self, inputs: &[Vec<F>], uniforms: &[F], rows: usize) -> Call {
        let evaluate = |row| self.evaluate(inputs, uniforms, row, rows);
        let table: Vec<Vec<F>> = (0..rows).into_par_iter().map(evaluate).collect();

        let mut arguments = Vec::new();
        for (index, (cells, &width)) in inputs.iter().zip(&self.input_widths).enumerate() {
            let (name, shape) = (format!("input {index}"), (self.reading(index, rows).0, width));
            arguments.push(Argument::input(name, F::FIELD, shape, stored(cells)));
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

        let (builder, inputs, stepped) = (self.builder(), inputs.len(), self.stepped.clone());
        let work = vec![Work::new(Operation::MapRows, F::FIELD, rows, stores)];
        Call::with_residents(work, arguments, move |queue| {
            let (program, outputs) = (queue.row_program(builder.build()?)?, outputs.clone());
            let stepped = stepped.clone();
            Ok(launch(move |queue, views| {
                let outputs: Vec<_> = outputs.iter().map(|&index| views[index]).collect();
                let input = |index: usize| match stepped.get(index) {
                    Some(&(_, Stepping { first, step })) => {
                        RowInput::stepped(views[index], first, step)
                    }
                    None => views[index].into(),
                };
                let inputs: Vec<_> = (0..inputs).map(input).collect();
                queue.map_rows_from(&program, &inputs, uniforms.map(|at| views[at]), &outputs)
            }))
        })
    }
}
