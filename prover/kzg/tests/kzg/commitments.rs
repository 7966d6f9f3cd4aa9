//! Commitments and openings against their definitions, and what the verifier refuses.

use ark_ec::AffineRepr;
use ark_ff::{AdditiveGroup, Field};
use ark_serialize::{CanonicalDeserialize, CanonicalSerialize};
use lockstep_kzg::{
    ArkCurve, CommitKey, Commitment, LoadOptions, Proof, Ring, Size, Transcript, VerifyingKey,
};
use proptest::collection::vec;

use crate::case::{
    DEVICE, Random, assert_fails, for_all, key, on_both, reference, sizes, trapdoor,
};
use crate::oracle::Plain;

on_both!(
    curves: the_insecure_set_up_has_the_powers_of_its_trapdoor,
    ragged_batches,
    openings,
    a_changed_claim_is_rejected,
    errors_that_cancel_in_a_batch_are_rejected,
    a_variable_that_the_key_lacks_allows_no_forgery,
    threads_share_a_key,
);

fn commitment<E: ArkCurve>(plain: &Plain<E::ScalarField>) -> Commitment<E> {
    (Commitment::<E>::generator() * plain.evaluate(trapdoor())).into()
}

fn the_insecure_set_up_has_the_powers_of_its_trapdoor<E: ArkCurve>() {
    let (reference, (x, y)) = (reference::<E>((5, 3)), trapdoor::<E::ScalarField>());
    let power = |at: usize| commitment::<E>(&Plain::monomial(Field::ONE, at / 3, at % 3));
    assert_eq!(reference.points(), (0..15).map(power).collect::<Vec<_>>());
    let h = E::G2Affine::generator();
    assert_eq!(reference.verifying_key().g2(), [h.into_group(), h * x, h * y]);
    assert!(reference.is_insecure() && format!("{reference:?}").contains("INSECURE"));
}

fn ragged_batches<E: ArkCurve>() {
    let (ring, reference) = (Ring::new(&DEVICE).unwrap(), reference::<E>((14, 12)));
    let load =
        |bytes| CommitKey::load_with(&DEVICE, &reference, &LoadOptions::new().table_bytes(bytes));
    let keys = [load(0).unwrap(), load(1 << 20).unwrap()];
    for_all(24, vec(sizes(12), 0..9), |sizes, random| {
        let key = &keys[random.below(2)];
        // Some are padded to more than the reference string, with degrees that still fit.
        let mut plain = |size: Size| {
            let pad = 13 * usize::from(random.below(4) == 0);
            Plain::random(random, size).resize((size.x + pad, size.y + pad))
        };
        let plains: Vec<_> = sizes.into_iter().map(&mut plain).collect();
        let expected: Vec<_> = plains.iter().map(commitment::<E>).collect();
        let batch: Vec<_> = plains.iter().map(|plain| (plain.size, &plain.cells[..])).collect();
        let (uploaded, commitments) = key.commit_coefficients(&ring, &batch)?;
        assert_eq!(commitments, expected);
        plains.iter().zip(uploaded).try_for_each(|(plain, p)| plain.assert_is(p))?;
        let placed: Vec<_> =
            plains.iter().map(|plain| plain.place(&ring, random).unwrap()).collect();
        assert_eq!(key.commit_batch(&placed.iter().collect::<Vec<_>>())?, expected);
        Ok(())
    });
}

fn openings<E: ArkCurve>() {
    let (ring, key) = (Ring::new(&DEVICE).unwrap(), key::<E>((9, 9)));
    let verifier = key.verifying_key();
    let proof_of = |plain: &Plain<_>, point| {
        let [x, y, _] = plain.divide(Size::new(1, 1), point);
        Proof::<E> { x: commitment::<E>(&x), y: commitment::<E>(&y) }
    };
    for_all(24, vec(sizes(9), 0..4), |sizes, random| {
        let plains: Vec<_> = sizes.into_iter().map(|size| Plain::random(random, size)).collect();
        let all: Vec<_> = plains.iter().map(|plain| plain.place(&ring, random).unwrap()).collect();
        let (all, point) = (all.iter().collect::<Vec<_>>(), random.point());
        let commitments: Vec<_> = plains.iter().map(commitment::<E>).collect();
        let values: Vec<_> = plains.iter().map(|plain| plain.evaluate(point)).collect();
        if let Some(plain) = plains.first() {
            assert_eq!(
                key.open(all[0], commitments[0], point)?,
                (values[0], proof_of(plain, point))
            );
            verifier.verify(commitments[0], point, values[0], &proof_of(plain, point))?;
        }
        let weight = verifier.batch_challenge(&commitments, point, &values);
        let zero = Plain::from_fn((0, 0), |_, _| weight);
        let proof =
            proof_of(&plains.iter().rfold(zero, |sum, plain| plain.add(weight, &sum)), point);
        assert_eq!(key.open_batch(&all, &commitments, point)?, (values.clone(), proof));
        verifier.verify_batch(&commitments, point, &values, &proof)
    });
}

const UNEQUAL: &str = "invalid proof: the pairing equation does not hold";

fn a_changed_claim_is_rejected<E: ArkCurve>() {
    let (ring, key, random) = (Ring::new(&DEVICE).unwrap(), key::<E>((6, 5)), &mut Random(4));
    let (verifier, one) = (key.verifying_key(), E::ScalarField::ONE);
    let [p, q] = [(6, 5), (3, 4)].map(|size| Plain::dense(random, size).upload(&ring).unwrap());
    let (sent, point @ (x, y)) =
        (key.commit_batch(&[&p, &q]).unwrap(), (random.uniform(), random.uniform()));
    let moved = |point: Commitment<E>| (point + verifier.g1()).into();
    let changed = |Proof { x, y }: Proof<E>| {
        [Proof { x: moved(x), y }, Proof { x, y: moved(y) }, Proof { x: y, y: x }, Proof::default()]
    };

    assert_fails(key.open(&p, sent[1], point), "a commitment is not that of its polynomial");
    let (value, proof) = key.open(&p, sent[0], point).unwrap();
    let mut bytes = Vec::new();
    proof.serialize_compressed(&mut bytes).unwrap();
    let received = Proof::<E>::deserialize_compressed(&bytes[..]).unwrap();
    let rebuilt = VerifyingKey::<E>::new(verifier.g1(), verifier.g2()).unwrap();
    rebuilt.verify(sent[0], point, value, &received).unwrap();
    assert_fails(verifier.verify(sent[0], point, value + one, &proof), UNEQUAL);
    assert_fails(verifier.verify(sent[1], point, value, &proof), UNEQUAL);
    let (values, batch) = key.open_batch(&[&p, &q], &sent, point).unwrap();
    verifier.verify_batch(&sent, point, &values, &batch).unwrap();
    for point in [(x + one, y), (x, y + one), (y, x)] {
        assert_fails(verifier.verify(sent[0], point, value, &proof), UNEQUAL);
        assert_fails(verifier.verify_batch(&sent, point, &values, &batch), UNEQUAL);
    }
    for (proof, batch) in changed(proof).iter().zip(&changed(batch)) {
        assert_fails(verifier.verify(sent[0], point, value, proof), UNEQUAL);
        assert_fails(verifier.verify_batch(&sent, point, &values, batch), UNEQUAL);
    }
    for values in
        [[values[0] + one, values[1]], [values[0], values[1] + one], [values[1], values[0]]]
    {
        assert_fails(verifier.verify_batch(&sent, point, &values, &batch), UNEQUAL);
    }
    assert_fails(verifier.verify_batch(&[sent[1], sent[0]], point, &values, &batch), UNEQUAL);
    assert_fails(
        verifier.verify_batch(&sent, point, &values[..1], &batch),
        "1 values for 2 commitments",
    );
    let zero = E::ScalarField::ZERO;
    assert_fails(
        verifier.verify_batch_with(&sent, point, &values, &proof, zero),
        "a challenge of 0",
    );
}

/// The challenge depends on the values and on the commitments, so neither can be fitted to it.
fn errors_that_cancel_in_a_batch_are_rejected<E: ArkCurve>() {
    let (ring, key, random) = (Ring::new(&DEVICE).unwrap(), key::<E>((4, 4)), &mut Random(5));
    let [p, q] = [(); 2].map(|()| Plain::dense(random, (4, 4)).upload(&ring).unwrap());
    let (sent, point) =
        (key.commit_batch(&[&p, &q]).unwrap(), (random.uniform(), random.uniform()));
    let ((values, proof), verifier) =
        (key.open_batch(&[&p, &q], &sent, point).unwrap(), key.verifying_key());
    let (weight, g) = (verifier.batch_challenge(&sent, point, &values), verifier.g1());
    let false_values = [values[0] + weight, values[1] - E::ScalarField::ONE];
    let other_sent = [(sent[0] + g * weight).into(), (sent[1] - g).into()];
    for (sent, values) in [(&sent[..], &false_values[..]), (&other_sent, &values)] {
        verifier.verify_batch_with(sent, point, values, &proof, weight).unwrap();
        assert_fails(verifier.verify_batch(sent, point, values, &proof), UNEQUAL);
    }
}

/// With `y * H` at infinity, `Q_Y = G / y` would account for a value that is 1 too high.
fn a_variable_that_the_key_lacks_allows_no_forgery<E: ArkCurve>() {
    let (ring, key, random) = (Ring::new(&DEVICE).unwrap(), key::<E>((8, 1)), &mut Random(6));
    let (p, one) = (Plain::dense(random, (8, 1)).upload(&ring).unwrap(), E::ScalarField::ONE);
    let (sent, point, verifier) =
        (key.commit(&p).unwrap(), (random.uniform(), one), key.verifying_key());
    let (value, proof) = key.open(&p, sent, point).unwrap();
    verifier.verify(sent, point, value, &proof).unwrap();
    let forged = Proof { y: verifier.g1(), ..proof };
    assert_fails(verifier.verify(sent, point, value + one, &forged), "the key has no Y");
}

fn threads_share_a_key<E: ArkCurve>() {
    let key = &key::<E>((15, 9));
    std::thread::scope(|scope| {
        for seed in 0..4 {
            scope.spawn(move || {
                let plain = Plain::dense(&mut Random(seed), (8, 5));
                let p = plain.upload(&Ring::new(&DEVICE).unwrap()).unwrap();
                let found = key.commit(&(&p * &p).compute().unwrap()).unwrap();
                assert_eq!(found, commitment::<E>(&plain.mul(&plain)));
            });
        }
    });
}

#[test]
fn the_transcript_is_as_documented() {
    use ark_ff::PrimeField;
    let mut transcript = Transcript::new("demo");
    transcript.append("count", &258u16);
    let mut hasher = blake3::Hasher::new_derive_key("lockstep-kzg transcript 1");
    for part in [&b"protocol"[..], b"demo", b"count", &[2, 1], b"c", b""] {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    }
    let mut bytes = [0; 64];
    hasher.finalize_xof().fill(&mut bytes);
    let [first, second] = [(); 2].map(|()| transcript.challenge::<ark_bn254::Fr>("c"));
    assert_eq!(first, ark_bn254::Fr::from_le_bytes_mod_order(&bytes));
    assert_ne!(first, second);
}
