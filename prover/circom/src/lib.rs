//! Witnesses from circom's generators.
