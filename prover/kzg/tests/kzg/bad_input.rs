//! Arguments and points that must be refused, with the cause.

use ark_bls12_381::{Bls12_381, Fq, Fr, G1Affine};
use ark_ec::AffineRepr;
use ark_ec::short_weierstrass::{Affine, SWCurveConfig};
use ark_ff::{AdditiveGroup, Field};
use lockstep_kzg::{
    ArkCurve, CommitKey, Domain, Grid, Matrix, Polynomial, Proof, ReferenceString, Ring, Size,
    VerifyingKey,
};

use crate::case::{DEVICE, Random, assert_fails, key, on_both, own_device, reference};
use crate::oracle::Plain;

on_both!(curves:
    a_polynomial_beyond_the_reference_string,
    malformed_reference_strings,
    secrets_that_the_key_gives_away,
);

fn dense(ring: &Ring<Fr>, size: (usize, usize)) -> Polynomial<Fr> {
    Plain::dense(&mut Random(8), size).upload(ring).unwrap()
}

fn a_polynomial_beyond_the_reference_string<E: ArkCurve>() {
    let (ring, key) = (Ring::new(&DEVICE).unwrap(), key::<E>((4, 3)));
    let (one, sent) = (E::ScalarField::ONE, [key.verifying_key().g1()]);
    for (x, y) in [(4, 0), (0, 3), (9, 9)] {
        let plain = Plain::monomial(one, x, y).resize((12, 10));
        let p = plain.upload(&ring).unwrap();
        let expected = format!(
            "degree {x} in X and {y} in Y is larger than the reference string: it needs {} x {} \
             points, and there are 4 x 3",
            x + 1,
            y + 1
        );
        assert_fails(key.commit(&p), &expected);
        assert_fails(key.commit_coefficients(&ring, &[(plain.size, &plain.cells)]), &expected);
        assert_fails(key.open(&p, sent[0], (one, one)), &expected);
        assert_fails(key.open_batch(&[&p], &sent, (one, one)), &expected);
    }
    assert_eq!(key.commit(&ring.constant(one).compute().unwrap()).unwrap(), sent[0]);
}

#[test]
fn sizes_that_do_not_agree() {
    let (ring, key, five) = (Ring::new(&DEVICE).unwrap(), key::<Bls12_381>((4, 3)), [Fr::ONE; 5]);
    let (p, short) = (dense(&ring, (4, 3)), "a size of 2 x 3 takes 6 values, not 5");
    assert_fails(Polynomial::from_coefficients(&ring, (2, 3), &five), short);
    assert_fails(Matrix::from_values(&ring, 2, 3, &five), short);
    assert_fails(key.commit_coefficients(&ring, &[(Size::new(2, 3), &five)]), short);
    assert_fails(
        p.to_matrix().mat_mul(&p.to_matrix()),
        "4 x 3 cannot be multiplied by one of 4 x 3",
    );
    let grid = Grid::from_generator((4, 4), 5).unwrap();
    assert_fails(
        Polynomial::from_evaluations(&p.to_matrix(), &grid),
        "do not fill a grid of 4 x 4",
    );
    assert_fails(key.open_batch(&[&p], &[], (Fr::ONE, Fr::ONE)), "0 commitments for 1 polynomials");
    assert_fails(p.divide_by_vanishing((0, 2)), "a grid of 0 x 2 has no points");
    assert_fails(p.divide_by_vanishing((2, 2)), "X^2 - 1 and Y^2 - 1 leaves a remainder");
}

#[test]
fn enormous_sizes_are_errors() {
    let (ring, most) = (Ring::new(&DEVICE).unwrap(), usize::MAX);
    let (p, memory) = (dense(&ring, (4, 3)), "too little device memory");
    assert_fails(Polynomial::from_coefficients(&ring, (most, 2), &[]), "values, not 0");
    assert_fails(Polynomial::zero(&ring, (most, most)), memory);
    assert_fails(p.resize((1 << 40, 1 << 10)), memory);
    assert_fails(p.mul_monomial(1 << 50, 0).compute(), memory);
    assert_fails(p.mul_monomial(most, 0).compute(), "degree overflows");
    assert_fails(
        (p.mul_monomial(most / 2, 0) * p.mul_monomial(most / 2, 0)).compute(),
        "overflows",
    );
    assert_fails((p.mul_monomial(1 << 40, 0) * &p).compute(), "at most 2^32 coefficients");
    assert_fails(p.divide_by_vanishing((most, most)), "leaves a remainder");
    assert_fails(
        ReferenceString::<Bls12_381>::insecure(&DEVICE, (most, most), (Fr::ONE, Fr::ONE)),
        memory,
    );
}

#[test]
fn domains_that_do_not_exist() {
    for size in [0, 3, 1 << 33] {
        assert_fails(Domain::<Fr>::from_generator(size, 5), "a power of two up to 2^32");
    }
    assert_fails(Domain::<Fr>::from_generator(8, 4), "4 is a square in bls12-381-fr");
    let domain = Domain::<Fr>::from_generator(8, 5).unwrap();
    for size in [1, 4, 16] {
        assert_fails(Domain::new(size, domain.root()), "must have order exactly");
    }
    assert_fails(domain.coset(Fr::ZERO), "the shift of a coset is 0");
}

#[test]
fn rings_and_devices_do_not_mix() {
    let [p, q] = [(); 2].map(|()| dense(&Ring::new(&DEVICE).unwrap(), (3, 3)));
    let (key, rings) = (key::<Bls12_381>((3, 3)), "belong to different rings");
    assert_fails(((&p * &q) + &p).compute(), rings);
    assert_fails(p.to_matrix().mat_mul(&q.to_matrix()), rings);
    assert_fails(Polynomial::evaluate_batch(&[&p, &q], (Fr::ONE, Fr::ONE)), rings);
    assert_fails(key.commit_batch(&[&p, &q]), rings);
    let elsewhere = CommitKey::load(&own_device(), &reference::<Bls12_381>((3, 3))).unwrap();
    assert_fails(elsewhere.commit(&p), "another device");
}

fn off_curve<G: SWCurveConfig>(point: Affine<G>) -> Affine<G> {
    Affine::new_unchecked(point.x, point.y + G::BaseField::ONE)
}

/// A point of the curve that is outside the subgroup, which must have a cofactor.
fn outsider<G: SWCurveConfig>() -> Affine<G> {
    let mut points = (1..).filter_map(|x: u64| Affine::get_point_from_x_unchecked(x.into(), true));
    points.find(|point| !point.is_in_correct_subgroup_assuming_on_curve()).unwrap()
}

fn malformed_reference_strings<E: ArkCurve>() {
    let good = reference::<E>((4, 3));
    let (points, g2 @ [h, x, y]) = (good.points().to_vec(), good.verifying_key().g2());
    let new = |size: (usize, usize), points: &[_], g2| {
        ReferenceString::<E>::new(size, points.to_vec(), g2)
    };
    assert_eq!(new((4, 3), &points, g2).unwrap().points(), points);
    assert_fails(new((4, 4), &points, g2), "a size of 4 x 4 takes 16 points, not 12");
    assert_fails(new((0, 3), &[], g2), "a size of 0 x 3 has no points");
    assert_fails(new((3, 4), &points, g2), "belongs at i * 4 + j");
    assert_fails(new((4, 3), &points, [h, y, x]), "point 3 and x * H are not of the same x");
    assert_fails(
        new((4, 3), &points, [h, x, Affine::zero()]),
        "point 1 and y * H are not of the same y",
    );
    assert_fails(new((4, 3), &points, [Affine::zero(); 3]), "a generator is infinity");
    assert_fails(new((4, 3), &points, [h, off_curve(x), y]), "the point x * H is not on the curve");
    assert_fails(
        new((4, 3), &points, [h, x, outsider()]),
        "y * H is not in the prime-order subgroup",
    );
    assert_fails(
        VerifyingKey::<E>::new(off_curve(points[0]), g2),
        "the point G is not on the curve",
    );
    for (point, fault) in
        [(off_curve(points[7]), "is not on the curve"), (Affine::zero(), "is infinity")]
    {
        let changed = [&points[..7], &[point], &points[8..]].concat();
        assert_fails(new((4, 3), &changed, g2), &format!("point 7, for X^2 Y^1, {fault}"));
    }
    // A placeholder for a variable that the string lacks would be a secret that all know.
    assert!(new((1, 3), &points[..3], [h, h, y]).unwrap().verifying_key().g2()[1].is_zero());
    let zero = (E::ScalarField::ONE, E::ScalarField::ZERO);
    assert_fails(ReferenceString::<E>::insecure(&DEVICE, (2, 2), zero), "its trapdoor has a 0");
}

fn secrets_that_the_key_gives_away<E: ArkCurve>() {
    let (one, same) = ("a secret is 1", "x and y are the same secret");
    let ceremony = reference::<E>((3, 1));
    let (p, [h, x, none]) = (ceremony.points(), ceremony.verifying_key().g2());
    // One univariate ceremony for both variables: X - Y commits to infinity.
    assert_fails(ReferenceString::<E>::new((2, 2), vec![p[0], p[1], p[1], p[2]], [h, x, x]), same);
    assert_fails(ReferenceString::<E>::univariate(vec![p[0]; 3], [h, h]), one);
    for (g2, cause) in [([h, x, x], same), ([h, h, x], one), ([h, none, h], one)] {
        assert_fails(VerifyingKey::<E>::new(p[0], g2), cause);
    }
    VerifyingKey::<E>::new(p[0], [h, none, none]).unwrap();
    let trapdoor = (E::ScalarField::from(5u64), E::ScalarField::from(5u64));
    assert_fails(ReferenceString::<E>::insecure(&DEVICE, (2, 2), trapdoor), same);
    ReferenceString::<E>::insecure(&DEVICE, (2, 1), trapdoor).unwrap();
}

/// A point of order 3, which a random linear combination would miss one time in three.
fn of_order_three() -> G1Affine {
    G1Affine::new_unchecked(Fq::ZERO, Fq::from(2))
}

#[test]
fn points_outside_the_subgroup_are_named_in_short_and_long_strings() {
    // The long string is checked by buckets.
    for (size, last) in [((4, 3), 11), ((60, 50), 2999)] {
        let good = reference::<Bls12_381>(size);
        let check = |changes: &[(usize, G1Affine)]| {
            let mut points = good.points().to_vec();
            changes.iter().for_each(|&(index, by)| points[index] = (points[index] + by).into());
            ReferenceString::<Bls12_381>::new(size, points, good.verifying_key().g2())
        };
        check(&[]).unwrap();
        for by in [of_order_three(), outsider()] {
            let named =
                format!("point {last}, for X^{} Y^{}, is not in the", size.0 - 1, size.1 - 1);
            assert_fails(check(&[(last, by)]), &named);
            assert_fails(check(&[(5, by), (6, -by)]), "is not in the prime-order subgroup");
        }
    }
}

#[test]
fn the_verifier_trusts_no_point() {
    let (ring, key) = (Ring::new(&DEVICE).unwrap(), key::<Bls12_381>((3, 3)));
    let (p, point) = (dense(&ring, (3, 3)), (Fr::from(3), Fr::from(6)));
    let sent = key.commit(&p).unwrap();
    let (value, proof) = key.open(&p, sent, point).unwrap();
    let outside: fn(G1Affine) -> G1Affine = |point| (point + of_order_three()).into();
    for (spoil, fault) in
        [(outside, "is not in the prime-order subgroup"), (off_curve, "is not on the curve")]
    {
        for (sent, proof, role) in [
            (spoil(sent), proof, "commitment 0"),
            (sent, Proof { x: spoil(proof.x), ..proof }, "its point for X"),
            (sent, Proof { y: spoil(proof.y), ..proof }, "its point for Y"),
        ] {
            assert_fails(
                key.verifying_key().verify(sent, point, value, &proof),
                &format!("{role} {fault}"),
            );
        }
    }
}
