//! Seeded random AIRs with valid traces, and parameters to prove them with.

use p3_air::symbolic::{BaseEntry, BaseLeaf};
use p3_field::{PrimeCharacteristicRing, PrimeField64};
use p3_matrix::dense::RowMajorMatrix;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::configs::Knobs;
use crate::sketch::{Code, Expr, Link, Sketch, Table, cell, first, last, transition, variable};

pub struct Dice(SmallRng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Dice(SmallRng::seed_from_u64(seed))
    }

    fn below(&mut self, end: usize) -> usize {
        self.0.random_range(0..end)
    }

    fn values<F: PrimeField64>(&mut self, count: usize) -> Vec<F> {
        (0..count).map(|_| F::from_u64(self.0.random())).collect()
    }

    /// Parameters that suit tables of at least `2^log_height` rows.
    pub fn knobs(&mut self, log_height: usize) -> Knobs {
        let log_blowup = 1 + self.below(3);
        Knobs {
            log_blowup,
            log_final: self.below(log_height.max(1)),
            log_arity: 1 + self.below(4),
            queries: 1 + self.below(20),
            cap_height: self.below((log_height + log_blowup + 1).min(5)),
            work: [(); 5].map(|()| self.below(2) * self.below(7)),
        }
    }

    /// One table, without lookups.
    pub fn table<F: PrimeField64>(&mut self) -> Table<F> {
        let log_height = self.below(9);
        Draft::new(self, log_height).finish()
    }

    /// Tables that look up cubes in a preprocessed table, and permute columns of their own.
    pub fn batch<F: PrimeField64>(&mut self) -> Vec<Table<F>> {
        let (least, mut drafts) = (self.below(4), Vec::new());
        let mut counts = vec![F::ZERO; 1 << (least + self.below(4))];
        for _ in 0..1 + self.below(4) {
            let log_height = least + self.below(6);
            let mut draft = Draft::new(self, log_height);
            for _ in 0..self.below(5) {
                draft.add_lookup(self, &mut counts);
            }
            drafts.push(draft.finish());
        }
        if counts.iter().any(|count| !count.is_zero()) {
            let keys = (0..counts.len()).map(F::from_usize).flat_map(|key| [key, key.cube(), -key]);
            let mut air = Sketch::new(1, &[]);
            air.preprocessed = Some(RowMajorMatrix::new(keys.collect(), 3));
            let entry =
                (0..3).map(|column| variable(BaseEntry::Preprocessed { offset: 0 }, column));
            air.link(Link::Bus("cubes"), &[entry.chain([-cell(0)]).collect()]);
            drafts.insert(self.below(drafts.len() + 1), Table::new(air, counts));
        }
        drafts
    }
}

/// A table that grows a column at a time.
struct Draft<F> {
    air: Sketch<F>,
    height: usize,
    columns: Vec<Vec<F>>,
    public: Vec<F>,
}

impl<F: PrimeField64> Draft<F> {
    fn new(dice: &mut Dice, log_height: usize) -> Self {
        let (height, mut air) = (1 << log_height, Sketch::default());
        let fixed = dice.below(2) * dice.below(4);
        air.preprocessed =
            (fixed > 0).then(|| RowMajorMatrix::new(dice.values(fixed * height), fixed));
        for _ in 0..dice.below(2) * dice.below(4) {
            let period = 1 << dice.below(log_height + 1);
            air.periodic.push(dice.values(period));
        }
        (air.one_row, air.public) = ([(); 2].map(|()| dice.below(3) == 0), dice.below(4));
        let columns = (0..1 + dice.below(40)).map(|_| dice.values(height)).collect();
        let mut draft = Draft { public: dice.values(air.public), air, height, columns };
        let most = [1, 2, 3, 3, 4, 5, 9][dice.below(7)];
        for _ in 0..dice.below(8) {
            draft.derive(dice, most);
        }
        draft
    }

    fn push(&mut self, column: impl IntoIterator<Item = F>) -> Expr<F> {
        self.columns.push(column.into_iter().collect());
        cell(self.columns.len() - 1)
    }

    fn expression(&self, dice: &mut Dice, degree: usize, depth: usize) -> Expr<F> {
        let fixed = self.air.preprocessed.as_ref().map_or(0, |matrix| matrix.width);
        let offsets = self.air.one_row.map(|one_row| dice.below(2) * usize::from(!one_row));
        let (choice, part) = (dice.below(10), dice.below(degree + 1));
        let mut operand = |degree| self.expression(dice, degree, depth - 1);
        let (entry, count) = match choice {
            0 | 1 if depth > 0 => return operand(degree) + operand(part),
            2 if depth > 0 => return operand(part) - operand(degree),
            3 if depth > 0 => return -operand(degree),
            _ if depth > 0 && degree > 1 => return operand(part) * operand(degree - part),
            _ if degree == 0 => (BaseEntry::Public, self.public.len() * (choice % 2)),
            4 | 5 if fixed > 0 => (BaseEntry::Preprocessed { offset: offsets[1] }, fixed),
            6 | 7 => (BaseEntry::Periodic, self.air.periodic.len()),
            _ => (BaseEntry::Main { offset: offsets[0] }, self.columns.len()),
        };
        if count == 0 { dice.values::<F>(1)[0].into() } else { variable(entry, dice.below(count)) }
    }

    /// Adds a column that equals an expression of the others where a selector holds, and differs
    /// from it elsewhere.
    fn derive(&mut self, dice: &mut Dice, degree: usize) {
        let (expression, height, mut code) =
            (self.expression(dice, degree, 5), self.height, Code::default());
        let (selector, rows) = match dice.below(6) {
            0 => (first(), 0..1),
            1 => (last(), height - 1..height),
            2 | 3 => (transition(), 0..height - 1),
            _ => (Expr::ONE, 0..height),
        };
        let root = code.add(std::slice::from_ref(&expression))[0];
        let value = |row: usize| {
            let values = code.run::<F>(&|leaf| match *leaf {
                BaseLeaf::Variable(of) => match (of.entry, of.index, &self.air.preprocessed) {
                    (BaseEntry::Main { offset }, column, _) => {
                        self.columns[column][(row + offset) % height]
                    }
                    (BaseEntry::Preprocessed { offset }, column, Some(matrix)) => {
                        matrix.values[(row + offset) % height * matrix.width + column]
                    }
                    (BaseEntry::Periodic, column, _) => {
                        self.air.periodic[column][row % self.air.periodic[column].len()]
                    }
                    (_, index, _) => self.public[index],
                },
                BaseLeaf::Constant(value) => value,
                _ => unreachable!("no selector is drawn"),
            });
            values[root] + F::from_bool(!rows.contains(&row))
        };
        let column: Vec<_> = (0..height).map(value).collect();
        let derived = self.push(column);
        self.air.constrain(&[selector * (derived - expression)]);
    }

    /// A tuple that is in the table of cubes, counted on the rows that are `on`.
    fn key(&mut self, dice: &mut Dice, counts: &mut [F], on: &[bool]) -> (Expr<F>, Vec<Expr<F>>) {
        let keys: Vec<_> = on.iter().map(|_| dice.below(counts.len())).collect();
        keys.iter().zip(on).for_each(|(&key, &on)| counts[key] += F::from_bool(on));
        let key = self.push(keys.iter().map(|&key| F::from_usize(key)));
        let cube = match dice.below(4) {
            0 => key.cube(),
            _ => self.push(keys.iter().map(|&key| F::from_usize(key).cube())),
        };
        (self.push(on.iter().map(|&on| F::from_bool(on))), vec![key.clone(), cube, -key])
    }

    fn add_lookup(&mut self, dice: &mut Dice, counts: &mut [F]) {
        let branch: Vec<_> = (0..self.height).map(|_| dice.below(3)).collect();
        let on = |chosen| branch.iter().map(|&branch| branch == chosen).collect::<Vec<_>>();
        match dice.below(4) {
            0 => {
                // Column 0 wherever it is read, against a reversed copy.
                let copy = self.push(self.columns[0].clone().into_iter().rev());
                let offset = usize::from(!self.air.one_row[0]);
                let original = variable(BaseEntry::Main { offset }, 0);
                self.air.link(Link::Local, &[vec![original, Expr::ONE], vec![copy, Expr::NEG_ONE]]);
            }
            1 => {
                let tuples = [0, 1].map(|chosen| {
                    let (flag, key) = self.key(dice, counts, &on(chosen));
                    [vec![flag], key, vec![Expr::ONE]].concat()
                });
                self.air.link(Link::Exclusive("cubes"), &tuples);
            }
            _ => {
                let (flag, key) = self.key(dice, counts, &on(0));
                self.air.link(Link::Bus("cubes"), &[[key, vec![flag]].concat()]);
            }
        }
    }

    fn finish(mut self) -> Table<F> {
        self.air.width = self.columns.len();
        let cells =
            (0..self.height).flat_map(|row| self.columns.iter().map(move |column| column[row]));
        Table { public: self.public, ..Table::new(self.air, cells.collect()) }
    }
}
