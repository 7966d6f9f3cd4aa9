//! Benchmarks of Lockstep, alone and beside its peers.
