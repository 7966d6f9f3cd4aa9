//! The caller's buffers for a proof and its public signals.

use std::ffi::c_char;

use lockstep::groth16::{Proof, PublicSignals, Zkey};

use crate::Size;
use crate::arguments::write_text;
use crate::failure::Failure;

/// The digits of BLS12-381's base field, and of either curve's scalars.
const COORDINATE_DIGITS: Size = 115;
const SCALAR_DIGITS: Size = 77;

/// Eight coordinates, and room for the text around them.
pub(crate) const PROOF_CAPACITY: Size = 8 * COORDINATE_DIGITS + 128;

/// Each signal has its quotes and a comma. Then come the brackets and the NUL.
pub(crate) fn public_capacity(zkey: &Zkey) -> Size {
    zkey.public_signals() as Size * (SCALAR_DIGITS + 3) + 3
}

/// Pointers that are not null. It must not outlive the call.
pub(crate) struct Outputs {
    buffers: [*mut c_char; 2],
    sizes: [*mut Size; 2],
}

impl Outputs {
    /// Sound under the crate's contract.
    pub unsafe fn new(
        proof: *mut c_char,
        proof_size: *mut Size,
        public_signals: *mut c_char,
        public_size: *mut Size,
    ) -> Result<Self, Failure> {
        let nulls = [
            (proof.is_null(), "proof"),
            (proof_size.is_null(), "proof_size"),
            (public_signals.is_null(), "public_signals"),
            (public_size.is_null(), "public_size"),
        ];
        match nulls.into_iter().find(|&(is_null, _)| is_null) {
            Some((_, name)) => Err(Failure::null(name)),
            None => {
                Ok(Outputs { buffers: [proof, public_signals], sizes: [proof_size, public_size] })
            }
        }
    }

    /// Writes both, or neither.
    pub fn write(self, (proof, public): (Proof, PublicSignals)) -> Result<(), Failure> {
        // Without spaces, a proof on BN254 fits the 810 bytes that rapidsnark's callers allow.
        let texts = [proof.to_json(), public.to_json()].map(|json| json.replace([' ', '\n'], ""));
        let lengths = texts.each_ref().map(|text| text.len() as Size);
        // SAFETY: the pointers were valid when `self` was made, and a text is written only to a
        // buffer that is longer.
        unsafe {
            let capacities = self.sizes.map(|size| *size);
            if lengths[0] >= capacities[0] || lengths[1] >= capacities[1] {
                // The next proof is blinded anew, and may be longer than this one.
                let needed = [PROOF_CAPACITY, lengths[1] + 1];
                (*self.sizes[0], *self.sizes[1]) = needed.into();
                return Err(Failure::ShortBuffer(format!(
                    "a buffer is too short: the proof may take {} bytes and has {}, and the public \
                     signals take {} and have {}",
                    needed[0], capacities[0], needed[1], capacities[1]
                )));
            }
            for ((buffer, size), text) in self.buffers.into_iter().zip(self.sizes).zip(texts) {
                write_text(buffer, &text);
                *size = text.len() as Size;
            }
        }
        Ok(())
    }
}
