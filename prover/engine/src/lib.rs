//! A pipeline that keeps devices full of proving jobs.
