//! Every operation on polynomials equals the schoolbook's, in size and in coefficients.

use ark_bls12_381::Fr;
use lockstep_kzg::{ArkField, Domain, Error, Expression, Grid, Matrix, Polynomial, Ring, Size};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::case::{DEVICE, Random, for_all, on_both, sizes};
use crate::oracle::Plain;

on_both!(
    fields: shapes,
    operators,
    expressions,
    long_expressions,
    evaluations,
    transforms,
    linear_divisions,
    vanishing_divisions,
    matrix_products,
);

fn ring<F: ArkField>() -> Ring<F> {
    Ring::new(&DEVICE).unwrap()
}

fn shapes<F: ArkField>() {
    let ring = ring::<F>();
    for_all(96, (sizes(40), sizes(40)), |(size, other), random| {
        let (plain, factor) = (Plain::random(random, size), random.scalar());
        let p = plain.place(&ring, random)?;
        plain.assert_is(&p)?;
        assert_eq!(p.degrees()?, plain.degrees());
        plain.shrink().assert_is(p.shrink()?)?;
        plain.resize(other).assert_is(p.resize(other)?)?;
        plain.transpose().assert_is(p.transpose()?)?;
        let monomial = Plain::monomial(F::ONE, other.x, other.y);
        plain.mul(&monomial).assert_is(p.mul_monomial(other.x, other.y))?;
        plain.scale((factor, F::ONE)).assert_is(p.scale_x(factor))?;
        plain.scale((F::ONE, factor)).assert_is(p.scale_y(factor))?;
        Plain::from_fn(size, |_, _| F::ZERO).assert_is(Polynomial::zero(&ring, size)?)
    });
}

fn operators<F: ArkField>() {
    let ring = ring::<F>();
    for_all(160, (sizes(20), sizes(20)), |(left, right), random| {
        let (a, b, c) =
            (Plain::random(random, left), Plain::random(random, right), random.scalar());
        let (p, q) = (a.place(&ring, random)?, b.place(&ring, random)?);
        let (constant, nothing) = (Plain::monomial(c, 0, 0), a.resize((0, 0)));
        a.add(F::ONE, &b).assert_is(&p + &q)?;
        a.add(-F::ONE, &b).assert_is(&p - &q)?;
        a.mul(&b).assert_is(&p * &q)?;
        a.mul(&a).assert_is(&p * &p)?;
        a.add(F::ONE, &constant).assert_is(&p + c)?;
        a.add(-F::ONE, &constant).assert_is(&p - c)?;
        a.mul(&constant).assert_is(&p * c)?;
        a.mul(&Plain::monomial(-F::ONE, 0, 0)).assert_is(-&p)?;
        let combination = ring.linear_combination([(c, &p), (c * c, &q), (F::ONE, &p)]);
        let sum = nothing.add(c + F::ONE, &a).add(c * c, &b);
        assert_eq!(Plain::download(&combination.compute()?)?.shrink(), sum.shrink());
        Ok(())
    });
}

#[derive(Clone, Debug)]
enum Tree {
    /// One of the polynomials, so that factors repeat.
    Leaf(usize),
    Constant,
    Monomial(usize, usize),
    Scale(Box<Tree>),
    Add(Box<[Tree; 2]>),
    Sub(Box<[Tree; 2]>),
    Mul(Box<[Tree; 2]>),
}

fn trees() -> impl Strategy<Value = Tree> {
    let leaves = prop_oneof![
        5 => (0..4usize).prop_map(Tree::Leaf),
        1 => Just(Tree::Constant),
        2 => (0..4usize, 0..3usize).prop_map(|(i, j)| Tree::Monomial(i, j)),
    ];
    leaves.prop_recursive(5, 24, 2, |inner| {
        let pair = || [inner.clone(), inner.clone()].prop_map(Box::new);
        prop_oneof![
            1 => inner.clone().prop_map(|tree| Tree::Scale(tree.into())),
            2 => pair().prop_map(Tree::Add),
            2 => pair().prop_map(Tree::Sub),
            4 => pair().prop_map(Tree::Mul),
        ]
    })
}

impl Tree {
    fn build<F: ArkField>(
        &self,
        leaves: &[(Plain<F>, Polynomial<F>)],
        random: &mut Random,
    ) -> (Plain<F>, Expression<F>) {
        let (ring, point @ (x, y)) = (leaves[0].1.ring(), random.point());
        match self {
            Tree::Leaf(index) => (leaves[*index].0.clone(), (&leaves[*index].1).into()),
            Tree::Constant => (Plain::monomial(x, 0, 0), ring.constant(x)),
            Tree::Monomial(i, j) => (Plain::monomial(F::ONE, *i, *j), ring.monomial(*i, *j)),
            Tree::Scale(inner) => {
                let (plain, expression) = inner.build(leaves, random);
                (plain.scale(point), expression.scale_x(x).scale_y(y))
            }
            Tree::Add(pair) | Tree::Sub(pair) | Tree::Mul(pair) => {
                let [(a, p), (b, q)] = pair.each_ref().map(|tree| tree.build(leaves, random));
                match self {
                    Tree::Add(_) => (a.add(F::ONE, &b), p + q),
                    Tree::Sub(_) => (a.add(-F::ONE, &b), p - q),
                    _ => (a.mul(&b), p * q),
                }
            }
        }
    }
}

fn expressions<F: ArkField>() {
    let ring = ring::<F>();
    for_all(300, (vec(sizes(7), 4), trees()), |(sizes, tree), random| {
        let mut leaves = Vec::new();
        for size in sizes {
            let plain = Plain::random(random, size);
            leaves.push((plain.clone(), plain.place(&ring, random)?));
        }
        let (plain, expression) = tree.build(&leaves, random);
        plain.assert_is(expression)
    });
}

/// Beyond the limits on pending factors and on monomials, parts are computed early.
fn long_expressions<F: ArkField>() {
    let (ring, random) = (ring::<F>(), &mut Random(3));
    let one = Plain::monomial(F::ONE, 0, 0);
    let [mut sum, mut product, mut roots] = [(); 3].map(|()| (one.clone(), ring.constant(F::ONE)));
    for _ in 0..45 {
        let [a, b, c] = [(4, 3), (3, 5), (9, 1)].map(|size| Plain::dense(random, size));
        let ([p, q, r], root) =
            ([&a, &b, &c].map(|plain| plain.upload(&ring).unwrap()), random.uniform());
        sum = (sum.0.add(root, &a.mul(&b)), sum.1 + p * q * root);
        product = (product.0.mul(&c).add(F::ONE, &c), product.1 * &r + r);
        let linear = Plain::monomial(F::ONE, 1, 0).add(-root, &one);
        roots = (roots.0.mul(&linear), roots.1 * (ring.x() - root));
    }
    for (plain, expression) in [sum, product, roots] {
        plain.assert_is(expression).unwrap();
    }
}

#[test]
fn a_scalar_may_stand_on_the_left() {
    let (ring, c) = (ring::<Fr>(), Fr::from(3));
    let p = Polynomial::from_coefficients(&ring, (1, 2), &[1, 2].map(Fr::from)).unwrap();
    // 3 - 3 (1 + 2Y) + (3 + X)
    let result = (c - c * &p + (c + ring.x())).compute().unwrap();
    assert_eq!(result.to_coefficients().unwrap(), [3, -6, 1, 0].map(Fr::from));
}

fn evaluations<F: ArkField>() {
    let ring = ring::<F>();
    for_all(64, vec(sizes(40), 0..4), |sizes, random| {
        let (point @ (x, y), mut all, mut values) = (random.point(), Vec::new(), Vec::new());
        for size in sizes {
            let plain = Plain::random(random, size);
            let p = plain.place(&ring, random)?;
            let (in_x, in_y) = (plain.scale((x, F::ONE)), plain.scale((F::ONE, y)));
            Plain::from_fn((1, size.y), |_, j| (0..size.x).map(|i| in_x.at(i, j)).sum())
                .assert_is(p.evaluate_x(x)?)?;
            Plain::from_fn((size.x, 1), |i, _| (0..size.y).map(|j| in_y.at(i, j)).sum())
                .assert_is(p.evaluate_y(y)?)?;
            assert_eq!(p.evaluate(point)?, plain.evaluate(point));
            values.push(plain.evaluate(point));
            all.push(p);
        }
        assert_eq!(Polynomial::evaluate_batch(&all.iter().collect::<Vec<_>>(), point)?, values);
        Ok(())
    });
}

/// A domain of any primitive root, with its points from the definition.
fn domain<F: ArkField>(log_size: u32, random: &mut Random) -> (Domain<F>, Vec<F>) {
    let (size, odd) = (1usize << log_size, random.word() | 1);
    let root = F::get_root_of_unity(size as u64).unwrap().pow([odd]);
    let shift = if random.below(2) == 0 { F::ONE } else { random.uniform() };
    let domain = Domain::new(size, root).unwrap().coset(shift).unwrap();
    let reversed = |index: usize| (0..log_size).fold(0, |sum, bit| sum << 1 | index >> bit & 1);
    let point = |index: usize| shift * root.pow([index as u64]);
    match random.below(3) {
        0 => (domain.bit_reversed(), (0..size).map(reversed).map(point).collect()),
        _ => (domain, (0..size).map(point).collect()),
    }
}

fn transforms<F: ArkField>() {
    let ring = ring::<F>();
    for_all(64, (sizes(12), 0..5u32, 0..5u32), |(size, log_x, log_y), random| {
        let ((x, xs), (y, ys)) = (domain(log_x, random), domain(log_y, random));
        let (grid, plain) = (Grid { x, y }, Plain::random(random, size));
        assert!((0..2 * xs.len()).all(|index| x.point(index) == xs[index % xs.len()]));
        let on_grid =
            |plain: &Plain<F>| Plain::from_fn(grid.size(), |i, j| plain.evaluate((xs[i], ys[j])));
        on_grid(&plain)
            .assert_is(plain.place(&ring, random)?.to_evaluations(&grid)?.to_polynomial())?;

        let plain = plain.resize(grid.size());
        let values = Matrix::from_values(&ring, xs.len(), ys.len(), &on_grid(&plain).cells)?;
        plain.assert_is(Polynomial::from_evaluations(&values, &grid)?)
    });
}

#[test]
fn tokamak_and_ethereum_get_their_own_roots() {
    use ark_ff::{BigInteger, Field, PrimeField};
    let mut exponent = Fr::MODULUS;
    exponent.sub_with_borrow(&1u64.into());
    let [tokamak, ethereum] = [5, 7].map(|generator| {
        let root = Domain::<Fr>::from_generator(4096, generator).unwrap().root();
        assert_eq!(root, Fr::from(generator).pow(exponent >> 12));
        root
    });
    assert_ne!(tokamak, ethereum);
}

fn linear_divisions<F: ArkField>() {
    let ring = ring::<F>();
    for_all(96, sizes(70), |size, random| {
        let (plain, point) = (Plain::random(random, size), random.point());
        let (q, remainder) = plain.place(&ring, random)?.divide_by_linear(point)?;
        let [x, y, _] = plain.divide(Size::new(1, 1), point);
        assert_eq!(
            (remainder, q.x.degrees()?, q.y.degrees()?),
            (plain.evaluate(point), x.degrees(), y.degrees())
        );
        x.assert_is(q.x).and(y.assert_is(q.y))
    });
}

fn vanishing_divisions<F: ArkField>() {
    let ring = ring::<F>();
    for_all(128, (sizes(30), 1..12usize, 1..12usize), |(size, n, m), random| {
        let (any, grid, ones) = (Plain::random(random, size), Size::new(n, m), (F::ONE, F::ONE));
        let [x, y, remainder] = any.divide(grid, ones);
        let q = any.add(-F::ONE, &remainder).place(&ring, random)?.divide_by_vanishing(grid)?;
        x.assert_is(&q.x).and(y.assert_is(&q.y))?;
        let back = q.x * (ring.monomial(n, 0) - F::ONE) + q.y * (ring.monomial(0, m) - F::ONE);
        assert_eq!(
            Plain::download(&back.compute()?)?.add(F::ONE, &remainder).shrink(),
            any.shrink()
        );

        match any.place(&ring, random)?.divide_by_vanishing(grid) {
            Err(Error::Remainder { .. }) => assert!(remainder.degrees().is_some()),
            other => other.map(|_| assert_eq!(remainder.degrees(), None))?,
        }
        Ok(())
    });
}

fn matrix_products<F: ArkField>() {
    let ring = ring::<F>();
    for_all(64, (sizes(40), sizes(40)), |(left, Size { y: columns, .. }), random| {
        let (a, b) = (Plain::<F>::random(random, left), Plain::random(random, (left.y, columns)));
        let p = Matrix::from_values(&ring, left.x, left.y, &a.cells)?;
        let product = p.mat_mul(&b.place(&ring, random)?.to_matrix())?;
        let cell = |i, j| (0..left.y).map(|k| a.at(i, k) * b.at(k, j)).sum();
        let expected = Plain::from_fn((left.x, columns), cell);
        assert_eq!((product.rows(), product.columns()), (left.x, columns));
        assert_eq!(Matrix::from_view(&ring, product.view()?)?.to_values()?, expected.cells);
        expected.transpose().assert_is(product.transpose()?.to_polynomial())
    });
}
