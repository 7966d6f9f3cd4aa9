//! The units of compilation, and their source text.

use std::fmt::{self, Write};

use lockstep_backend_api::{Field, Group, Modulus, Program};

macro_rules! files {
    ($($name:literal),+ $(,)?) => {
        &[$(($name, include_str!(concat!("../../kernels/", $name)))),+]
    };
}

const FILES: &[(&str, &str)] = files![
    "accumulate.cu",
    "copy.cu",
    "curve.cuh",
    "device.cuh",
    "digits.cuh",
    "divsteps.cuh",
    "field.cuh",
    "grid.cuh",
    "montgomery.cuh",
    "multiples.cu",
    "ntt.cu",
    "quadratic.cuh",
    "reduce.cu",
    "rows.cu",
    "sort.cu",
    "sparse.cu",
    "vector.cu",
];

/// One family of kernels for one field or group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Module {
    Copy,
    Vector(Field),
    Ntt(Field),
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
        for &field in Field::ALL {
            all.extend([Module::Vector(field), Module::Ntt(field), Module::Sort(field)]);
        }
        all.push(Module::Copy);
        all
    }

    /// The whole text, for NVRTC.
    pub fn source(self) -> String {
        self.source_without(&[])
    }

    /// The text without the files that are `given` some other way.
    pub fn source_without(self, given: &[&'static str]) -> String {
        let (files, constants): (&[_], &[_]) = match self {
            Module::Copy => (&["copy.cu"], &[]),
            Module::Vector(_) => (
                &["vector.cu", "sparse.cu", "rows.cu"],
                &[
                    ("INVERSE_BATCH", crate::vector::INVERSE_BATCH),
                    ("SPARSE_TILE", crate::sparse::TILE),
                    ("MAX_VIEWS", Program::MAX_VIEWS),
                ],
            ),
            Module::Ntt(_) => (&["ntt.cu"], &[]),
            Module::Sort(_) => {
                (&["sort.cu"], &[("ENTRIES_PER_THREAD", crate::msm::ENTRIES_PER_THREAD)])
            }
            Module::Msm(_) => (&["accumulate.cu", "reduce.cu"], &[]),
            Module::Multiples(_) => (&["multiples.cu"], &[]),
        };
        let mut text = match self {
            Module::Copy => String::new(),
            Module::Vector(field) | Module::Ntt(field) | Module::Sort(field) => {
                descriptor("ScalarModulus", &field.modulus())
            }
            Module::Msm(group) | Module::Multiples(group) => {
                descriptor("ScalarModulus", &group.curve().scalar_field().modulus())
                    + &descriptor("BaseModulus", &group.curve().base_modulus())
                    + &format!("#define DEGREE {}\n", group.degree())
            }
        };
        for (name, value) in constants {
            let _ = writeln!(text, "#define {name} {value}");
        }
        let mut included = given.to_vec();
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

/// A modulus as the struct that `field.cuh` takes.
fn descriptor(name: &str, modulus: &Modulus) -> String {
    let top = modulus.prime.last().copied().unwrap_or_default();
    let mut text = format!(
        "struct {name} {{\n\
         static constexpr int LIMBS = {}, PRIMES_BELOW_R = {};\n\
         static constexpr unsigned NEG_INVERSE = {}u;\n",
        2 * modulus.prime.len(),
        u64::MAX / (top + 1),
        modulus.neg_inverse as u32,
    );
    for (name, limbs) in [("prime", &modulus.prime), ("r", &modulus.r), ("r_squared", &modulus.r2)]
    {
        let words: String =
            limbs.iter().map(|limb| format!("{}u, {}u, ", *limb as u32, limb >> 32)).collect();
        let _ = writeln!(
            text,
            "static constexpr unsigned {name}(int i) {{ \
             constexpr unsigned words[] = {{{words}}}; return words[i]; }}"
        );
    }
    text + "};\n"
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Module::Copy => f.write_str("copy"),
            Module::Vector(field) => write!(f, "vector-{field}"),
            Module::Ntt(field) => write!(f, "ntt-{field}"),
            Module::Sort(field) => write!(f, "sort-{field}"),
            Module::Msm(group) => write!(f, "msm-{group}"),
            Module::Multiples(group) => write!(f, "multiples-{group}"),
        }
    }
}
