//! The CPU backend of Lockstep.
