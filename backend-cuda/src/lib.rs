//! The CUDA backend of Lockstep.
