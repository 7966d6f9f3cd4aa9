//! Polynomials and commitments, on the device that `LOCKSTEP_BACKEND` names, or the CPU.

mod bad_input;
mod case;
mod commitments;
mod ethereum;
mod faults;
mod files;
mod oracle;
mod polynomials;
mod resources;
