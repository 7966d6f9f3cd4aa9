//! Times the backend beside direct calls to ICICLE, and checks the results of both.
//!
//! ```text
//! LOCKSTEP_ICICLE_DIR=/opt/icicle versus_icicle cuda [CASE...]
//! ```
//!
//! Each side of a case gets a fresh process, since ICICLE slows down in a long one. ICICLE's side
//! tries several settings, and its best counts.

mod direct;
mod msm;
mod ntt;

use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use lockstep_backend_api::Device;
use lockstep_backend_api::raw::BackendProvider;
use lockstep_backend_icicle::IcicleProvider;

use crate::direct::Icicle;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage: versus_icicle cpu|cuda [CASE...]
A case is bn254-g1, bn254-g2, bls12-381-g1, bls12-381-g2, ntt or lde, then the size's logarithm,
then any of table, skewed and xBATCH, all joined by colons: bn254-g1:16:table:x6";

const CASES: [&str; 14] = [
    "bn254-g1:16:table",
    "bn254-g1:20:table",
    "bn254-g1:22:table",
    "bn254-g1:24:table",
    "bn254-g1:20",
    "bn254-g1:20:table:skewed",
    "bn254-g1:16:table:x6",
    "bls12-381-g1:20:table",
    "bn254-g2:20:table",
    "ntt:20",
    "ntt:22",
    "ntt:24",
    "ntt:8:x256",
    "lde:20:x3",
];

struct Case {
    kind: String,
    log_len: u32,
    batch: usize,
    table: bool,
    /// Nine scalars in ten are 0 or 1.
    skewed: bool,
}

impl Case {
    fn parse(text: &str) -> Option<Case> {
        let mut words = text.split(':');
        let (kind, log_len) = (words.next()?.to_owned(), words.next()?.parse().ok()?);
        let mut case = Case { kind, log_len, batch: 1, table: false, skewed: false };
        for word in words {
            match word {
                "table" => case.table = true,
                "skewed" => case.skewed = true,
                _ => case.batch = word.strip_prefix('x')?.parse().ok()?,
            }
        }
        ((1..=26).contains(&log_len) && case.batch > 0).then_some(case)
    }
}

enum Side {
    Backend(Device),
    Direct(Icicle),
}

/// Prints the median of some warm runs in milliseconds, or that the result was wrong.
fn report(setting: &str, is_right: bool, mut run: impl FnMut() -> Result<()>) -> Result<()> {
    let (mut times, start) = (Vec::new(), Instant::now());
    while is_right && times.len() < 200 && (times.len() < 5 || start.elapsed().as_millis() < 200) {
        let start = Instant::now();
        run()?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
    }
    times.sort_by(f64::total_cmp);
    let median = times.get(times.len() / 2).map_or("WRONG".into(), |time| format!("{time:.3}"));
    println!("{median} {setting}");
    Ok(())
}

fn measure(side: &str, device: &str, case: &Case) -> Result<()> {
    let side = match side {
        "--backend" => Side::Backend(IcicleProvider::new().open(Some(device))?),
        _ => Side::Direct(Icicle::open(device)?),
    };
    match case.kind.as_str() {
        "bn254-g1" => msm::measure::<ark_bn254::g1::Config>(&side, case),
        "bn254-g2" => msm::measure::<ark_bn254::g2::Config>(&side, case),
        "bls12-381-g1" => msm::measure::<ark_bls12_381::g1::Config>(&side, case),
        "bls12-381-g2" => msm::measure::<ark_bls12_381::g2::Config>(&side, case),
        "ntt" | "lde" => ntt::measure(&side, case),
        _ => Err(USAGE.into()),
    }
}

/// The best time of one side, and all of its times as text.
fn spawn(side: &str, device: &str, case: &str) -> Result<(Option<f64>, String)> {
    let mut command = Command::new(std::env::current_exe()?);
    let output = command.args([side, device, case]).stderr(Stdio::inherit()).output()?;
    let text = String::from_utf8(output.stdout)?;
    let times = text.lines().filter_map(|line| line.split(' ').next()?.parse::<f64>().ok());
    let best = times.min_by(f64::total_cmp).filter(|_| output.status.success());
    Ok((best, text.lines().collect::<Vec<_>>().join("; ")))
}

fn compare(device: &str, cases: &[&str]) -> Result<()> {
    println!("{:<26} {:>10} {:>10} {:>6}  ICICLE's settings", "ms", "Lockstep", "ICICLE", "ratio");
    let mut failed = 0;
    for case in cases {
        Case::parse(case).ok_or(USAGE)?;
        match (spawn("--backend", device, case)?, spawn("--direct", device, case)?) {
            ((Some(ours), _), (Some(theirs), all)) => {
                println!("{case:<26} {ours:>10.3} {theirs:>10.3} {:>6.2}  {all}", ours / theirs);
            }
            ((_, ours), (_, theirs)) => {
                println!("{case:<26} FAILED: Lockstep [{ours}], ICICLE [{theirs}]");
                failed += 1;
            }
        }
    }
    if failed == 0 { Ok(()) } else { Err(format!("{failed} cases failed").into()) }
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [side @ ("--backend" | "--direct"), device, case] => {
            Case::parse(case).ok_or(USAGE.into()).and_then(|case| measure(side, device, &case))
        }
        [device @ ("cpu" | "cuda")] => compare(device, &CASES),
        [device @ ("cpu" | "cuda"), ref cases @ ..] => compare(device, cases),
        _ => Err(USAGE.into()),
    };
    outcome
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
