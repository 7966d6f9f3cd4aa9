//! Settings of the backend, from code or from the environment.

use lockstep_backend_api::{Error, Result};

use crate::Isa;

const THREADS_VARIABLE: &str = "LOCKSTEP_THREADS";
const ISA_VARIABLE: &str = "LOCKSTEP_CPU_ISA";

/// More than any machine has; a larger count is a mistake that would exhaust the process.
const MAX_THREADS: usize = 4096;

/// Settings of a [`CpuBackend`](crate::CpuBackend). By default it uses every core that the
/// process may run on, and the fastest instructions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuOptions {
    threads: Option<usize>,
    isa: Option<Isa>,
}

impl CpuOptions {
    /// Reads `LOCKSTEP_THREADS` and `LOCKSTEP_CPU_ISA`. Unset, empty and `auto` mean the default.
    pub fn from_env() -> Result<Self> {
        let read = |name| std::env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
        Self::parse(&read(THREADS_VARIABLE), &read(ISA_VARIABLE))
    }

    fn parse(threads: &str, isa: &str) -> Result<Self> {
        fn given(text: &str) -> Option<&str> {
            Some(text.trim()).filter(|text| !text.is_empty() && !text.eq_ignore_ascii_case("auto"))
        }
        let invalid = |name, wanted: String, text: &str| {
            Error::InvalidArgument(format!("{name} must be auto or {wanted}, not {text:?}"))
        };
        let threads = given(threads).map(|text| {
            let count = text.parse().ok().filter(|count| (1..=MAX_THREADS).contains(count));
            let wanted = format!("a number from 1 to {MAX_THREADS}");
            count.ok_or_else(|| invalid(THREADS_VARIABLE, wanted, text))
        });
        let isa = given(isa).map(|text| {
            let wanted = format!("one of {}", Isa::names(|_| true));
            text.parse().map_err(|_| invalid(ISA_VARIABLE, wanted, text))
        });
        Ok(CpuOptions { threads: threads.transpose()?, isa: isa.transpose()? })
    }

    /// The same with this many worker threads, from 1 to 4096.
    pub fn threads(self, threads: usize) -> Self {
        CpuOptions { threads: Some(threads), ..self }
    }

    /// The same with these instructions, which the processor must have.
    pub fn isa(self, isa: Isa) -> Self {
        CpuOptions { isa: Some(isa), ..self }
    }

    /// The thread count and instruction set to run with.
    pub(crate) fn resolve(&self) -> Result<(usize, Isa)> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let (threads, isa) =
            (self.threads.unwrap_or_else(cores), self.isa.unwrap_or_else(Isa::best));
        if !(1..=MAX_THREADS).contains(&threads) {
            return Err(Error::InvalidArgument(format!(
                "the cpu backend takes 1 to {MAX_THREADS} threads, not {threads}"
            )));
        }
        if !isa.is_available() {
            let usable = Isa::names(Isa::is_available);
            return Err(Error::Unavailable {
                what: format!("the instruction set {isa}"),
                remedy: format!(
                    "this processor lacks it; unset {ISA_VARIABLE} or choose one of {usable}"
                ),
            });
        }
        Ok((threads, isa))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_parsed() {
        let default = CpuOptions::default();
        assert_eq!(CpuOptions::parse("", "").unwrap(), default);
        assert_eq!(CpuOptions::parse("auto", " AUTO ").unwrap(), default);
        assert_eq!(CpuOptions::parse(" 3", "ADX").unwrap(), default.threads(3).isa(Isa::Adx));
    }

    #[test]
    fn bad_values_name_the_variable_and_the_choices() {
        for text in ["0", "-1", "many", "2.5", "4097", "99999999999999999999999"] {
            let message = CpuOptions::parse(text, "").unwrap_err().to_string();
            assert!(message.contains("LOCKSTEP_THREADS") && message.contains(text), "{message}");
        }
        let message = CpuOptions::parse("", "sse").unwrap_err().to_string();
        assert!(message.contains("LOCKSTEP_CPU_ISA"), "{message}");
        assert!(message.contains("portable, adx, avx512, ifma"), "{message}");
        assert!(CpuOptions::default().threads(0).resolve().is_err());
    }

    #[test]
    fn an_instruction_set_is_refused_exactly_when_it_is_missing() {
        for &isa in Isa::ALL {
            assert_eq!(CpuOptions::default().isa(isa).resolve().is_ok(), isa.is_available());
        }
    }
}
