//! Backends that get the operations of a STARK nearly right.

use std::cmp::Reverse;

use lockstep_backend_api::raw::{Op, Stepping};
use lockstep_backend_api::{Device, ExtScalar, Extension, Field, Hash, MerkleOptions, Scalar};
use lockstep_conformance::{Level, Suite};

use crate::wrapper::{Fault, OnCpu};
use crate::{fails, passes};

/// A backend that changes the arguments of each operation.
fn misreading(change: fn(&mut Op<'_>)) -> Device {
    let fault = Fault::in_submit(move |sound, op| {
        let mut op = op.clone();
        change(&mut op);
        sound.submit(&op)
    });
    fault.device()
}

#[test]
fn one_wrong_bit_fails_every_operation() {
    let fault = Fault::in_submit(|sound, op| {
        sound.submit(op)?;
        match op {
            Op::Copy { .. } => Ok(()),
            _ => sound.edit(op.outputs()[0], |bytes| bytes[0] ^= 1),
        }
    });
    let device = fault.device();
    let families = "inverse_extension scan gather merkle fold barycentric deep grind map_rows lde";
    for family in families.split(' ') {
        let suite = Suite::new(Level::Tiny).filter(format!("^{family}/koalabear"));
        let cases = suite.filter(format!("^{family}/goldilocks")).run(&device, &mut |_| {}).cases;
        assert!(!cases.is_empty(), "{family}");
        for case in cases {
            let empty = ["/0x", "x0", "no-columns"].iter().any(|part| case.name.contains(part));
            assert!(
                empty || case.name.ends_with("/0") || case.outcome.name() == "failed",
                "{case}"
            );
        }
    }
}

#[test]
fn matrices_of_one_height_that_change_places_fail() {
    let device = misreading(|op| {
        let Op::Merkle(merkle) = op else { return };
        merkle.inputs.sort_by_key(|input| (Reverse(input.layout.rows), input.layout.columns));
    });
    passes(&device, "^merkle/babybear/keccak256/every-height/16$");
    fails(
        &device,
        "merkle/babybear/keccak256/mixed-heights/16",
        &["Natural: the nodes differs at row 0"],
    );
}

#[test]
fn leaves_in_the_wrong_byte_order_fail() {
    let fault = Fault::in_submit(|sound, op| {
        let Op::Merkle(merkle) = op else { return sound.submit(op) };
        let (mut merkle, options) = (merkle.clone(), merkle.options);
        let options = MerkleOptions::new(Hash::Keccak256).order(options.order);
        merkle.options = &options;
        sound.submit(&Op::Merkle(merkle))
    });
    let device = fault.device();
    passes(&device, "^merkle/goldilocks/keccak256/width/17$");
    fails(&device, "merkle/goldilocks/keccak256-big-endian/width/17", &["the nodes differs"]);
}

#[test]
fn one_cubic_extension_in_place_of_the_other_fails() {
    let device = misreading(|op| {
        let Op::Fold(fold) = op else { return };
        let beta = fold.beta;
        fold.beta = ExtScalar::from_fn(Extension::Goldilocks3, |j| beta.words()[j]);
    });
    passes(&device, "^fold/goldilocks3/2^4-by-4$");
    fails(&device, "fold/goldilocks3-binomial/2^4-by-4", &["the output differs at row 0"]);
}

#[test]
fn a_forgotten_addend_fails() {
    let device = misreading(|op| {
        let Op::Fold(fold) = op else { return };
        fold.addend = None;
    });
    fails(&device, "fold/babybear4/2^3-by-8", &["with an addend: the output differs"]);
}

#[test]
fn a_forgotten_total_fails() {
    let device = misreading(|op| {
        let Op::Scan(scan) = op else { return };
        scan.total = None;
    });
    fails(&device, "scan/goldilocks2/product/33x3", &["the total differs", "never written"]);
}

#[test]
fn a_sub_coset_that_starts_at_row_0_fails() {
    let device = misreading(|op| {
        let Op::MapRows(map) = op else { return };
        map.steppings
            .iter_mut()
            .for_each(|stepping| *stepping = Stepping { first: 0, ..*stepping });
    });
    passes(&device, "^map_rows/goldilocks/constraints/257$");
    fails(&device, "map_rows/goldilocks/stepped/64", &["output 0 differs at row 0, column 3"]);
}

#[test]
fn a_valid_witness_that_is_not_the_smallest_fails() {
    let fault = Fault::in_submit(|sound, op| match op {
        Op::Grind(grind) if grind.bits == 0 => {
            sound.write(grind.output, Scalar::from_u64(Field::Goldilocks, 1).stored())
        }
        _ => sound.submit(op),
    });
    fails(&fault.device(), "grind/goldilocks/keccak256/bits/0", &["the witness differs"]);
}

#[test]
fn a_search_that_misses_the_last_column_fails() {
    let device = misreading(|op| {
        let Op::FindNonzero { input, .. } = op else { return };
        input.layout.columns -= 1;
    });
    passes(&device, "^find_nonzero/babybear/last-row/257x3$");
    fails(&device, "find_nonzero/babybear/first-row/257x3", &["the range's start and end differs"]);
}

#[test]
fn goldilocks_words_that_are_left_unreduced_fail() {
    let fault = Fault::in_submit(|sound, op| {
        sound.submit(op)?;
        sound.edit(op.outputs()[0], |bytes| {
            for word in bytes.as_chunks_mut().0 {
                let value = u64::from_le_bytes(*word);
                *word = value.checked_add(0xFFFF_FFFF_0000_0001).unwrap_or(value).to_le_bytes();
            }
        })
    });
    fails(&fault.device(), "map_rows/goldilocks/edge-pairs", &["found 0xffffffff00000001"]);
}
