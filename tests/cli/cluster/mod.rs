//! `lockstep serve --nats` and `lockstep worker`.

mod crashes;
mod jobs;
mod rig;

const WITNESSES: &str = "OBJ_lockstep_disk_witnesses";
const QUEUE: &str = "lockstep_disk_queue";
const RECORDS: &str = "lockstep_disk_jobs";
