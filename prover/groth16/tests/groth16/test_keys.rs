//! The synthetic circuits.

use lockstep_backend_api::Curve;
use lockstep_groth16::{TestCircuit, WitnessKind};

use crate::case::{Case, assert_fails, with_sections};

fn proves_at(log_sizes: impl Iterator<Item = u32> + Clone) {
    for &curve in Curve::ALL {
        for kind in [WitnessKind::Dense, WitnessKind::Bits] {
            for log_size in log_sizes.clone() {
                let case = Case::new(curve, log_size, kind);
                let (zkey, _) = case.open().unwrap();
                let shape = (zkey.wires(), zkey.domain_size(), zkey.public_signals());
                assert_eq!(shape, (1 << log_size, 1 << log_size, 1));
                assert_eq!(zkey.bytes(), case.circuit.zkey_bytes());
                assert_eq!(zkey.verifying_key().unwrap().to_json(), case.key.to_json());
                let (proof, public) = case.prove().unwrap();
                case.key.verify(&public, &proof).unwrap();
            }
        }
    }
}

#[test]
fn small_sizes_prove() {
    proves_at(2..=6);
}

#[test]
#[ignore = "slow"]
fn slow_larger_sizes_prove() {
    proves_at(7..=18);
}

#[test]
fn dense_wires_are_full_size_and_all_occur_in_a_and_b() {
    let case = Case::new(Curve::Bn254, 8, WitnessKind::Dense);
    let witness = case.circuit.witness(0);
    assert!(witness.values()[1..].iter().all(|value| value[28..] != [0; 4]));
    with_sections(&case.zkey, |sections| {
        for (id, points) in sections.iter().filter(|(id, _)| (5..=9).contains(id)) {
            assert!(!points.as_chunks().0.contains(&[0; 64]), "infinity in section {id}");
        }
    });
}

#[test]
fn nine_bits_wires_in_ten_are_zero_or_one() {
    let witness = TestCircuit::new(Curve::Bn254, 14, WitnessKind::Bits).unwrap().witness(0);
    let share = |bit: u8| {
        let is_bit = |value: &&[u8; 32]| value[0] == bit && value[1..] == [0; 31];
        witness.values().iter().filter(is_bit).count() as f64 / 16384.0
    };
    assert!((share(0) + share(1) - 0.9).abs() < 0.001);
    assert!((share(0) - share(1)).abs() < 0.03);
}

#[test]
fn sizes_out_of_range_are_refused() {
    for log_size in [0, 1, 28, u32::MAX] {
        assert_fails(TestCircuit::new(Curve::Bn254, log_size, WitnessKind::Dense), "2 to 27");
    }
}

#[test]
fn a_witness_of_bits_is_estimated_to_be_cheaper() {
    let case = Case::new(Curve::Bn254, 11, WitnessKind::Bits);
    let (zkey, bits) = case.open().unwrap();
    let dense = TestCircuit::new(Curve::Bn254, 11, WitnessKind::Dense).unwrap().witness(0);
    assert!(2 * zkey.products(&bits) < zkey.products(&dense));
}
