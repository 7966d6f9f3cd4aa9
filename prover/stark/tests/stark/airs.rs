//! AIRs with valid traces.

use p3_air::symbolic::BaseEntry;
use p3_blake3_air::Blake3Air;
use p3_field::{PrimeCharacteristicRing, PrimeField64};
use p3_keccak_air::KeccakAir;
use p3_poseidon2::GenericPoseidon2LinearLayers;
use p3_poseidon2_air::{Poseidon2Air, RoundConstants};
use rand::SeedableRng;
use rand::distr::{Distribution, StandardUniform};
use rand::rngs::SmallRng;

use crate::sketch::{Expr, Link, Sketch, Table, cell, first, last, next, transition, variable};

/// Its public values are the first row and the last number.
pub fn fibonacci<F: PrimeField64>(log_height: usize) -> Table<F> {
    let public = |index| variable::<F>(BaseEntry::Public, index);
    let constraints = [
        first() * (cell(0) - public(0)),
        first() * (cell(1) - public(1)),
        transition() * (next(0) - cell(1)),
        transition() * (next(1) - cell(0) - cell(1)),
        last() * (cell(1) - public(2)),
    ];
    let rows = std::iter::successors(Some([F::ZERO, F::ONE]), |&[a, b]| Some([b, a + b]));
    let mut table =
        Table::new(Sketch::new(2, &constraints), rows.take(1 << log_height).flatten().collect());
    table.public = vec![F::ZERO, F::ONE, *table.trace.values.last().unwrap()];
    table.air.public = 3;
    table
}

/// Column 1 is `f` of column 0.
fn mapped<F: PrimeField64>(log_height: usize, expression: Expr<F>, f: impl Fn(F) -> F) -> Table<F> {
    let inputs = (0..1 << log_height).map(|row| F::from_u64(row + 2).exp_u64(12_345));
    Table::new(Sketch::new(2, &[cell(1) - expression]), inputs.flat_map(|x| [x, f(x)]).collect())
}

pub fn power<F: PrimeField64>(log_height: usize, degree: u64) -> Table<F> {
    mapped(log_height, cell(0).exp_u64(degree), |x: F| x.exp_u64(degree))
}

/// As a tree its expression has more than `2^depth` nodes.
pub fn deep<F: PrimeField64>(log_height: usize, depth: usize) -> Table<F> {
    fn chain<R: PrimeCharacteristicRing>(x: R, depth: usize) -> R {
        (0..depth).fold(x.clone(), |sum, _| sum.clone() + sum - x.square())
    }
    mapped(log_height, chain(cell(0), depth), |x| chain(x, depth))
}

pub fn unconstrained<F: PrimeField64>(log_height: usize, width: usize) -> Table<F> {
    let cells = (0..width << log_height).map(|index| F::from_usize(index).cube());
    Table::new(Sketch::new(width, &[]), cells.collect())
}

/// A table that sends `(x, x^2)` on the bus `squares`, and one that receives them.
pub fn squares<F: PrimeField64>(log_sender: usize, log_receiver: usize) -> Vec<Table<F>> {
    let keys: Vec<_> =
        (0..1usize << log_sender).map(|row| row * row / 3 % (1 << log_receiver)).collect();
    let mut counts = vec![0; 1 << log_receiver];
    keys.iter().for_each(|&key| counts[key] += 1);
    let mut sender = Sketch::new(2, &[]);
    sender.link(Link::Bus("squares"), &[vec![cell(0), cell(1), Expr::ONE]]);
    let mut receiver = Sketch::new(3, &[cell::<F>(1) - cell(0).square()]);
    receiver.link(Link::Bus("squares"), &[vec![cell(0), cell(1), -cell(2)]]);
    let entries = counts.iter().enumerate().flat_map(|(x, &count)| [x, x * x, count]);
    vec![
        Table::new(sender, keys.iter().flat_map(|&x| [x, x * x]).map(F::from_usize).collect()),
        Table::new(receiver, entries.map(F::from_usize).collect()),
    ]
}

pub fn keccak<F: PrimeField64>(log_height: usize) -> Table<F> {
    let air = KeccakAir {};
    Table::new(Sketch::of(&air), air.generate_random_trace_rows((1 << log_height) / 24, 0).values)
}

pub fn blake3<F: PrimeField64>(log_height: usize) -> Table<F> {
    let air = Blake3Air {};
    Table::new(Sketch::of(&air), air.generate_random_trace_rows(1 << log_height, 0).values)
}

pub fn poseidon2<F, Layers, const WIDTH: usize, const DEGREE: u64, const REGISTERS: usize>(
    log_height: usize,
) -> Table<F>
where
    F: PrimeField64,
    Layers: GenericPoseidon2LinearLayers<WIDTH>,
    StandardUniform: Distribution<F> + Distribution<[F; WIDTH]>,
{
    let constants = RoundConstants::from_rng(&mut SmallRng::seed_from_u64(1));
    let air = Poseidon2Air::<F, Layers, WIDTH, DEGREE, REGISTERS, 4, 20>::new(constants);
    Table::new(Sketch::of(&air), air.generate_random_trace_rows(1 << log_height, 0).values)
}
