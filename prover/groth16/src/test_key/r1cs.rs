//! A test circuit as a `.r1cs` file.

use std::io::{self, Write};

use ark_ff::{BigInt, PrimeField};

use super::{Coefficient, TestCircuit};
use crate::curve::SCALAR_BYTES;
use crate::format::container::{R1CS, prime_bytes, write_section_header};
use crate::format::r1cs::{CONSTRAINTS, HEADER, LABELS};

pub(super) fn write<F: PrimeField<BigInt = BigInt<4>>>(
    circuit: &TestCircuit,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (wires, gates) = (circuit.size(), 2..circuit.size());
    let header = [
        &prime_bytes(F::characteristic())[..],
        [wires, 0, 1, 0].map(u32::to_le_bytes).as_flattened(),
        &u64::from(wires).to_le_bytes(),
        &(wires - 2).to_le_bytes(),
    ]
    .concat();
    R1CS.write_header(out, 3)?;
    write_section_header(out, HEADER, header.len() as u64)?;
    out.write_all(&header)?;

    let values = Coefficient::values::<F>().map(|value| value.into_bigint().0);
    let len = |y| circuit.with_terms(y, |terms| 12 + (terms.len() * (4 + SCALAR_BYTES)) as u64);
    write_section_header(out, CONSTRAINTS, gates.clone().map(len).sum())?;
    let mut bytes = Vec::new();
    for y in gates {
        circuit.with_terms(y, |terms| {
            for matrix in 0..3 {
                let terms = terms.iter().filter(|term| term.0 == matrix);
                bytes.extend((terms.clone().count() as u32).to_le_bytes());
                for &(_, wire, value) in terms {
                    bytes.extend(wire.to_le_bytes());
                    bytes.extend(bytemuck::bytes_of(&values[value as usize]));
                }
            }
        });
        out.write_all(&bytes)?;
        bytes.clear();
    }
    write_section_header(out, LABELS, 8 * u64::from(wires))?;
    (0..u64::from(wires)).try_for_each(|label| out.write_all(&label.to_le_bytes()))
}
