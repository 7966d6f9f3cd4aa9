//! Tests of a server in this process, through its sockets. Those of the command are in `tests/cli`.

mod access;
mod bad_input;
#[cfg(unix)]
mod browser;
mod client;
mod config;
mod description;
#[cfg(unix)]
mod page;
mod rig;
mod routes;
#[cfg(unix)]
mod storage;
