//! Constraint systems, and the witnesses that fail them.

use lockstep_backend_api::Curve;
use lockstep_groth16::{Error, R1cs, TestCircuit, Witness, WitnessKind};

use crate::case::{assert_fails, set_u32, with_section, with_sections};

fn circuit(curve: Curve, log_size: u32, kind: WitnessKind) -> (Vec<u8>, Witness) {
    let (circuit, mut bytes) = (TestCircuit::new(curve, log_size, kind).unwrap(), Vec::new());
    circuit.write_r1cs(&mut bytes).unwrap();
    (bytes, circuit.witness(3))
}

#[test]
fn the_first_failing_constraint_is_named() {
    for (&curve, kind) in Curve::ALL.iter().zip([WitnessKind::Dense, WitnessKind::Bits]) {
        // It is longer than one read, and circom puts the header after the constraints.
        let (bytes, witness) = circuit(curve, 11, kind);
        let r1cs = R1cs::from_bytes(with_sections(&bytes, |all| all.reverse())).unwrap();
        assert_eq!((r1cs.curve(), r1cs.wires(), r1cs.constraints()), (curve, 2048, 2046));
        r1cs.check(&witness).unwrap();
        for wire in [2, 1001, 2047] {
            let mut values = witness.values().to_vec();
            (values[wire][0], values[2047][1]) = (values[wire][0] ^ 2, values[2047][1] ^ 1);
            let error = r1cs.check(&Witness::from_values(curve, &values).unwrap()).unwrap_err();
            assert!(
                matches!(error, Error::Constraint { index, .. } if index == wire - 2),
                "{error}"
            );
        }
    }
}

#[test]
fn the_error_lists_wires_and_no_values() {
    let (bytes, witness) = circuit(Curve::Bn254, 3, WitnessKind::Dense);
    let mut values = witness.values().to_vec();
    values[5][0] ^= 1;
    let wrong = Witness::from_values(Curve::Bn254, &values).unwrap();
    assert_eq!(
        R1cs::from_bytes(bytes).unwrap().check(&wrong).unwrap_err().to_string(),
        "the witness: it fails constraint 3 of the constraint system, counted from 0, on wires 4, 5"
    );
}

#[test]
fn damage_and_foreign_witnesses_are_named() {
    let (bytes, witness) = circuit(Curve::Bn254, 3, WitnessKind::Dense);
    let check = |bytes: Vec<u8>, witness: &Witness| R1cs::from_bytes(bytes)?.check(witness);
    for (id, offset, value, expected) in [
        (1, 4, 0, "neither bn254 nor bls12-381"),
        (1, 36, 9, "it has 8 values, but the constraint system is for a circuit of 9 wires"),
        (1, 60, 5, "it holds more constraints than it claims"),
        (1, 60, 7, "a section is too short"),
        (1, 60, 1000, "it claims 1000 constraints"),
        (2, 4, 8, "constraint 0 has wire 8, which lies outside the circuit"),
        (2, 36, u32::MAX, "a coefficient of constraint 0 is not below"),
    ] {
        assert_fails(check(with_section(&bytes, id, set_u32(offset, value)), &witness), expected);
    }
    for len in 4..bytes.len() {
        assert_fails(R1cs::from_bytes(bytes[..len].to_vec()), "truncated");
    }
    let (_, other) = circuit(Curve::Bls12381, 3, WitnessKind::Dense);
    assert_fails(check(bytes, &other), "but the constraint system is a circuit for bn254");
}
