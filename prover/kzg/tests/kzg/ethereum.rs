//! With one column and Ethereum's set-up, commitments and openings are those of c-kzg.

use std::path::Path;
use std::process::Command;

use ark_bls12_381::{Bls12_381, Fr, G1Affine, G2Affine};
use ark_ec::AffineRepr;
use ark_ff::{AdditiveGroup, BigInteger, Field, PrimeField};
use ark_serialize::{CanonicalDeserialize, CanonicalSerialize};
use c_kzg::{Blob, Bytes32, Bytes48};
use lockstep_kzg::{CommitKey, Grid, Matrix, Polynomial, ReferenceString, Ring};
use serde_json::Value;

use crate::case::{DEVICE, Random};

const LEN: usize = c_kzg::FIELD_ELEMENTS_PER_BLOB;

fn cargo(arguments: &[&str]) -> String {
    let output = Command::new(env!("CARGO")).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The set-up that c-kzg ships. Its interface hides the points, so they come from its sources.
fn trusted_setup() -> String {
    let path = std::env::var_os("LOCKSTEP_TRUSTED_SETUP").map(Into::into).unwrap_or_else(|| {
        let version = cargo(&["-vV"]);
        let host = version.lines().find_map(|line| line.strip_prefix("host: ")).unwrap();
        let metadata = cargo(&["metadata", "--format-version=1", "--filter-platform", host]);
        let metadata: Value = serde_json::from_str(&metadata).unwrap();
        let mut packages = metadata["packages"].as_array().unwrap().iter();
        let manifest =
            &packages.find(|package| package["name"] == "c-kzg").unwrap()["manifest_path"];
        Path::new(manifest.as_str().unwrap()).with_file_name("src/trusted_setup.txt")
    });
    std::fs::read_to_string(path).unwrap()
}

fn decompress<P: CanonicalDeserialize>(hex: &str) -> P {
    let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    let bytes: Vec<_> = (0..hex.len()).step_by(2).map(byte).collect();
    P::deserialize_compressed_unchecked(&bytes[..]).unwrap()
}

/// After two counts come the Lagrange points, the powers in G2, and those in G1.
fn ethereum() -> ReferenceString<Bls12_381> {
    let text = trusted_setup();
    let lines: Vec<_> = text.split_whitespace().collect();
    let g2 = [0, 1].map(|power| decompress::<G2Affine>(lines[2 + LEN + power]));
    let points = lines[lines.len() - LEN..].iter().map(|line| decompress(line)).collect();
    ReferenceString::univariate(points, g2).unwrap()
}

fn scalar(value: Fr) -> Bytes32 {
    Bytes32::from_bytes(&value.into_bigint().to_bytes_be()).unwrap()
}

fn point(point: G1Affine) -> Bytes48 {
    let mut bytes = [0; 48];
    point.serialize_compressed(&mut bytes[..]).unwrap();
    bytes.into()
}

#[test]
fn commitments_and_openings_equal_those_of_c_kzg_which_verifies_them() {
    let (theirs, reference) = (c_kzg::ethereum_kzg_settings(0), ethereum());
    assert!(!reference.is_insecure());
    let (key, ring) = (CommitKey::load(&DEVICE, &reference).unwrap(), Ring::new(&DEVICE).unwrap());
    let mut grid = Grid::<Fr>::from_generator((LEN, 1), 7).unwrap();
    grid.x = grid.x.bit_reversed();

    let random = &mut Random(7);
    let blobs: [Vec<Fr>; 4] = [
        (0..LEN).map(|_| random.uniform()).collect(),
        (0..LEN).map(|index| Fr::from(index == 5)).collect(),
        vec![-Fr::ONE; LEN],
        vec![Fr::ZERO; LEN],
    ];
    for values in blobs {
        let blob: Vec<u8> = values.iter().flat_map(|&value| *scalar(value)).collect();
        let blob = Blob::from_bytes(&blob).unwrap();
        let values = Matrix::from_values(&ring, LEN, 1, &values).unwrap();
        let polynomial = Polynomial::from_evaluations(&values, &grid).unwrap();
        let commitment = key.commit(&polynomial).unwrap();
        assert_eq!(point(commitment), theirs.blob_to_kzg_commitment(&blob).unwrap().to_bytes());

        for z in [random.uniform(), grid.x.point(5), Fr::ZERO] {
            let (value, proof) = key.open(&polynomial, commitment, (z, Fr::ZERO)).unwrap();
            let (their_proof, their_value) = theirs.compute_kzg_proof(&blob, &scalar(z)).unwrap();
            assert_eq!((point(proof.x), scalar(value)), (their_proof.to_bytes(), their_value));
            assert!(proof.y.is_zero());
            for (claim, is_true) in [(value, true), (value + Fr::ONE, false)] {
                let (sent, quotient) = (point(commitment), point(proof.x));
                let verdict = theirs.verify_kzg_proof(&sent, &scalar(z), &scalar(claim), &quotient);
                let ours = key.verifying_key().verify(commitment, (z, Fr::ZERO), claim, &proof);
                assert_eq!((verdict.unwrap(), ours.is_ok()), (is_true, is_true));
            }
        }
    }
}
