//! From errors and panics to a code and a message.

use std::any::Any;
use std::ffi::{c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use lockstep::groth16::Error;

use crate::Size;
use crate::arguments::write_text;

const OK: c_int = 0;
const INVALID_PROOF: c_int = 1;
const SHORT_BUFFER: c_int = 2;
const INVALID_WITNESS_LENGTH: c_int = 3;

pub(crate) enum Failure {
    Groth16(Error),
    ShortBuffer(String),
    Other(String),
}

impl Failure {
    pub fn null(name: &str) -> Self {
        Failure::Other(format!("{name} is null"))
    }

    fn panic(payload: &(dyn Any + Send)) -> Self {
        let owned = || payload.downcast_ref::<String>().map(String::as_str);
        let message = payload.downcast_ref::<&str>().copied().or_else(owned);
        Failure::Other(format!("a bug in Lockstep: {}", message.unwrap_or("it panicked")))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Failure::Groth16(error)
    }
}

/// The prover's functions or the verifier's, which number a plain error differently.
pub(crate) struct Interface {
    error: c_int,
}

pub(crate) const PROVER: Interface = Interface { error: 1 };
pub(crate) const VERIFIER: Interface = Interface { error: 2 };

impl Interface {
    /// Runs a call, and lets no panic out. `message` is null, or has room for `capacity` bytes.
    pub unsafe fn guard(
        &self,
        message: *mut c_char,
        capacity: Size,
        call: impl FnOnce() -> Result<(), Failure>,
    ) -> c_int {
        let outcome = catch_unwind(AssertUnwindSafe(call));
        let (code, text) = match outcome.unwrap_or_else(|panic| Err(Failure::panic(&*panic))) {
            Ok(()) => return OK,
            Err(Failure::Groth16(error)) => (self.code(&error), error.to_string()),
            Err(Failure::ShortBuffer(text)) => (SHORT_BUFFER, text),
            Err(Failure::Other(text)) => (self.error, text),
        };
        if !message.is_null() && capacity > 0 {
            let most = (capacity - 1).min(text.len() as Size) as usize;
            let end = (0..=most).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0);
            // SAFETY: the text is shorter than the capacity.
            unsafe { write_text(message, &text[..end]) };
        }
        code
    }

    fn code(&self, error: &Error) -> c_int {
        match error {
            Error::InvalidProof(_) => INVALID_PROOF,
            Error::WitnessLength { .. } => INVALID_WITNESS_LENGTH,
            _ => self.error,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    #[test]
    fn a_panic_becomes_an_error_whose_message_is_cut_between_characters() {
        for (interface, capacity, code, expected) in
            [(PROVER, 64, 1, "a bug in Lockstep: é 7"), (VERIFIER, 21, 2, "a bug in Lockstep: ")]
        {
            let mut message = [0xff_u8; 64];
            let call = || panic!("é {}", std::hint::black_box(7));
            // SAFETY: the buffer is as long as it is said to be, or longer.
            let found = unsafe { interface.guard(message.as_mut_ptr().cast(), capacity, call) };
            let message = CStr::from_bytes_until_nul(&message).unwrap().to_str().unwrap();
            assert_eq!((found, message), (code, expected));
        }
    }
}
