//! The units of compilation, and their source text.

use std::fmt::{self, Write};

use lockstep_backend_api::{Curve, Extension, Field, Group, MAX_POINTS, Program};

use super::descriptor::{self, define};
use crate::{combine, mat_mul, msm, ntt, opening, rows, scan, sparse, vector};

macro_rules! files {
    ($($name:literal),+ $(,)?) => {
        &[$(($name, include_str!(concat!("../../kernels/", $name)))),+]
    };
}

const FILES: &[(&str, &str)] = files![
    "accumulate.cu",
    "base_value.cuh",
    "combine.cu",
    "copy.cu",
    "curve.cuh",
    "device.cuh",
    "digest.cuh",
    "digits.cuh",
    "divsteps.cuh",
    "extension.cuh",
    "field.cuh",
    "fold.cu",
    "goldilocks.cuh",
    "grid.cuh",
    "grind.cu",
    "inverse.cu",
    "keccak.cuh",
    "mat_mul.cu",
    "merkle.cu",
    "montgomery.cuh",
    "monty31.cuh",
    "multiples.cu",
    "ntt.cu",
    "opening.cu",
    "poseidon2.cuh",
    "power.cuh",
    "quadratic.cuh",
    "recurrence.cu",
    "reduce.cu",
    "reverse.cu",
    "rows.cu",
    "scan.cu",
    "sort.cu",
    "sparse.cu",
    "twiddles.cuh",
    "vector.cu",
    "warp_sum.cuh",
];

/// One family of kernels for one field or group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Module {
    Copy,
    Vector(Field),
    Algebra(Field),
    Rows(Field),
    Ntt(Field),
    Extension(Extension),
    Keccak(Field),
    /// With the width of the sponge.
    Poseidon2(Field, usize),
    Sort(Field),
    Msm(Group),
    Multiples(Group),
}

impl Module {
    /// Every module, the slowest to compile first.
    pub fn all() -> Vec<Module> {
        let groups = Group::ALL.iter().rev();
        let mut all: Vec<_> =
            groups.flat_map(|&g| [Module::Msm(g), Module::Multiples(g)]).collect();
        all.extend(Curve::ALL.iter().map(|curve| Module::Sort(curve.scalar_field())));
        for &field in Field::ALL {
            all.extend([Module::Ntt(field), Module::Vector(field), Module::Rows(field)]);
            all.push(Module::Algebra(field));
        }
        all.extend(Extension::ALL.iter().copied().map(Module::Extension));
        all.extend(Field::SMALL.iter().copied().map(Module::Keccak));
        for &field in Field::SMALL.iter().filter(|field| field.bytes() == 4) {
            all.extend([16, 24].map(|width| Module::Poseidon2(field, width)));
        }
        all.push(Module::Copy);
        all
    }

    /// The whole text, for NVRTC.
    pub fn source(self) -> String {
        self.source_without(&[])
    }

    /// The field that the module's kernels know as `Fr`.
    fn field(self) -> Option<Field> {
        use Module::*;
        match self {
            Copy => None,
            Vector(f) | Algebra(f) | Rows(f) | Ntt(f) => Some(f),
            Keccak(f) | Poseidon2(f, _) | Sort(f) => Some(f),
            Extension(extension) => Some(extension.base()),
            Msm(group) | Multiples(group) => Some(group.curve().scalar_field()),
        }
    }

    /// The module's files, and the constants that they take beyond those of its field.
    fn parts(self) -> (&'static [&'static str], String) {
        let values =
            define("INVERSE_BATCH", vector::INVERSE_BATCH) + &define("SCAN_RUN", scan::RUN);
        let curve = |group: Group| {
            descriptor::modulus("BaseModulus", &group.curve().base_modulus())
                + &define("DEGREE", group.degree())
        };
        match self {
            Module::Copy => (&["copy.cu"], String::new()),
            Module::Vector(_) => (
                &["base_value.cuh", "vector.cu", "inverse.cu", "scan.cu", "sparse.cu"],
                values + &define("SPARSE_TILE", sparse::TILE),
            ),
            Module::Algebra(_) => (
                &["mat_mul.cu", "combine.cu", "recurrence.cu"],
                define("PRODUCT_COLUMNS", mat_mul::COLUMNS)
                    + &define("COMBINE_TERMS", combine::TERMS),
            ),
            Module::Rows(_) => (
                &["rows.cu"],
                define("MAX_VIEWS", Program::MAX_VIEWS)
                    + &define("MAX_SUMS", Program::MAX_SUMS)
                    + &define("THREADS", rows::THREADS)
                    + &define("LOADS_AHEAD", rows::LOADS_AHEAD),
            ),
            Module::Ntt(field) => {
                let shape = ntt::Shape::of(field);
                let constants = define("RADIX_BITS", shape.radix_bits)
                    + &define("LOG_PADDING", shape.log_padding)
                    + &define("MAX_ROUNDS", shape.max_rounds())
                    + &define("PASS_THREADS", shape.threads)
                    + &define("PASS_BLOCKS", shape.blocks);
                (&["ntt.cu", "reverse.cu"], constants)
            }
            Module::Extension(extension) => (
                &["extension.cuh", "inverse.cu", "scan.cu", "fold.cu", "opening.cu"],
                descriptor::extension(extension)
                    + &values
                    + &define("MAX_POINTS", MAX_POINTS)
                    + &define("DEEP_INPUTS", opening::DEEP_INPUTS),
            ),
            Module::Keccak(_) => (&["keccak.cuh", "merkle.cu", "grind.cu"], String::new()),
            Module::Poseidon2(field, width) => {
                (&["poseidon2.cuh", "merkle.cu", "grind.cu"], descriptor::poseidon2(field, width))
            }
            Module::Sort(_) => {
                (&["sort.cu"], define("ENTRIES_PER_THREAD", msm::ENTRIES_PER_THREAD))
            }
            Module::Msm(group) => (&["accumulate.cu", "reduce.cu"], curve(group)),
            Module::Multiples(group) => (&["multiples.cu"], curve(group)),
        }
    }

    /// The text without the files that are `given` some other way.
    pub fn source_without(self, given: &[&'static str]) -> String {
        let (files, mut text) = self.parts();
        let mut included = given.to_vec();
        if let Some((file, constants)) = self.field().map(descriptor::field) {
            text += &constants;
            include(file, &mut included, &mut text);
        }
        files.iter().for_each(|name| include(name, &mut included, &mut text));
        text
    }
}

/// Appends a file, with each file that it includes in place of that line, once.
fn include(name: &'static str, included: &mut Vec<&'static str>, text: &mut String) {
    if included.contains(&name) {
        return;
    }
    included.push(name);
    let missing = "#error this file is not listed in module.rs";
    let file = FILES.iter().find(|file| file.0 == name).map_or(missing, |file| file.1);
    let _ = writeln!(text, "#line 1 {name:?}");
    for (index, line) in file.lines().enumerate() {
        let _ = match line.strip_prefix("#include ") {
            Some(other) => {
                include(other.trim_matches('"'), included, text);
                writeln!(text, "#line {} {name:?}", index + 2)
            }
            None => writeln!(text, "{line}"),
        };
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Module::Copy => f.write_str("copy"),
            Module::Vector(field) => write!(f, "vector-{field}"),
            Module::Algebra(field) => write!(f, "algebra-{field}"),
            Module::Rows(field) => write!(f, "rows-{field}"),
            Module::Extension(extension) => write!(f, "extension-{extension}"),
            Module::Keccak(field) => write!(f, "keccak-{field}"),
            Module::Poseidon2(field, width) => write!(f, "poseidon2-{field}-{width}"),
            Module::Ntt(field) => write!(f, "ntt-{field}"),
            Module::Sort(field) => write!(f, "sort-{field}"),
            Module::Msm(group) => write!(f, "msm-{group}"),
            Module::Multiples(group) => write!(f, "multiples-{group}"),
        }
    }
}
