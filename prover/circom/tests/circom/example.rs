//! The example's generator, and files that are none.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::LazyLock;
use std::{fs, thread};

use lockstep_backend_api::Curve;
use lockstep_circom::{Error, Generator, Options};
use lockstep_groth16::Zkey;

use crate::toolchain::{variable, wtns};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/sudoku");
const SOLUTION: &str = r#""solution": [[1, 3, 2, 4], [4, 2, 3, 1], [2, 4, 1, 3], [3, 1, 4, 2]]"#;
const PUZZLE: &str = r#""puzzle": [1, 0, 0, 0, 0, 0, 3, 0, 0, 4, 0, 0, 0, 0, 0, 2]"#;
/// Stands for a secret.
const SECRET: &str = "424242";

static SUDOKU: LazyLock<Generator> = LazyLock::new(|| {
    let key = Zkey::open(Path::new(EXAMPLE).join("circuit.zkey")).unwrap();
    Generator::for_key(variable("LOCKSTEP_SUDOKU_WASM"), &key).unwrap()
});

fn file(name: &str) -> Vec<u8> {
    fs::read(Path::new(EXAMPLE).join(name)).unwrap()
}

fn solve(json: impl AsRef<[u8]>) -> Result<Vec<u8>, Error> {
    wtns(&SUDOKU, json, &Options::new())
}

/// The input, with the solution's last 4 written as `four`.
fn spelled(four: &str) -> String {
    format!("{{{PUZZLE}, {}}}", SOLUTION.replace("4, 2]]", &format!("{four}, 2]]")))
}

#[track_caller]
fn refused(json: impl AsRef<[u8]>, expected: &str) {
    let error = solve(json).unwrap_err();
    assert!(matches!(error, Error::Input(_)), "{error:?}");
    assert!(error.to_string().contains(expected), "{error} lacks {expected:?}");
    assert!(!format!("{error} {error:?}").contains(SECRET), "{error}");
}

#[test]
#[ignore = "needs the example's generator, which scripts/tools.sh compiles"]
fn wasm_threads_share_a_generator() {
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                for _ in 0..10 {
                    assert!(matches!(solve(spelled("2")), Err(Error::Unsatisfied(_))));
                    assert!(solve(file("input.json")).unwrap() == file("witness.wtns"));
                }
            });
        }
    });
}

#[test]
#[ignore = "needs the example's generator, which scripts/tools.sh compiles"]
fn wasm_every_spelling_of_a_number_gives_the_same_witness() {
    let prime: num_bigint::BigInt =
        "21888242871839275222246405745257275088548364400416034343698204186575808495617"
            .parse()
            .unwrap();
    let huge: num_bigint::BigInt = prime.pow(40) + 4;
    let negative: num_bigint::BigInt = 4 - &prime;
    let large = [
        huge.to_string(),
        negative.to_string(),
        format!("\"{negative}\""),
        format!("\"{huge:#X}\""),
        format!("\"{negative:#x}\""),
    ];
    let bare = ["4.0", "4e0", "40E-1", "0.04e+2", "[[4]]"];
    let quoted = ["4", "004", " +4 ", "0x4", "0X04", "0o4", "0b100", "\\u0034", "4\\n"];
    let quoted = quoted.map(|text| format!("\"{text}\""));
    for four in large.iter().chain(&quoted).map(String::as_str).chain(bare) {
        assert!(solve(spelled(four)).unwrap() == file("witness.wtns"), "{four}");
    }
    for zero in ["false", "-0", "0e99", "-0.0", "\"-0\""] {
        let json = spelled("4").replace("[1, 0,", &format!("[true, {zero},"));
        assert!(solve(json).unwrap() == file("witness.wtns"), "{zero}");
    }
}

#[test]
#[ignore = "needs the example's generator, which scripts/tools.sh compiles"]
fn wasm_every_encoding_gives_the_same_witness() {
    let text = format!("\u{feff}{{\r\n\t{SOLUTION},\r\n\t{PUZZLE}\r\n}}\r\n");
    let utf16 = |unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect();
    for bytes in [text.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        assert!(solve(bytes).unwrap() == file("witness.wtns"));
    }
}

#[test]
#[ignore = "needs the example's generator, which scripts/tools.sh compiles"]
fn wasm_a_bad_value_is_placed_and_not_shown() {
    let place = r#"the value at index 14 of signal "solution""#;
    for (value, why) in [
        ("null", "is null"),
        ("\"\"", "has no digits"),
        ("\"-\"", "has no digits"),
        ("\"0x\"", "is not an integer"),
        ("\"424242n\"", "is not an integer"),
        ("\"424242.0\"", "is not an integer"),
        ("\"424242\\\"\"", "is not an integer"),
        ("424242.5", "is not a whole number"),
        ("4.0000000000000000000424242", "is not a whole number"),
        ("424242e30", "is in floating point"),
        ("424242e999", "is in floating point"),
        (r#"{"x": 424242}"#, "is an object"),
    ] {
        refused(spelled(value), &format!("{place} {why}"));
    }
}

#[test]
#[ignore = "needs the example's generator, which scripts/tools.sh compiles"]
fn wasm_the_signals_must_be_the_circuits() {
    refused(spelled("424242, 424242"), r#""solution" has too many values: 17 in place of 16"#);
    refused(spelled("[]"), r#""solution" has too few values: 15 in place of 16"#);
    refused(format!("{{{PUZZLE}}}"), "takes 32 values, and 16 are given, for puzzle");
    refused("{}", "0 are given, for no signal");
    refused(format!("{{{PUZZLE}, {PUZZLE}}}"), r#""puzzle" is given twice"#);
    refused(format!(r#"{{{PUZZLE}, {SOLUTION}, "hint": 424242}}"#), r#""hint" is not an input"#);
    refused(r#"{"hint": [{"a\n": 424242}]}"#, r#""hint[0].a\n" is not an input"#);
}

#[test]
#[ignore = "needs the example's generator, which scripts/tools.sh compiles"]
fn wasm_what_is_no_input_is_refused() {
    refused("", "it is empty");
    refused(spelled("424242x"), "malformed JSON: expected `,` or `]` at line 1 column");
    refused("\"424242\"", "must be a JSON object");
    refused("[424242]", "must be a JSON object");
    refused(file("circuit.zkey"), "it is a proving key");
    refused(r#"{"\ud800": 424242}"#, "not valid Unicode");
    refused(format!(r#"{{"{}": 1}}"#, "a".repeat(2000)), "a name is longer");
    let deep = 100_000;
    refused(spelled(&format!("{}4{}", "[".repeat(deep), "]".repeat(deep))), "nests more than 32");
    refused(format!("{}4{}", r#"{"a":"#.repeat(deep), "}".repeat(deep)), "nests more than 32");
}

#[test]
#[ignore = "needs the example's generator, which scripts/tools.sh compiles"]
fn wasm_damaged_inputs_give_an_error_or_the_witness() {
    let input = file("input.json");
    for at in 0..input.len() {
        for byte in *b"\"[]{},:-.e\\\xff" {
            let mut damaged = input.clone();
            damaged[at] = byte;
            match solve(&damaged) {
                Ok(witness) => assert!(witness == file("witness.wtns"), "{at} {byte}"),
                Err(error) => assert!(matches!(error, Error::Input(_) | Error::Unsatisfied(_))),
            }
        }
    }
}

#[test]
#[ignore = "needs the example's generator, which scripts/tools.sh compiles"]
fn wasm_a_failed_assertion_is_placed_and_shows_no_value() {
    assert_eq!(
        solve(spelled(SECRET)).unwrap_err().to_string(),
        "the input does not satisfy the circuit: an assertion failed in template Sudoku_0 at line 21"
    );
}

#[test]
#[ignore = "needs the example's generator, which scripts/tools.sh compiles"]
fn wasm_a_run_that_cannot_start_says_why() {
    let run = |options: Options<'_>| wtns(&SUDOKU, file("input.json"), &options).unwrap_err();
    assert!(matches!(run(Options::new().memory_limit(1 << 16)), Error::MemoryLimit(65536)));
    assert!(matches!(run(Options::new().checkpoint(&|| ControlFlow::Break(()))), Error::Cancelled));
    let estimate = Options::new().memory_limit(SUDOKU.memory_bytes());
    assert!(wtns(&SUDOKU, file("input.json"), &estimate).is_ok());
}

/// Why a file is refused as a generator.
fn open(bytes: &[u8], curve: Curve) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("generator");
    fs::write(&path, bytes).unwrap();
    Generator::open(path, curve).unwrap_err().to_string()
}

#[test]
fn what_is_no_generator_is_refused() {
    for (bytes, expected) in [
        (&b""[..], "it is empty"),
        (&file("circuit.zkey"), "it is a proving key"),
        (b"#!/bin/sh\n", "neither a WebAssembly module nor an executable"),
        (b"\0asm\x01\0\0\0", "it lacks `memory`"),
        #[cfg(unix)]
        (b"\x7fELF", "generator.dat beside it"),
    ] {
        let error = open(bytes, Curve::Bn254);
        assert!(error.contains(expected), "{error} lacks {expected:?}");
    }
}

#[test]
#[ignore = "needs the example's generator, which scripts/tools.sh compiles"]
fn wasm_a_module_that_is_cut_or_for_another_field_is_refused() {
    let module = fs::read(variable("LOCKSTEP_SUDOKU_WASM")).unwrap();
    assert!(open(&module[..module.len() / 2], Curve::Bn254).contains("cannot compile it"));
    assert!(open(&module, Curve::Bls12381).contains("not over the field of bls12-381"));
}

#[test]
#[cfg(unix)]
fn the_generator_is_found_beside_its_key() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    for (added, expected) in [
        ("a.1", None),
        ("a.1_js/a.1.wasm", Some("a.1_js/a.1.wasm")),
        ("a.1.wasm", Some("a.1.wasm")),
        ("a.1_cpp/a.1.dat", Some("a.1.wasm")),
        ("a.1_cpp/a.1", Some("a.1_cpp/a.1")),
        ("a.1.dat", Some("a.1")),
    ] {
        fs::create_dir_all(path(added).parent().unwrap()).unwrap();
        fs::write(path(added), "").unwrap();
        assert_eq!(Generator::find(path("a.1.zkey")), expected.map(path));
    }
}
