//! Delegation and cross-checking, with a `cpu` backend that lacks things or gets them wrong.

mod cross_check;
mod delegation;
mod partner;
mod selection;
