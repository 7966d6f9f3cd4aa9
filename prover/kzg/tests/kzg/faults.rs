//! A failure at each allocation, and a wrong bit in each operation.

use ark_bn254::{Bn254, Fr};
use ark_serialize::{CanonicalDeserialize, CanonicalSerialize};
use lockstep_backend_api::{self as api, Device, Operation};
use lockstep_conformance::faults::{each_allocation, each_wrong_bit};
use lockstep_kzg::{
    CommitKey, Commitment, Error, Grid, LoadOptions, Polynomial, Proof, ReferenceString, Result,
    Ring,
};

use crate::case::{Random, own_device, reference};
use crate::oracle::Plain;

/// Commitments, their values, a proof of all those and a proof of the first.
type Openings = (Vec<Commitment<Bn254>>, Vec<Fr>, Proof<Bn254>, (Fr, Proof<Bn254>));

/// Every kind of expression, a division and both kinds of opening. What it returns is verified as a
/// verifier would get it.
fn whole_job(device: &Device, reference: &ReferenceString<Bn254>) -> Result<Openings> {
    let (key, ring, random) =
        (CommitKey::load(device, reference)?, Ring::new(device)?, &mut Random(11));
    let plains = [(4, 4), (9, 1), (2, 2)].map(|size| Plain::dense(random, size));
    let (all, _) =
        key.commit_coefficients(&ring, &plains.each_ref().map(|p| (p.size, &p.cells[..])))?;
    let sum =
        &all[0] * &all[0] + &all[0] * &all[1] + &all[0] * &all[2] + all[0].scale_y(Fr::from(2));
    let (sum, grid) = (sum.compute()?.shrink()?, Grid::from_generator((4, 4), 5)?);
    let reduced = Polynomial::from_evaluations(&sum.to_evaluations(&grid)?, &grid)?;
    let q = (sum - reduced).compute()?.divide_by_vanishing(grid.size())?;
    let (sent, point) = (key.commit_batch(&[&q.x, &q.y])?, (random.uniform(), random.uniform()));
    let (values, batch) = key.open_batch(&[&q.x, &q.y], &sent, point)?;
    let single = key.open(&q.x, sent[0], point)?;

    let mut bytes = Vec::new();
    (sent, values, batch, single).serialize_compressed(&mut bytes).unwrap();
    let received = Openings::deserialize_compressed(&bytes[..]).unwrap();
    let (verifier, (sent, values, batch, single)) = (reference.verifying_key(), &received);
    verifier.verify_batch(sent, point, values, batch).unwrap();
    verifier.verify(sent[0], point, single.0, &single.1).unwrap();
    Ok(received)
}

#[test]
fn a_failure_at_each_allocation_is_an_error_that_leaks_nothing() {
    let (device, reference) = (own_device(), reference::<Bn254>((12, 8)));
    let expected = whole_job(&device, &reference).unwrap();
    let job = |device: &Device| whole_job(device, &reference).map(|got| assert_eq!(got, expected));
    let errors = each_allocation(&device, job);
    assert!(errors.len() >= 40, "only {} allocations were tried", errors.len());
    for error in errors.into_iter().flatten() {
        assert!(matches!(error, Error::Device(api::Error::OutOfMemory { .. })), "{error}");
    }
}

#[test]
fn a_wrong_bit_in_each_operation_gives_an_error_or_openings_that_verify() {
    let reference = reference::<Bn254>((12, 8));
    let trials = each_wrong_bit(&own_device(), |device| whole_job(device, &reference).map(drop));
    for operation in [Operation::Msm, Operation::Recurrence, Operation::MatMul] {
        let caught =
            |(at, error): &_| *at == operation && matches!(error, Some(Error::Rejected(_)));
        assert!(trials.iter().any(caught), "no wrong bit in {operation} was noticed");
    }
}

#[test]
fn only_a_key_that_verifies_notices_a_wrong_commitment() {
    let (device, reference, random) = (own_device(), reference::<Bn254>((3, 3)), &mut Random(12));
    let p = Plain::dense(random, (3, 3)).upload(&Ring::new(&device).unwrap()).unwrap();
    let (wrong, point) = (reference.verifying_key().g1(), random.point());
    for verify in [true, false] {
        let options = LoadOptions::new().verify(verify);
        let key = CommitKey::load_with(&device, &reference, &options).unwrap();
        let single = key.open(&p, wrong, point).err();
        let batch = key.open_batch_with(&[&p], &[wrong], point, |values| values[0]).err();
        let rejected =
            [single, batch].map(|error| error.map(|it| matches!(it, Error::Rejected(_))));
        assert_eq!(rejected, [verify.then_some(true); 2]);
    }
}
