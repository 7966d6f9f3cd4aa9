//! `lockstep fullprove`.

use crate::sandbox::{PROVE, Sandbox, VERIFY};

const FULLPROVE: &str = "fullprove input.json circuit.wasm circuit.zkey proof.json public.json";

#[test]
#[ignore = "needs the example's generator, which scripts/tools.sh compiles"]
fn wasm_proves_what_the_witness_proves() {
    let sandbox = Sandbox::with_generator();
    sandbox.succeeds(PROVE);
    let expected = sandbox.read("public.json");
    sandbox.write("public.json", "");
    let printed = sandbox.succeeds(FULLPROVE);
    assert_eq!(printed.stdout + &printed.stderr, "");
    assert_eq!(sandbox.read("public.json"), expected);
    sandbox.succeeds(VERIFY);
}

#[test]
#[ignore = "needs the example's generator, which scripts/tools.sh compiles"]
fn wasm_names_the_file_at_fault_and_writes_nothing() {
    let sandbox = Sandbox::with_generator();
    let with = |old: &str, new: &str| FULLPROVE.replace(old, new);
    sandbox.fails(&with("input.json", "absent.json"), "absent.json: cannot read it");
    sandbox.fails(&with("proof.json", "circuit.wasm"), "it is also an input");
    sandbox.fails(&with("circuit.wasm", "circuit.zkey"), "circuit.zkey: not a witness generator");
    sandbox.fails(&format!("{FULLPROVE} --memory-limit 64KiB"), "64.00 KiB: see --memory-limit");

    let wrong = String::from_utf8(sandbox.read("input.json")).unwrap().replace("[1, 3,", "[1, 1,");
    sandbox.write("wrong.json", wrong);
    let failed = "wrong.json: the input does not satisfy the circuit: an assertion failed in \
                  template Sudoku";
    sandbox.fails(&with("input.json", "wrong.json"), failed);

    sandbox.succeeds("test-key --log-size 4 --out .");
    sandbox.fails(FULLPROVE, "circuit.wasm: it is for a circuit of");
}
