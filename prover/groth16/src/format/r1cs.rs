//! The `.r1cs` format, and checking a witness against it.
//!
//! The header holds the prime and the counts. A constraint is three sums, A, B and C, each a count
//! and so many pairs of a wire and a plain coefficient.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use ark_ec::pairing::Pairing;
use lockstep_backend_api::ark::ArkField;
use lockstep_backend_api::{Curve, Source};

use super::container::{R1CS, Reader, Sections};
use super::source::{self, Memory};
use crate::curve::{SCALAR_BYTES, is_reduced, with_curve};
use crate::error::{SHOWN_WIRES, ensure};
use crate::{Error, Result, Witness};

pub(crate) const HEADER: u32 = 1;
pub(crate) const CONSTRAINTS: u32 = 2;
pub(crate) const LABELS: u32 = 3;

/// The bytes of a constraint without terms.
const LEAST_BYTES: u64 = 12;

/// An open constraint system in circom's `.r1cs` format, which says why a witness is bad.
///
/// Opening reads the headers. The constraints stay where they are, and are read by each check.
/// Clones share the file.
#[derive(Clone)]
pub struct R1cs {
    name: String,
    source: Arc<dyn Source + Send>,
    sections: Sections,
    curve: Curve,
    wires: usize,
    constraints: usize,
}

impl R1cs {
    /// Opens a file. A pipe is read into memory.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        Self::read(source::open(path.as_ref(), &name, &R1CS)?, name)
    }

    /// Takes the bytes of a file.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self> {
        Self::read(Box::new(Memory(bytes)), "the constraint system".to_owned())
    }

    fn read(source: Box<dyn Source + Send>, name: String) -> Result<Self> {
        let sections = Sections::read(&*source, &name, &R1CS)?;
        let mut header = sections.get(&*source, &name, HEADER)?.reader(&name);
        let (curve, wires) = (header.scalar_field()?, header.u32()? as usize);
        // The counts of outputs, public inputs, private inputs and labels.
        header.take(3 * 4 + 8)?;
        let constraints = header.u32()? as usize;
        let bytes = sections.get(&*source, &name, CONSTRAINTS)?.size();
        ensure!(
            constraints as u64 * LEAST_BYTES <= bytes,
            &name,
            "damaged: it claims {constraints} constraints but holds {bytes} bytes of them"
        );
        Ok(R1cs { name, source: source.into(), sections, curve, wires, constraints })
    }

    /// The curve over whose scalar field the constraints lie.
    pub fn curve(&self) -> Curve {
        self.curve
    }

    /// The number of wires, which is the length of a witness.
    pub fn wires(&self) -> usize {
        self.wires
    }

    /// The number of constraints.
    pub fn constraints(&self) -> usize {
        self.constraints
    }

    /// Checks a witness against each constraint in turn, on the caller's thread. The first that
    /// fails gives [`Error::Constraint`].
    pub fn check(&self, witness: &Witness) -> Result<()> {
        witness.check_fit(&self.name, "a circuit", self.curve, self.wires)?;
        with_curve!(self.curve, E => self.check_in::<<E as Pairing>::ScalarField>(witness))
    }

    fn check_in<F: ArkField>(&self, witness: &Witness) -> Result<()> {
        let section = self.sections.get(&*self.source, &self.name, CONSTRAINTS)?;
        let (mut reader, mut wires) = (section.reader(&self.name), Vec::new());
        // Plain integers are read as if they were stored ones, so each sum lacks 2^256 twice.
        let factor = F::from(2u8).pow([2 * 8 * SCALAR_BYTES as u64]);
        for index in 0..self.constraints {
            wires.clear();
            let mut sum = || self.sum::<F>(&mut reader, index, witness, &mut wires);
            if sum()? * sum()? * factor != sum()? {
                let (witness, circuit) = (witness.name().to_owned(), self.name.clone());
                return Err(Error::Constraint { witness, circuit, index, wires });
            }
        }
        ensure!(reader.is_done(), &self.name, "damaged: it holds more constraints than it claims");
        Ok(())
    }

    /// Evaluates the next sum, and adds the first few of its wires to `wires`.
    fn sum<F: ArkField>(
        &self,
        reader: &mut Reader<'_>,
        index: usize,
        witness: &Witness,
        wires: &mut Vec<usize>,
    ) -> Result<F> {
        let (values, mut sum) = (witness.values(), F::ZERO);
        for _ in 0..reader.u32()? {
            let (wire, coefficient) = (reader.u32()? as usize, reader.take(SCALAR_BYTES)?);
            ensure!(
                wire < values.len(),
                &self.name,
                "damaged: constraint {index} has wire {wire}, which lies outside the circuit"
            );
            ensure!(
                is_reduced(coefficient, F::characteristic()),
                &self.name,
                "damaged: a coefficient of constraint {index} is not below the field's prime"
            );
            sum += F::read_stored(coefficient) * F::read_stored(&values[wire]);
            if wire > 0 && wires.len() <= SHOWN_WIRES && !wires.contains(&wire) {
                wires.push(wire);
            }
        }
        Ok(sum)
    }
}

impl fmt::Debug for R1cs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("R1cs")
            .field("name", &self.name)
            .field("curve", &self.curve)
            .field("wires", &self.wires)
            .field("constraints", &self.constraints)
            .finish_non_exhaustive()
    }
}
