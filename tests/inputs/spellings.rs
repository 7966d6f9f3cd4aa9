//! Files as people have them, given to the command.

use lockstep::groth16::{PublicSignals, Witness};
use lockstep_conformance::Report;
use serde_json::Value;

use crate::samples;
use crate::sandbox::{PROVE, Sandbox, VERIFY, run};

pub fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(unit).collect()
}

/// JSON with each natural number, quoted or bare, spelled by `number` from its decimal digits.
fn respell(value: &Value, number: &dyn Fn(&str) -> String) -> String {
    let is_natural = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let join = |parts: Vec<String>| parts.join("\t,\n");
    match value {
        Value::Array(all) => {
            format!("[{}]", join(all.iter().map(|v| respell(v, number)).collect()))
        }
        Value::Object(all) => {
            let member = |(name, value)| format!("{name:?} : {}", respell(value, number));
            format!("{{{}}}", join(all.iter().map(member).collect()))
        }
        Value::Number(digits) => number(&digits.to_string()),
        // A digest is the one string of digits that starts with 0.
        Value::String(text) if text == "0" || is_natural(text) && text.as_str() >= "1" => {
            number(text)
        }
        other => other.to_string(),
    }
}

fn hex(decimal: &str) -> String {
    let witness = Witness::from_bytes(format!("[1, {decimal}]").as_bytes()).unwrap();
    let digits: String = witness.values()[1].iter().rev().map(|b| format!("{b:02X}")).collect();
    format!("\"0x{digits}\"")
}

/// The same document in each form.
fn spellings(value: &Value) -> Vec<Vec<u8>> {
    let windows = format!("\n {value:#}\n\n").replace('\n', "\r\n");
    vec![
        format!("\u{feff}{windows}").into(),
        format!("{}{value}", " ".repeat(300)).into(),
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        respell(value, &str::to_owned).into(),
        respell(value, &|digits| format!("\"{digits}\"")).into(),
        respell(value, &hex).into(),
    ]
}

#[test]
fn the_three_files_of_a_verification_mean_the_same() {
    let sandbox = Sandbox::new();
    sandbox.succeeds(PROVE);
    let names = ["verification_key.json", "public.json", "proof.json"];
    let forms = names.map(|name| spellings(&sandbox.json(name)));
    for form in 0..forms[0].len() {
        names.iter().zip(&forms).for_each(|(name, forms)| sandbox.write(name, &forms[form]));
        sandbox.succeeds(VERIFY);
    }
}

#[test]
fn the_padding_of_an_older_rapidsnark_is_ignored() {
    let sandbox = Sandbox::new();
    sandbox.succeeds("test-key --log-size 2 --out .");
    sandbox.succeeds(PROVE);
    for name in ["proof.json", "public.json"] {
        sandbox.derive(name, name, |bytes| bytes.resize(2048, 0));
    }
    sandbox.succeeds(VERIFY);
    sandbox.write("proof.json", "null");
    sandbox.fails(VERIFY, "expected an object or an array");
}

#[test]
fn a_witness_means_the_same_as_json_and_through_a_pipe() {
    let sandbox = Sandbox::new();
    sandbox.succeeds(PROVE);
    let (public, wtns) = (sandbox.read("public.json"), sandbox.read("witness.wtns"));
    let witness = Witness::from_bytes(&wtns).unwrap();
    let array = PublicSignals::from_le_bytes(witness.values()).to_decimal().into();
    for bytes in spellings(&array).into_iter().chain([wtns]) {
        assert_eq!(Witness::from_bytes(&bytes).unwrap().values(), witness.values());
        sandbox.write("witness", bytes);
        for script in [
            r#""$LOCKSTEP" prove circuit.zkey witness proof.json again.json"#,
            r#"cat witness | "$LOCKSTEP" prove circuit.zkey /dev/stdin proof.json again.json"#,
        ] {
            run(sandbox.shell(script).env("LOCKSTEP_BACKEND", "cpu"), 0);
            assert_eq!(sandbox.read("again.json"), public);
        }
    }
    sandbox.succeeds(VERIFY);
}

#[test]
fn a_report_means_the_same_or_is_refused_unrounded() {
    let (sandbox, report) = (Sandbox::new(), samples::report(4));
    let expected = Report::from_json(report.to_string()).unwrap();
    assert_eq!(expected.seed, u64::MAX - 1);
    for bytes in spellings(&report) {
        sandbox.write("report.json", bytes);
        assert_eq!(
            Report::open(sandbox.path("report.json")).unwrap().to_json(),
            expected.to_json()
        );
    }
    for seed in ["18446744073709551616", "1.8446744073709552e19", "\"-1\""] {
        let text = report.to_string().replace(&expected.seed.to_string(), seed);
        let error = Report::from_json(text).unwrap_err().to_string();
        assert!(error.contains("expected a whole number below 2^64 at line 1"), "{error}");
    }
}

#[test]
#[ignore = "needs the example's generator, which scripts/tools.sh compiles"]
fn wasm_an_input_means_the_same() {
    let sandbox = Sandbox::with_generator();
    sandbox.succeeds(PROVE);
    for bytes in spellings(&sandbox.json("input.json")) {
        sandbox.write("input.json", bytes);
        sandbox.succeeds("fullprove input.json circuit.wasm circuit.zkey proof.json again.json");
        assert_eq!(sandbox.read("again.json"), sandbox.read("public.json"));
    }
}
