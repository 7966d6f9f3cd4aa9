//! Both kinds of generator, fresh from circom, give the bytes that snarkjs gives, and keep limits.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::time::Duration;
use std::{fs, thread};

use lockstep_backend_api::Curve;
use lockstep_circom::{Error, Generator, Options};
use lockstep_groth16::Zkey;

use crate::toolchain::{Circuit, variable, wtns};

const FLAT: &str = r#"{
    "scale": "-7", "grid": [[-1, true], ["0xFFffFFffFFffFFffFFffFFffFFffFFffFFffFFffFFffFFffFFffFFffFFffFFff", 1e3]],
    "origin": ["123456789012345678901234567890123456789", "2147483648"],
    "paths": [[1, 2, 3, 4, 5, 6], [7, -2147483649, 9, 10, "0b1011", " 12"]]
}"#;
const NESTED: &str = r#"{
    "paths": [
        {"points": [{"x": 1, "y": 2}, {"y": 4, "x": 3}], "weights": [5, 6]},
        {"weights": [11, 12], "points": [{"x": 7, "y": -2147483649}, {"x": 9, "y": 10}]}
    ],
    "origin": {"x": "123456789012345678901234567890123456789", "y": 2147483648},
    "scale": -7, "grid": ["-1", "1", "0xffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff", "1000"]
}"#;

fn check_buses(circuit: &Circuit, generator: &Generator, failure: &str) {
    let expected = circuit.witness_by_snarkjs(FLAT);
    assert!(circuit.witness_by_circom(NESTED) == expected);
    let long = "123456789012345678901234567890123456789";
    let bare = NESTED.replace(&format!("\"{long}\""), long);
    thread::scope(|scope| {
        for json in [FLAT, NESTED, &bare] {
            let expected = &expected;
            scope.spawn(move || {
                assert!(wtns(generator, json, &Options::new()).unwrap() == *expected)
            });
        }
    });

    let lines = RefCell::new(Vec::new());
    let log = |line: &str| lines.borrow_mut().push(line.to_owned());
    wtns(generator, FLAT.replace("-7", long), &Options::new().log(&log)).unwrap();
    assert_eq!(lines.into_inner(), [format!("scale is {long}")]);

    let fails = |old: &str, new: &str| {
        wtns(generator, NESTED.replace(old, new), &Options::new()).unwrap_err().to_string()
    };
    assert_eq!(
        fails("-7", "13131313"),
        format!("the input does not satisfy the circuit: an assertion failed {failure}")
    );
    assert!(fails(r#""y": 4, "#, "").starts_with("input signals are missing"));
    assert!(fails(r#""y": 4"#, r#""z": 4"#).contains(r#""paths[0].points[1].z" is not an input"#));
    assert!(fails("[5, 6]", "[5]").contains(r#""paths[0].weights" has too few values"#));
    let overlap = r#"bus "origin" is given both whole and by its members"#;
    assert!(fails(r#""scale""#, r#""origin": [1, 2], "scale""#).ends_with(overlap));
    // As many values as the circuit takes, but two of them twice.
    let doubled =
        NESTED.replace(r#", "weights": [5, 6]"#, "").replacen('{', r#"{"origin": [1, 2],"#, 1);
    assert_eq!(wtns(generator, doubled, &Options::new()).unwrap_err().to_string(), overlap);
}

const ENDLESS: &str = r#"{"steps": "0xffffffffffffffff"}"#;

fn check_limits(generator: &Generator) {
    let limit = Duration::from_millis(200);
    let error = wtns(generator, ENDLESS, &Options::new().time_limit(limit)).unwrap_err();
    assert!(matches!(error, Error::TimeLimit(found) if found == limit), "{error}");
    let error = wtns(generator, ENDLESS, &Options::new().memory_limit(1 << 16)).unwrap_err();
    assert!(matches!(error, Error::MemoryLimit(_)), "{error}");

    // Time in the checkpoint does not count, and there are checkpoints in mid-run.
    let (calls, limit) = (Cell::new(0), Duration::from_secs(3));
    let checkpoint = || {
        match calls.replace(calls.get() + 1) {
            2 => thread::sleep(limit),
            4 => return ControlFlow::Break(()),
            _ => {}
        }
        ControlFlow::Continue(())
    };
    let options = Options::new().time_limit(limit).checkpoint(&checkpoint);
    assert!(matches!(wtns(generator, ENDLESS, &options), Err(Error::Cancelled)));

    let options = Options::new().checkpoint(&|| ControlFlow::Continue(()));
    let witness = generator.witness(&generator.parse(br#"{"steps": 1e6}"#).unwrap(), &options);
    assert_eq!(witness.unwrap().values()[1][..8], 499_999_500_000u64.to_le_bytes());
}

#[test]
#[ignore = "needs circom and snarkjs"]
fn modules_on_both_curves() {
    for curve in [Curve::Bn254, Curve::Bls12381] {
        let circuit = Circuit::ours("buses", curve);
        let failure = "in template Product_0 at line 17, in template Buses_1 at line 26";
        check_buses(&circuit, &circuit.module(), failure);
    }
}

#[test]
#[ignore = "needs circom"]
fn a_module_keeps_its_limits() {
    check_limits(&Circuit::ours("slow", Curve::Bn254).module());
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod executable {
    use std::path::Path;

    use super::*;

    /// The state of each process that runs `executable`.
    fn states(executable: &Path) -> Vec<String> {
        let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        processes
            .filter(|process| process.join("exe").read_link().is_ok_and(|exe| exe == executable))
            .filter_map(|process| fs::read_to_string(process.join("status")).ok())
            .filter_map(|status| Some(status.split_once("State:\t")?.1[..1].to_owned()))
            .collect()
    }

    #[test]
    #[ignore = "needs circom, snarkjs, nasm, GMP and nlohmann-json"]
    fn agrees_with_the_module() {
        let circuit = Circuit::ours("buses", Curve::Bls12381);
        check_buses(&circuit, &circuit.executable(), "in template Product at line 17");

        let path = circuit.path("circuit_cpp/circuit");
        let misopened = Generator::open(&path, Curve::Bn254).unwrap();
        let error = wtns(&misopened, FLAT, &Options::new()).unwrap_err();
        assert!(error.to_string().contains("not over the field of bn254"), "{error}");
        fs::write(circuit.path("circuit_cpp/circuit.dat"), [0; 100]).unwrap();
        let error = Generator::open(&path, Curve::Bls12381).unwrap_err();
        assert!(error.to_string().contains("circuit.dat is damaged"), "{error}");
    }

    #[test]
    #[ignore = "needs circom, nasm, GMP and nlohmann-json"]
    fn keeps_its_limits_and_rests_at_checkpoints() {
        let circuit = Circuit::ours("slow", Curve::Bn254);
        let generator = circuit.executable();
        let path = circuit.path("circuit_cpp/circuit").canonicalize().unwrap();
        check_limits(&generator);

        let checkpoint = || {
            if states(&path).is_empty() {
                return ControlFlow::Continue(());
            }
            let is_stopped = |_| {
                thread::sleep(Duration::from_millis(10));
                states(&path) == ["T"]
            };
            assert!((0..6000).any(is_stopped));
            ControlFlow::Break(())
        };
        let outcome = wtns(&generator, ENDLESS, &Options::new().checkpoint(&checkpoint));
        assert!(matches!(outcome, Err(Error::Cancelled)));
        assert_eq!(states(&path), [""; 0]);
    }
}

/// Each case that has its source must give its stored witness again.
#[test]
#[ignore = "needs circom, circomlib and LOCKSTEP_GROTH16_CASES"]
fn extra_cases() {
    let (library, mut checked) = (variable("LOCKSTEP_CIRCOMLIB"), 0);
    for case in fs::read_dir(variable("LOCKSTEP_GROTH16_CASES")).unwrap() {
        let path = |name| case.as_ref().unwrap().path().join(name);
        let (Ok(zkey), Ok(json), true) = (
            Zkey::open(path("circuit.zkey")),
            fs::read_to_string(path("input.json")),
            path("circuit.circom").exists(),
        ) else {
            continue;
        };
        println!("{}", path("").display());
        let circuit = Circuit::compile(&path("circuit.circom"), zkey.curve(), Some(&library));
        let generator = Generator::for_key(circuit.path("circuit_js/circuit.wasm"), &zkey).unwrap();
        let ours = wtns(&generator, &json, &Options::new()).unwrap();
        assert!(ours == circuit.witness_by_snarkjs(&json));
        assert!(ours == fs::read(path("witness.wtns")).unwrap());
        checked += 1;
    }
    assert!(checked > 0, "no case has a circuit.circom and an input.json");
}
