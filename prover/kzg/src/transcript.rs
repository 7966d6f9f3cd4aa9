//! Challenges by the Fiat-Shamir transform.

use ark_ff::PrimeField;
use ark_serialize::CanonicalSerialize;

/// A running BLAKE3 hash of a protocol's messages, from which its challenges come.
///
/// The hash is keyed by deriving from the context `lockstep-kzg transcript 1`. It absorbs entries:
/// a label and then a message, each after its length as 8 little-endian bytes.
#[derive(Clone, Debug)]
pub struct Transcript(blake3::Hasher);

impl Transcript {
    /// Starts with an entry whose label is `protocol` and whose message is the protocol's name.
    pub fn new(protocol: &str) -> Self {
        let mut transcript =
            Transcript(blake3::Hasher::new_derive_key("lockstep-kzg transcript 1"));
        transcript.absorb("protocol", protocol.as_bytes());
        transcript
    }

    fn absorb(&mut self, label: &str, message: &[u8]) {
        for part in [label.as_bytes(), message] {
            self.0.update(&(part.len() as u64).to_le_bytes()).update(part);
        }
    }

    /// Adds an entry whose message is the compressed serialisation of arkworks.
    ///
    /// # Panics
    /// If the message fails to serialise to memory, which no type of arkworks does.
    pub fn append(&mut self, label: &str, message: &impl CanonicalSerialize) {
        let mut bytes = Vec::new();
        message.serialize_compressed(&mut bytes).expect("serialising to memory does not fail");
        self.absorb(label, &bytes);
    }

    /// Adds an entry with no message, and returns 64 bytes of the hash, as a little-endian integer
    /// reduced into the field.
    pub fn challenge<F: PrimeField>(&mut self, label: &str) -> F {
        self.absorb(label, &[]);
        let mut bytes = [0; 64];
        self.0.finalize_xof().fill(&mut bytes);
        F::from_le_bytes_mod_order(&bytes)
    }
}
