//! What crosses the bus, how many passes an expression takes, and devices short of memory.

use ark_bn254::{Bn254, Fr};
use lockstep_backend_api::{Device, Operation};
use lockstep_kzg::{CommitKey, Expression, Ring};

use crate::case::{Random, assert_fails, own_device, reference};
use crate::oracle::Plain;

fn calls(device: &Device, operation: Operation) -> u64 {
    device.meter().operations().iter().find(|entry| entry.0 == operation).map_or(0, |entry| entry.1)
}

#[test]
fn an_expression_takes_one_pass_and_transforms_each_factor_once() {
    let (device, random) = (own_device(), &mut Random(9));
    let (ring, c) = (Ring::new(&device).unwrap(), random.uniform::<Fr>());
    let [u, v, w] =
        [(9, 7), (8, 8), (5, 11)].map(|size| Plain::dense(random, size).upload(&ring).unwrap());
    let passes = |expression: &dyn Fn() -> Expression<Fr>| {
        let kinds = [Operation::Combine, Operation::Ntt, Operation::MapRows];
        let before = kinds.map(|kind| calls(&device, kind));
        expression().compute().unwrap();
        [0, 1, 2].map(|index| calls(&device, kinds[index]) - before[index])
    };
    assert_eq!(passes(&|| &u * c - v.scale_x(c) + &w * (ring.monomial(8, 0) - c) + c), [1, 0, 0]);
    // Three terms times three monomials would be nine pieces, so the terms are added first.
    assert_eq!(passes(&|| (&u + &v + &w) * (ring.x() + ring.y() + c)), [2, 0, 0]);
    // One pass pads each of the three factors, and one adds the linear term.
    assert_eq!(passes(&|| &u * &v * c - (c * &v) * &w + &u * &u * &w - &w), [4, 2, 1]);
}

#[test]
fn only_commitments_and_values_come_back() {
    let (device, random) = (own_device(), &mut Random(10));
    let key = CommitKey::load(&device, &reference::<Bn254>((80, 64))).unwrap();
    let (ring, plain) = (Ring::new(&device).unwrap(), Plain::dense(random, (40, 30)));
    let before = device.meter().counters();
    let (all, _) = key.commit_coefficients(&ring, &[(plain.size, &plain.cells)]).unwrap();
    let square = (&all[0] * &all[0]).compute().unwrap();
    let commitments = key.commit_batch(&[&all[0], &square]).unwrap();
    key.open_batch(&[&all[0], &square], &commitments, random.point()).unwrap();
    let after = device.meter().counters();
    // Five points and two values. ICICLE's points come back in parts, which the host adds.
    assert!((5 * 64 + 2 * 32..4096).contains(&(after.d2h_bytes - before.d2h_bytes)));
    // A row program and the arguments of kernels go up too; the reference string does not.
    assert!(after.h2d_bytes - before.h2d_bytes < 40 * 30 * 32 + 4096);
}

#[test]
fn a_reference_string_that_does_not_fit_is_refused_before_any_upload() {
    let (device, reference) = (own_device(), reference::<Bn254>((16, 16)));
    device.meter().set_limit(16 * 16 * 64 - 1);
    assert_fails(
        CommitKey::load(&device, &reference),
        "too little device memory for a reference string",
    );
    assert_eq!(device.meter().counters().h2d_bytes, 0);
}
