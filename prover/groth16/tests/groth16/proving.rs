//! Proving with good inputs.

use std::thread;

use lockstep_backend_api::Curve;
use lockstep_groth16::{
    Error, LoadOptions, ProveOptions, ProvingKey, Timings, Witness, WitnessKind, prove_once,
};

use crate::case::{Case, Random, assert_fails, cpu, fixed_blinding, with_sections};

fn resident(case: &Case) -> ProvingKey {
    ProvingKey::load(&cpu(), &case.open().unwrap().0).unwrap()
}

#[test]
fn one_key_proves_many_witnesses_from_many_threads() {
    for &curve in Curve::ALL {
        let case = Case::new(curve, 6, WitnessKind::Bits);
        let key = resident(&case);
        let prove = |seed| key.prove_with(&case.circuit.witness(seed), &fixed_blinding()).unwrap();
        let together = thread::scope(|scope| {
            [0, 1, 2, 3, 4, 5]
                .map(|seed| scope.spawn(move || prove(seed)))
                .map(|t| t.join().unwrap())
        });
        for (seed, (proof, public)) in together.iter().enumerate() {
            case.key.verify(public, proof).unwrap();
            assert_eq!(prove(seed as u64).0, *proof);
            assert_fails(case.key.verify(&together[(seed + 1) % 6].1, proof), "does not prove");
        }
    }
}

#[test]
fn blinding_is_fresh_in_every_point() {
    let case = Case::small(Curve::Bn254);
    let (key, witness) = (resident(&case), case.circuit.witness(0));
    let [first, second] = [(); 2].map(|()| {
        serde_json::from_str::<serde_json::Value>(&key.prove(&witness).unwrap().0.to_json())
            .unwrap()
    });
    for point in ["pi_a", "pi_b", "pi_c"] {
        assert_ne!(first[point], second[point], "{point}");
    }
}

#[test]
fn every_way_of_proving_gives_the_same_bytes() {
    for &curve in Curve::ALL {
        let case = Case::new(curve, 7, WitnessKind::Dense);
        let (expected, (zkey, witness)) = (case.prove().unwrap(), case.open().unwrap());
        let device = cpu();
        device.meter().set_poison(true);
        assert_eq!(case.prove_on(&device).unwrap(), expected);
        for table_bytes in [0, 1, u64::MAX] {
            let options = LoadOptions::new().table_bytes(table_bytes);
            let key = ProvingKey::load_with(&device, &zkey, &options).unwrap();
            for options in
                [fixed_blinding().verify(false), fixed_blinding().observer(Timings::new())]
            {
                assert_eq!(key.prove_with(&witness, &options).unwrap(), expected);
            }
        }
    }
}

#[test]
fn extreme_blinding_factors_give_valid_proofs() {
    let case = Case::small(Curve::Bn254);
    let (key, witness) = (resident(&case), case.circuit.witness(0));
    for (r, s) in [(0, 0), (0, 255), (255, 0)] {
        let options = ProveOptions::new().insecure_fixed_blinding([r; 32], [s; 32]);
        let (proof, public) = key.prove_with(&witness, &options).unwrap();
        case.key.verify(&public, &proof).unwrap();
    }
}

#[test]
fn only_the_witness_goes_to_the_device_and_only_five_points_come_back() {
    let case = Case::new(Curve::Bn254, 8, WitnessKind::Dense);
    let (key, timings) = (resident(&case), Timings::new());
    let options = ProveOptions::new().observer(timings.clone());
    key.prove_with(&case.circuit.witness(0), &options).unwrap();
    let traffic: Vec<_> =
        timings.take().iter().map(|p| (p.name, p.h2d_bytes, p.d2h_bytes)).collect();
    let expected = [
        ("witness", 256 * 32, 0),
        ("constraints", 0, 0),
        ("quotient", 0, 0),
        ("msm", 0, 4 * 64 + 128),
        ("assemble and verify", 0, 0),
    ];
    assert_eq!(traffic, expected);
}

#[test]
fn sections_may_come_in_any_order_and_unknown_ones_are_skipped() {
    let case = Case::small(Curve::Bn254);
    let rearrange = |file| {
        with_sections(file, |sections| {
            sections.retain(|(id, _)| *id != 10);
            sections.insert(1, (77, vec![1, 2, 3]));
            sections.reverse();
        })
    };
    let changed = Case { zkey: rearrange(&case.zkey), wtns: rearrange(&case.wtns), ..case.clone() };
    assert_eq!(changed.prove().unwrap(), case.prove().unwrap());
}

#[test]
fn coefficients_may_come_in_any_order() {
    // Large enough for the records to span several reads.
    let case = Case::new(Curve::Bn254, 12, WitnessKind::Bits);
    let expected = case.prove().unwrap();
    let reversed = case.with_key_section(4, |bytes| bytes[4..].as_chunks_mut::<44>().0.reverse());
    assert_eq!(reversed.prove().unwrap(), expected);
    let shuffled = case.with_key_section(4, |bytes| {
        let (records, mut random) = (bytes[4..].as_chunks_mut::<44>().0, Random(1));
        (1..records.len()).for_each(|index| records.swap(index, random.below(index + 1)));
    });
    assert_eq!(shuffled.prove().unwrap(), expected);
}

#[test]
fn any_wrong_wire_is_an_error_unless_verification_is_off() {
    for &curve in Curve::ALL {
        let (case, device) = (Case::small(curve), cpu());
        let (zkey, good) = case.open().unwrap();
        for wire in 1..good.values().len() {
            let mut values = good.values().to_vec();
            values[wire][0] ^= 1;
            let bad = Witness::from_values(curve, &values).unwrap();
            let error = prove_once(&device, &zkey, &bad, &ProveOptions::new()).unwrap_err();
            assert!(matches!(error, Error::Unsatisfied { .. }), "wire {wire}: {error}");
            let unchecked = ProveOptions::new().verify(false);
            let (proof, public) = prove_once(&device, &zkey, &bad, &unchecked).unwrap();
            assert_fails(case.key.verify(&public, &proof), "does not prove");
        }
    }
}

#[test]
fn debug_output_shows_no_secret() {
    let witness = Case::small(Curve::Bn254).circuit.witness(0);
    assert_eq!(format!("{witness:?}"), "Witness { curve: Some(Bn254), wires: 8, .. }");
    assert_eq!(format!("{:?}", fixed_blinding()), "ProveOptions { verify: true, .. }");
}
