//! STARK proofs.
