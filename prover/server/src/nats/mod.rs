//! Servers and workers on several machines, around NATS JetStream.
//!
//! A job's [`Record`](record::Record) is the only truth about it, and changes only by
//! compare-and-set: from queued to running, perhaps back, and once to ended. All else follows the
//! record, and is mended from it after a crash.
//!
//! | Step | Order of writes | After a crash in between |
//! |---|---|---|
//! | accept | payload, record, queue message, 202 | a server sweeps the payload, or queues the job |
//! | run | claim in the record, proof | the message's lease lapses, and it is delivered again |
//! | end | record, payload's removal, acknowledgement | a server or the next worker does the rest |
//!
//! So a queue message may come twice, or for a job that has ended, and does no harm.

mod cluster;
mod complaints;
mod config;
mod front;
mod intake;
mod lanes;
mod ledger;
mod link;
mod log;
mod objects;
mod record;
mod store;
mod strays;
mod task;
mod worker;

pub use config::NatsConfig;
pub use worker::Worker;
