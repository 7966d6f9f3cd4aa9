//! An AIR that is data. Plonky3's provers are then compiled for one AIR type, not for dozens.

use std::borrow::Cow;
use std::collections::HashMap;

use p3_air::symbolic::{
    AirLayout, BaseEntry, BaseLeaf, SymbolicAirBuilder, SymbolicExpr, SymbolicExpression,
    SymbolicVariable, get_symbolic_constraints,
};
use p3_air::{Air, AirBuilder, BaseAir, ExtensionBuilder, WindowAccess};
use p3_field::{Algebra, Field};
use p3_lookup::{Count, InteractionBuilder};
use p3_matrix::Matrix;
use p3_matrix::dense::RowMajorMatrix;

pub type Expr<F> = SymbolicExpression<F>;

pub fn variable<F: Field>(entry: BaseEntry, index: usize) -> Expr<F> {
    SymbolicVariable::<F>::new(entry, index).into()
}

pub fn cell<F: Field>(column: usize) -> Expr<F> {
    variable(BaseEntry::Main { offset: 0 }, column)
}

pub fn next<F: Field>(column: usize) -> Expr<F> {
    variable(BaseEntry::Main { offset: 1 }, column)
}

pub fn first<F>() -> Expr<F> {
    Expr::Leaf(BaseLeaf::IsFirstRow)
}

pub fn last<F>() -> Expr<F> {
    Expr::Leaf(BaseLeaf::IsLastRow)
}

pub fn transition<F>() -> Expr<F> {
    Expr::Leaf(BaseLeaf::IsTransition)
}

#[derive(Clone)]
enum Step<F> {
    Leaf(BaseLeaf<F>),
    Add(usize, usize),
    Sub(usize, usize),
    Mul(usize, usize),
    Neg(usize),
}

/// Expressions as straight-line code.
#[derive(Clone, Default)]
pub struct Code<F>(Vec<Step<F>>);

impl<F: Field> Code<F> {
    /// Returns the step of each expression.
    pub fn add(&mut self, expressions: &[Expr<F>]) -> Vec<usize> {
        let mut seen = HashMap::new();
        expressions.iter().map(|expression| self.step(expression, &mut seen)).collect()
    }

    fn step(&mut self, of: &Expr<F>, seen: &mut HashMap<*const Expr<F>, usize>) -> usize {
        if let Some(&step) = seen.get(&std::ptr::from_ref(of)) {
            return step;
        }
        let step = match of {
            SymbolicExpr::Leaf(leaf) => Step::Leaf(leaf.clone()),
            SymbolicExpr::Add { x, y, .. } => Step::Add(self.step(x, seen), self.step(y, seen)),
            SymbolicExpr::Sub { x, y, .. } => Step::Sub(self.step(x, seen), self.step(y, seen)),
            SymbolicExpr::Mul { x, y, .. } => Step::Mul(self.step(x, seen), self.step(y, seen)),
            SymbolicExpr::Neg { x, .. } => Step::Neg(self.step(x, seen)),
        };
        self.0.push(step);
        seen.insert(of, self.0.len() - 1);
        self.0.len() - 1
    }

    pub fn run<T: Algebra<F>>(&self, leaf: &dyn Fn(&BaseLeaf<F>) -> T) -> Vec<T> {
        let mut values: Vec<T> = Vec::with_capacity(self.0.len());
        for step in &self.0 {
            values.push(match *step {
                Step::Leaf(ref value) => leaf(value),
                Step::Add(a, b) => values[a].clone() + values[b].clone(),
                Step::Sub(a, b) => values[a].clone() - values[b].clone(),
                Step::Mul(a, b) => values[a].clone() * values[b].clone(),
                Step::Neg(a) => -values[a].clone(),
            });
        }
        values
    }
}

#[derive(Clone, Copy)]
pub enum Link {
    Bus(&'static str),
    /// Each tuple starts with its flag.
    Exclusive(&'static str),
    Local,
}

#[derive(Clone, Default)]
pub struct Sketch<F> {
    pub width: usize,
    pub public: usize,
    pub preprocessed: Option<RowMajorMatrix<F>>,
    pub periodic: Vec<Vec<F>>,
    /// Whether the main and the preprocessed columns are opened at one row only.
    pub one_row: [bool; 2],
    pub degree: Option<usize>,
    /// How many of the first constraints a batch asserts in the extension, times its generator.
    pub in_extension: usize,
    code: Code<F>,
    constraints: Vec<usize>,
    /// The last expression of a tuple is its count.
    lookups: Vec<(Link, Vec<Vec<usize>>)>,
}

impl<F: Field> Sketch<F> {
    pub fn new(width: usize, constraints: &[Expr<F>]) -> Self {
        let mut sketch = Sketch { width, ..Sketch::default() };
        sketch.constrain(constraints);
        sketch
    }

    /// Has the same constraints as an AIR without preprocessed or periodic columns.
    pub fn of(air: &impl Air<SymbolicAirBuilder<F>>) -> Self {
        let constraints = get_symbolic_constraints(air, AirLayout::from_air::<F>(air));
        let one_row = [air.main_next_row_columns().is_empty(), true];
        Sketch {
            one_row,
            degree: air.max_constraint_degree(),
            ..Sketch::new(air.width(), &constraints)
        }
    }

    pub fn constrain(&mut self, constraints: &[Expr<F>]) {
        self.constraints.extend(self.code.add(constraints));
    }

    pub fn link(&mut self, link: Link, tuples: &[Vec<Expr<F>>]) {
        self.lookups.push((link, tuples.iter().map(|tuple| self.code.add(tuple)).collect()));
    }

    fn values<AB: AirBuilder<F = F>>(&self, builder: &AB) -> Vec<AB::Expr> {
        let main = builder.main();
        self.code.run::<AB::Expr>(&|leaf| match *leaf {
            BaseLeaf::Variable(SymbolicVariable { entry, index, .. }) => match entry {
                BaseEntry::Main { offset: 0 } => main.current_slice()[index].into(),
                BaseEntry::Main { .. } => main.next_slice()[index].into(),
                BaseEntry::Preprocessed { offset: 0 } => {
                    builder.preprocessed().current_slice()[index].into()
                }
                BaseEntry::Preprocessed { .. } => builder.preprocessed().next_slice()[index].into(),
                BaseEntry::Periodic => builder.periodic_values()[index].into(),
                BaseEntry::Public => builder.public_values()[index].into(),
            },
            BaseLeaf::IsFirstRow => builder.is_first_row(),
            BaseLeaf::IsLastRow => builder.is_last_row(),
            BaseLeaf::IsTransition => builder.is_transition(),
            BaseLeaf::Constant(value) => value.into(),
        })
    }
}

/// A sketch as an AIR: with its lookups, or for `p3-uni-stark` without.
#[derive(Clone)]
pub struct As<'a, F, const LINKED: bool>(pub &'a Sketch<F>);

impl<F: Field, const LINKED: bool> BaseAir<F> for As<'_, F, LINKED> {
    fn width(&self) -> usize {
        self.0.width
    }

    fn num_public_values(&self) -> usize {
        self.0.public
    }

    fn preprocessed_trace(&self) -> Option<RowMajorMatrix<F>> {
        self.0.preprocessed.clone()
    }

    fn preprocessed_width(&self) -> usize {
        self.0.preprocessed.as_ref().map_or(0, Matrix::width)
    }

    fn num_periodic_columns(&self) -> usize {
        self.0.periodic.len()
    }

    fn periodic_columns(&self) -> Cow<'_, [Vec<F>]> {
        Cow::Borrowed(&self.0.periodic)
    }

    fn main_next_row_columns(&self) -> Vec<usize> {
        (0..self.0.width).filter(|_| !self.0.one_row[0]).collect()
    }

    fn preprocessed_next_row_columns(&self) -> Vec<usize> {
        (0..self.preprocessed_width()).filter(|_| !self.0.one_row[1]).collect()
    }

    fn max_constraint_degree(&self) -> Option<usize> {
        self.0.degree
    }
}

impl<AB: AirBuilder<F: Field>> Air<AB> for As<'_, AB::F, false> {
    fn eval(&self, builder: &mut AB) {
        let values = self.0.values(builder);
        self.0.constraints.iter().for_each(|&step| builder.assert_zero(values[step].clone()));
    }
}

impl<AB: InteractionBuilder<F: Field> + ExtensionBuilder> Air<AB> for As<'_, AB::F, true> {
    fn eval(&self, builder: &mut AB) {
        let values = self.0.values(builder);
        let (extended, base) = self.0.constraints.split_at(self.0.in_extension);
        for &step in extended {
            builder.assert_zero_ext(AB::ExprEF::from(AB::EF::GENERATOR) * values[step].clone());
        }
        base.iter().for_each(|&step| builder.assert_zero(values[step].clone()));
        for (link, tuples) in &self.0.lookups {
            let tuples = tuples.iter().map(|steps| {
                let mut fields: Vec<_> = steps.iter().map(|&step| values[step].clone()).collect();
                let count = Count::bounded(fields.pop().unwrap(), 1);
                (fields, count)
            });
            match *link {
                Link::Bus(bus) => {
                    tuples.for_each(|(fields, count)| builder.push_interaction(bus, fields, count))
                }
                Link::Local => builder.push_local_interaction(tuples),
                Link::Exclusive(bus) => builder.push_exclusive_interaction(
                    bus,
                    tuples.map(|(mut fields, count)| (fields.remove(0), count, fields)),
                ),
            }
        }
    }
}

/// An AIR with a trace.
#[derive(Clone)]
pub struct Table<F> {
    pub air: Sketch<F>,
    pub trace: RowMajorMatrix<F>,
    pub public: Vec<F>,
}

impl<F: Field> Table<F> {
    pub fn new(air: Sketch<F>, cells: Vec<F>) -> Self {
        Table { trace: RowMajorMatrix::new(cells, air.width), air, public: Vec::new() }
    }

    pub fn log_height(&self) -> usize {
        self.trace.height().ilog2() as usize
    }
}
