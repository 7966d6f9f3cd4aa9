//! `lockstep inspect`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use lockstep::backend::ByteSize;
use lockstep::groth16::{R1cs, Witness, Zkey};
use serde_json::{Map, Value};

use super::Context;

/// The version of the JSON object.
const VERSION: u32 = 1;

#[derive(clap::Args)]
pub struct Args {
    /// A proving key, a witness or a constraint system
    file: PathBuf,
    /// Check the witness against these constraints, and name the first that fails
    #[arg(long, value_name = "circuit.r1cs")]
    r1cs: Option<PathBuf>,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

type Facts = Vec<(&'static str, Value)>;

pub fn run(args: Args, context: &Context) -> Result<()> {
    let facts = match (format(&args.file), &args.r1cs) {
        (Some("zkey"), None) => key(&Zkey::open(&args.file)?)?,
        (Some("r1cs"), None) => constraints(&R1cs::open(&args.file)?),
        (None, None) if args.file.exists() && !args.file.is_file() && !args.file.is_dir() => {
            let piped = Witness::open(&args.file);
            witness(&piped.context("only a witness can be inspected through a pipe")?, None)?
        }
        (_, r1cs) => witness(&Witness::open(&args.file)?, r1cs.as_deref())?,
    };
    if args.json {
        let facts = facts.into_iter().chain([("version", VERSION.into())]);
        let object: Map<_, _> = facts.map(|(name, value)| (name.to_owned(), value)).collect();
        return context.print(format_args!("{:#}", Value::Object(object)));
    }
    facts.iter().try_for_each(|(name, value)| context.print(line(name, value)))
}

/// Goes by the contents, or else by the name. A pipe cannot be read twice, so it has only its name.
fn format(path: &Path) -> Option<&'static str> {
    const FORMATS: [&str; 3] = ["zkey", "r1cs", "wtns"];
    let mut magic = [0; 4];
    if path.is_file() {
        // Opening it again reports any error.
        let _ = File::open(path).and_then(|mut file| file.read_exact(&mut magic));
    }
    let find = |name: &[u8]| FORMATS.into_iter().find(|format| format.as_bytes() == name);
    find(&magic).or_else(|| find(path.extension()?.as_encoded_bytes()))
}

fn key(zkey: &Zkey) -> Result<Facts> {
    // Opening has not checked the points of the header.
    zkey.verifying_key()?;
    Ok(vec![
        ("kind", "proving key".into()),
        ("protocol", "groth16".into()),
        ("curve", zkey.curve().to_string().into()),
        ("wires", zkey.wires().into()),
        ("public_signals", zkey.public_signals().into()),
        ("domain_size", zkey.domain_size().into()),
        ("coefficients", zkey.coefficients().into()),
        ("contributions", zkey.contributions().into()),
        ("file_bytes", zkey.bytes().into()),
        ("device_memory_bytes", zkey.one_off_bytes().into()),
    ])
}

fn constraints(r1cs: &R1cs) -> Facts {
    vec![
        ("kind", "constraint system".into()),
        ("curve", r1cs.curve().to_string().into()),
        ("wires", r1cs.wires().into()),
        ("constraints", r1cs.constraints().into()),
    ]
}

/// Nothing here depends on a value, since the values are secret.
fn witness(witness: &Witness, r1cs: Option<&Path>) -> Result<Facts> {
    let mut facts = vec![
        ("kind", "witness".into()),
        ("curve", witness.curve().map(|curve| curve.to_string()).into()),
        ("wires", witness.values().len().into()),
    ];
    if let Some(path) = r1cs {
        R1cs::open(path)?.check(witness)?;
        facts.push(("satisfied", true.into()));
    }
    Ok(facts)
}

fn line(name: &str, value: &Value) -> String {
    let (name, value) = match (name.strip_suffix("_bytes").zip(value.as_u64()), value.as_str()) {
        (Some((name, bytes)), _) => (name, ByteSize(bytes).to_string()),
        (_, Some(text)) => (name, text.to_owned()),
        _ if value.is_null() => (name, "unknown".into()),
        _ => (name, value.to_string()),
    };
    format!("{:16}{value}", name.replace('_', " "))
}
