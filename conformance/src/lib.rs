//! The conformance suite for Lockstep backends.
