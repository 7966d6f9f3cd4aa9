//! The instruction sets that the arithmetic is written for.

use std::fmt;
use std::str::FromStr;

use lockstep_backend_api::Error;

/// The instructions that field arithmetic uses. All give the same results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Isa {
    /// Plain 64-bit Rust, for any processor.
    Portable,
    /// x86-64 with BMI2, ADX and AVX2: two carry chains at once, and small fields in 256 bits.
    Adx,
    /// The same with AVX-512F: small fields in 512 bits.
    Avx512,
    /// x86-64 with AVX-512 IFMA: eight elements at once.
    Ifma,
}

impl Isa {
    /// Every instruction set, slowest first.
    pub const ALL: &[Isa] = &[Isa::Portable, Isa::Adx, Isa::Avx512, Isa::Ifma];

    /// The name that `LOCKSTEP_CPU_ISA` takes.
    pub const fn name(self) -> &'static str {
        match self {
            Isa::Portable => "portable",
            Isa::Adx => "adx",
            Isa::Avx512 => "avx512",
            Isa::Ifma => "ifma",
        }
    }

    /// Whether this processor has the instructions.
    pub fn is_available(self) -> bool {
        match self {
            Isa::Portable => true,
            #[cfg(target_arch = "x86_64")]
            Isa::Adx => {
                is_x86_feature_detected!("bmi2")
                    && is_x86_feature_detected!("adx")
                    && is_x86_feature_detected!("avx2")
            }
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => Isa::Adx.is_available() && is_x86_feature_detected!("avx512f"),
            #[cfg(target_arch = "x86_64")]
            Isa::Ifma => Isa::Avx512.is_available() && is_x86_feature_detected!("avx512ifma"),
            #[cfg(not(target_arch = "x86_64"))]
            Isa::Adx | Isa::Avx512 | Isa::Ifma => false,
        }
    }

    /// The fastest that this processor has.
    pub fn best() -> Isa {
        Isa::ALL.iter().copied().rfind(|isa| isa.is_available()).unwrap_or(Isa::Portable)
    }

    /// The names of those that pass `filter`, for messages.
    pub(crate) fn names(filter: impl Fn(Isa) -> bool) -> String {
        let names = Isa::ALL.iter().filter(|&&isa| filter(isa)).map(|isa| isa.name());
        names.collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Isa {
    type Err = Error;

    /// Takes a [name](Isa::name) in any case.
    fn from_str(name: &str) -> Result<Self, Error> {
        Isa::ALL.iter().copied().find(|isa| isa.name().eq_ignore_ascii_case(name)).ok_or_else(
            || {
                let known = Isa::names(|_| true);
                Error::InvalidArgument(format!("unknown instruction set {name:?} (known: {known})"))
            },
        )
    }
}
