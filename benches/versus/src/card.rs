//! What is known of a model of card: its ceilings, and peers' figures from earlier runs.

use crate::plan::is_cpu;
use crate::results::Machine;
use crate::work::{Curve, Field, Group, Hash, LOG_BLOWUP, Msm, Scalars, Work};

pub fn is_h100(machine: &Machine) -> bool {
    !is_cpu(&machine.backend) && machine.device.contains("H100 80GB HBM3")
}

// The H100's ceilings, in operations or bytes a second. Those of arithmetic are the rates of good
// loops that stay in registers, and not proven limits.
const MEMORY: f64 = 3.01e12;
const UPLOAD: f64 = 38.6e9;
const DOWNLOAD: f64 = 44.2e9;
const KECCAK_F: f64 = 3.86e9;

fn products(field: Field) -> f64 {
    match field {
        Field::Bn254Fr => 61.1e9,
        Field::Goldilocks => 952e9,
        Field::BabyBear => 3060e9,
    }
}

fn mixed_additions(curve: Curve) -> f64 {
    if curve == Curve::Bn254 { 6.09e9 } else { 2.68e9 }
}

/// The fewest additions of the bucket method with signed digits. Tables let windows share buckets.
fn additions(len: f64, curve: Curve, tables: bool) -> f64 {
    let bits: u32 = if curve == Curve::Bn254 { 254 } else { 255 };
    let with_width = |width: u32| {
        let windows = f64::from(bits.div_ceil(width));
        windows * len + f64::from(1 << width) * if tables { 1.0 } else { windows }
    };
    (1..28).map(with_width).fold(f64::INFINITY, f64::min)
}

/// The milliseconds that the work takes at the ceiling that binds it, and the name of that.
pub fn floor(machine: &Machine, work: &Work, log_size: u32) -> Option<(f64, &'static str)> {
    let (len, log) = (f64::from(log_size).exp2(), f64::from(log_size));
    let blowup = f64::from(1 << LOG_BLOWUP);
    let bounds = match *work {
        _ if !is_h100(machine) => return None,
        Work::Msm(Msm { curve, group: Group::G1, scalars: Scalars::Uniform, batch, tables }) => {
            let all = batch as f64 * additions(len, curve, tables);
            vec![(all / mixed_additions(curve), "additions")]
        }
        Work::Ntt { field, columns } => {
            let cells = len * columns as f64;
            let memory = 2.0 * cells * field.bytes() as f64 / MEMORY;
            vec![(cells * log / 2.0 / products(field), "products"), (memory, "memory")]
        }
        Work::Lde { field, columns, transfers, .. } => {
            let (cells, bytes) = (len * columns as f64, len * (columns * field.bytes()) as f64);
            vec![
                (cells * ((1.0 + blowup) * log / 2.0 + blowup) / products(field), "products"),
                (bytes * (1.0 + blowup) / MEMORY, "memory"),
                (if transfers { bytes * blowup / DOWNLOAD } else { 0.0 }, "the bus"),
            ]
        }
        // A block holds 17 cells of Goldilocks, and the padding at least one byte.
        Work::Merkle { hash: Hash::Keccak, columns } => {
            vec![((len * (columns / 17 + 2) as f64 - 1.0) / KECCAK_F, "Keccak-f")]
        }
        // It reads a column of the cubic extension, and writes half of one.
        Work::Fold => vec![(len * 24.0 * 1.5 / MEMORY, "memory")],
        Work::Upload => vec![(len * 8.0 / UPLOAD, "the bus")],
        _ => return None,
    };
    let (seconds, name) = bounds.into_iter().max_by(|one, other| one.0.total_cmp(&other.0))?;
    Some((seconds * 1e3, name))
}

type Figures = &'static [(u32, f64)];

/// Warm medians in milliseconds, by the size's logarithm, of sppark 17278d7, open-icicle a1f8a74
/// and era-bellman-cuda a87a309 with CUDA 13.0. Their LDEs were not checked.
const H100: &[(&str, &str, Figures)] = &[
    ("msm bn254 g1 uniform", "era-bellman-cuda", &[(16, 1.46), (20, 4.50), (22, 14.1), (24, 46.4)]),
    ("msm bn254 g1 uniform", "sppark", &[(16, 5.29), (20, 13.3), (22, 28.2), (24, 81.2)]),
    ("msm bn254 g1 uniform tables", "ICICLE", &[(16, 1.07), (20, 5.32), (22, 16.5), (24, 62.0)]),
    ("msm bn254 g1 uniform plain", "ICICLE", &[(16, 4.01), (20, 8.45), (22, 23.4), (24, 73.5)]),
    ("msm bn254 g1 bits", "era-bellman-cuda", &[(20, 2007.0)]),
    ("msm bn254 g1 bits", "sppark", &[(20, 11.5)]),
    ("msm bn254 g1 bits tables", "ICICLE", &[(20, 2.72)]),
    ("msm bn254 g1 bits plain", "ICICLE", &[(20, 5.53)]),
    ("msm bn254 g1 uniform x6 tables", "ICICLE", &[(16, 2.71)]),
    ("msm bn254 g1 uniform x6 plain", "ICICLE", &[(16, 6.19)]),
    ("msm bn254 g2 uniform", "sppark", &[(20, 25.8)]),
    ("msm bn254 g2 uniform tables", "ICICLE", &[(20, 20.7)]),
    ("msm bn254 g2 uniform plain", "ICICLE", &[(20, 40.2)]),
    ("msm bls12-381 g1 uniform", "sppark", &[(16, 8.20), (20, 21.1), (22, 55.0), (24, 158.0)]),
    (
        "msm bls12-381 g1 uniform tables",
        "ICICLE",
        &[(16, 1.75), (20, 9.29), (22, 29.1), (24, 109.)],
    ),
    ("msm bls12-381 g1 uniform plain", "ICICLE", &[(16, 10.5), (20, 18.6), (22, 44.8), (24, 134.)]),
    ("msm bls12-381 g2 uniform", "sppark", &[(20, 49.4)]),
    ("ntt bn254-fr", "sppark", &[(20, 0.279), (22, 1.12), (24, 4.73)]),
    ("ntt bn254-fr", "ICICLE", &[(20, 0.375), (22, 1.44), (24, 5.84)]),
    ("ntt bn254-fr x256", "ICICLE", &[(8, 0.028)]),
    ("ntt goldilocks", "sppark", &[(20, 0.065), (22, 0.186), (24, 0.756)]),
    ("ntt babybear", "sppark", &[(20, 0.037), (22, 0.082), (24, 0.281)]),
    ("lde goldilocks x64", "sppark", &[(16, 1.46)]),
    ("lde goldilocks x20", "sppark", &[(20, 3.62)]),
    ("lde goldilocks x64 transfers", "sppark", &[(16, 31.7)]),
    ("lde goldilocks x20 transfers", "sppark", &[(20, 106.0)]),
    ("lde babybear x64", "sppark", &[(16, 1.42)]),
    ("lde babybear x20", "sppark", &[(20, 1.51)]),
];

/// The peers' figures from an earlier run on the same model of card.
pub fn recorded(machine: &Machine, work: &Work, log_size: u32) -> Vec<(&'static str, f64)> {
    let name = work.to_string();
    // A peer that has no tables has one figure for both rows.
    let names = [&name[..], name.trim_end_matches(" tables").trim_end_matches(" plain")];
    let rows = H100.iter().filter(|row| is_h100(machine) && names.contains(&row.0));
    let figure = |&(_, peer, figures): &(_, &'static str, Figures)| {
        Some((peer, figures.iter().find(|figure| figure.0 == log_size)?.1))
    };
    rows.filter_map(figure).collect()
}
