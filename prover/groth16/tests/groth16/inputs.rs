//! Damaged and mismatched keys and witnesses.

use lockstep_backend_api::Curve;
use lockstep_groth16::{
    Error, ProveOptions, ProvingKey, PublicSignals, Witness, WitnessKind, Zkey, prove_once,
};

use crate::case::{Case, assert_fails, cpu, set_u32, with_sections};

/// Offsets in the header section of a BN254 key.
const WIRES: usize = 72;
const PUBLIC: usize = 76;
const DOMAIN: usize = 80;
const ALPHA: usize = 84;

#[test]
fn a_file_cut_at_any_byte_is_truncated() {
    let case = Case::small(Curve::Bn254);
    for len in 4..case.zkey.len() {
        assert_fails(Zkey::from_bytes(case.zkey[..len].to_vec()), "the proving key: truncated");
    }
    for len in 4..case.wtns.len() {
        assert_fails(Witness::from_bytes(&case.wtns[..len]), "the witness: truncated");
    }
}

#[test]
fn foreign_files_are_recognised() {
    let case = Case::small(Curve::Bn254);
    assert_fails(
        Zkey::from_bytes(case.wtns),
        "it is a witness (.wtns); are the arguments swapped?",
    );
    assert_fails(Witness::from_bytes(&case.zkey), "it is a proving key (.zkey); are the arguments");
    for (bytes, expected) in [
        ("", "it is empty"),
        ("zk", "not a proving key"),
        ("r1cs\x01\0\0\0", "it is a constraint system"),
        ("ptau\x01\0\0\0", "it is a powers-of-tau file"),
        ("\0asm\x01\0\0\0", "it is a WebAssembly module"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("<!DOCTYPE html>", "failed download"),
        ("\u{feff} {\"a\": 1}", "it is JSON"),
        ("zkey\x02\0\0\0\0\0\0\0", "unknown format version 2"),
        ("zkey\x01\0\0\0\0\0\0\x7f", "it claims 2130706432 sections"),
    ] {
        assert_fails(Zkey::from_bytes(bytes), expected);
    }
}

#[test]
fn a_wrong_header_is_named() {
    let case = Case::small(Curve::Bn254);
    for (id, offset, value, expected) in [
        (1, 0, 2, "not a Groth16 key: it is a PLONK key"),
        (1, 0, 10, "it is an FFLONK key"),
        (1, 0, 3, "unknown protocol 3"),
        (2, 0, u32::MAX, "it claims a prime of 4294967295 bytes"),
        (2, 4, 1, "its curve is neither bn254 nor bls12-381"),
        (2, 40, 1, "its curve is neither"),
        (2, WIRES, 0, "1 public signals in 0 wires"),
        (2, WIRES, u32::MAX, "section 5 has 512 bytes where the header calls for 274877906880"),
        (2, PUBLIC, u32::MAX, "4294967295 public signals in 8 wires"),
        (2, PUBLIC, 2, "section 3 has 128 bytes"),
        (2, DOMAIN, 0, "domain size 0 is no power of two"),
        (2, DOMAIN, 12, "domain size 12 is no power of two"),
        (2, DOMAIN, 1 << 27, "section 9 has 512 bytes"),
        (2, DOMAIN, 1 << 28, "2^28 is too large: the limit on bn254 is 2^27"),
        (2, ALPHA, 1, "alpha1 is not on the curve"),
        (2, ALPHA + 28, u32::MAX, "alpha1 is not on the curve"),
        (3, 0, 1, "a point of IC is not on the curve"),
        (4, 0, u32::MAX, "section 4 has"),
        (4, 4, 2, "coefficient 0 lies outside the circuit (matrix 2, row 0, wire 0)"),
        (4, 8, 8, "(matrix 0, row 8, wire 0)"),
        (4, 12, 8, "(matrix 0, row 0, wire 8)"),
        (4, 44, u32::MAX, "coefficient 0 is not below the field's prime"),
    ] {
        assert_fails(case.with_key_section(id, set_u32(offset, value)).prove(), expected);
    }
    let at_infinity = case.with_key_section(2, |header| header[ALPHA..][..64].fill(0));
    assert_fails(at_infinity.prove(), "the point at infinity");
    assert_fails(case.with_key_section(2, |header| header.truncate(100)).prove(), "too short");
}

#[test]
fn a_missing_or_repeated_section_is_named() {
    let case = Case::small(Curve::Bn254);
    for id in 1..=9 {
        let missing = with_sections(&case.zkey, |all| all.retain(|(found, _)| *found != id));
        assert_fails(Zkey::from_bytes(missing), &format!("section {id} is missing"));
        let repeated = with_sections(&case.zkey, |all| all.push(all[id as usize - 1].clone()));
        assert_fails(Zkey::from_bytes(repeated), &format!("section {id} occurs twice"));
    }
}

#[test]
fn a_point_off_the_curve_blames_the_key_even_without_verification() {
    for &curve in Curve::ALL {
        let case = Case::small(curve);
        for id in 5..=9 {
            let damaged = case.with_key_section(id, |points| points[0] ^= 1);
            let (zkey, witness) = damaged.open().unwrap();
            let result = prove_once(&cpu(), &zkey, &witness, &ProveOptions::new().verify(false));
            assert_fails(
                result,
                "the proving key: damaged: one of its points is outside its group",
            );
        }
    }
}

#[test]
fn an_unreduced_coordinate_is_named() {
    for &curve in Curve::ALL {
        let (case, prime) = (Case::small(curve), curve.base_modulus().prime);
        for id in 5..=9 {
            let damaged = case.with_key_section(id, |points| {
                let last = points.len() - curve.base_bytes();
                points[last..].copy_from_slice(bytemuck::cast_slice(&prime));
            });
            let expected = format!("the proving key: damaged: a coordinate in section {id} is not");
            assert_fails(damaged.prove(), &expected);
        }
    }
}

#[test]
fn a_witness_of_another_length_or_field_is_refused() {
    let case = Case::small(Curve::Bn254);
    let key = ProvingKey::load(&cpu(), &case.open().unwrap().0).unwrap();
    for (log_size, wires) in [(2, 4), (4, 16)] {
        let other = Case::new(Curve::Bn254, log_size, WitnessKind::Dense).circuit.witness(0);
        let error = key.prove(&other).unwrap_err();
        assert!(matches!(error, Error::WitnessLength { found, expected: 8, .. } if found == wires));
    }
    let other = Case::small(Curve::Bls12381).circuit.witness(0);
    assert_fails(key.prove(&other), "field of bls12-381, but the proving key is a key for bn254");
    assert_fails(case.with_witness_section(1, set_u32(4, 0)).open(), "neither bn254 nor bls12-381");
    assert_fails(case.with_witness_section(1, set_u32(36, u32::MAX)).open(), "claims 4294967295");
}

#[test]
fn witness_values_must_be_reduced_and_start_with_one() {
    for &curve in Curve::ALL {
        let prime: [u8; 32] =
            bytemuck::cast_slice(&curve.scalar_field().modulus().prime).try_into().unwrap();
        let (mut one, mut largest) = ([0; 32], prime);
        (one[0], largest[0]) = (1, prime[0] - 1);
        Witness::from_values(curve, &[one, largest]).unwrap();
        for unreduced in [prime, [255; 32]] {
            let result = Witness::from_values(curve, &[one, largest, unreduced]);
            assert_fails(result, "the value of wire 2 is not below the field's prime");
        }
        for values in [&[][..], &[[0; 32]], &[largest, one], &[[1; 32]]] {
            assert_fails(Witness::from_values(curve, values), "wire 0 must hold 1");
        }
    }
}

#[test]
fn json_in_memory_has_the_limit_of_a_file() {
    // Zeros take no memory until they are written.
    let mut bytes = vec![0; (1 << 30) + 1];
    bytes[0] = b'[';
    assert_fails(Witness::from_bytes(&bytes), "it is over the limit of 1024 MiB");
    assert_fails(Witness::from_owner(bytes), "it is over the limit of 1024 MiB");
}

#[test]
fn a_json_witness_takes_the_curve_of_its_key() {
    for &curve in Curve::ALL {
        let case = Case::small(curve);
        let mut values =
            PublicSignals::from_le_bytes(case.circuit.witness(0).values()).to_decimal();
        let json = |values: &[String]| Case { wtns: format!("{values:?}").into(), ..case.clone() };
        assert_eq!(json(&values).prove().unwrap(), case.prove().unwrap());

        let (witness, mut wtns) = (json(&values).open().unwrap().1, Vec::new());
        assert!(witness.curve().is_none() && witness.write(&mut wtns).is_err());
        witness.over(curve).unwrap().write(&mut wtns).unwrap();
        assert_eq!(wtns, case.wtns);

        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, json(&values).wtns).unwrap();
        let witness = Witness::open_for(&file, &case.open().unwrap().0).unwrap();
        assert_eq!(witness.curve(), Some(curve));

        let prime = curve.scalar_field().modulus().prime;
        values[7] = num_bigint::BigUint::from_bytes_le(bytemuck::cast_slice(&prime)).to_string();
        assert_fails(json(&values).prove(), "the value of wire 7 is not below the field's prime");
        assert_fails(json(&values[..7]).prove(), "it has 7 values");
    }
}

#[test]
fn a_bad_json_witness_is_refused_without_its_values() {
    for (rest, expected) in [
        ("-987654]", "wire 1 is not a non-negative integer"),
        ("987654.0]", "wire 1 is not a non-negative integer"),
        ("\"987654n\"]", "wire 1 is not a non-negative integer"),
        ("[987654]]", "wire 1 is not a non-negative integer"),
        (&format!("987654{}]", "0".repeat(72)), "wire 1 is not below the field's prime"),
        ("\"987654", "truncated"),
        ("987654,]", "malformed JSON: trailing comma at line 1"),
        ("1] 987654", "malformed JSON: trailing characters"),
    ] {
        let error = Witness::from_bytes(format!("[1, {rest}").as_bytes()).unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("987654"), "{error}");
    }
    for text in ["[]", "[0]", "[\"2\", 1]"] {
        assert_fails(Witness::from_bytes(text.as_bytes()), "wire 0 must hold 1");
    }
    let largest = format!(r#"["\u0031", " 0x{} "]"#, "f".repeat(64));
    assert_eq!(Witness::from_bytes(largest.as_bytes()).unwrap().values()[1], [255; 32]);
}
