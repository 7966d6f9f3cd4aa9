//! The trace file: Chrome's JSON array of events, which Perfetto opens even if the process died
//! before the closing bracket.
//!
//! The host, the jobs and each device are a process. A thread of the engine and a stream of a
//! device are threads.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use lockstep_backend_api::{Device, Span};
use serde_json::{Value, json};

use crate::{Activity, Error, Result, State};

const JOBS: usize = 1;
const HOST: usize = 2;
const FIRST_DEVICE: usize = 3;
/// Threads are numbered apart from processes, which Perfetto would take for their main threads.
const FIRST_THREAD: usize = 1000;

pub(super) enum Event {
    Host(Activity),
    Device(usize, Vec<Span>),
    Job { id: u64, key: Arc<str>, state: State, start: Instant, end: Instant },
}

#[derive(PartialEq, Eq, Hash)]
enum Row {
    Thread(Arc<str>),
    Stream(usize, u64),
}

pub(super) struct Trace {
    path: PathBuf,
    file: BufWriter<File>,
    epoch: Instant,
    rows: HashMap<Row, usize>,
    /// Nothing is written after it.
    error: Option<io::Error>,
}

fn failed(path: &Path, error: &io::Error) -> Error {
    Error::System(format!("{}: cannot write the trace: {error}", path.display()))
}

impl Trace {
    pub fn create(path: &Path, devices: &[Device], epoch: Instant) -> Result<Self> {
        let file = BufWriter::new(File::create(path).map_err(|error| failed(path, &error))?);
        let mut trace = Trace { path: path.into(), file, epoch, rows: HashMap::new(), error: None };
        let names = devices.iter().map(|device| device.info().id.as_str());
        for (pid, name) in (JOBS..).zip(["jobs", "host"].into_iter().chain(names)) {
            let event =
                json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}});
            let before = if pid == JOBS { "[" } else { "," };
            write!(trace.file, "{before}\n{event}").map_err(|error| failed(path, &error))?;
        }
        Ok(trace)
    }

    pub fn write(&mut self, events: &[Event]) {
        if self.error.is_none() {
            let written = events.iter().try_for_each(|event| self.event(event));
            self.error = written.and_then(|()| self.file.flush()).err();
        }
    }

    pub fn complete(mut self) -> Result<()> {
        let written = self.error.take().map_or(Ok(()), Err);
        let written = written.and_then(|()| self.file.write_all(b"\n]\n"));
        written.and_then(|()| self.file.flush()).map_err(|error| failed(&self.path, &error))
    }

    fn put(&mut self, event: &Value) -> io::Result<()> {
        write!(self.file, ",\n{event}")
    }

    fn nanos(&self, at: Instant) -> u64 {
        at.saturating_duration_since(self.epoch).as_nanos() as u64
    }

    /// The number of a row, which is named when it first occurs.
    fn row(&mut self, row: Row) -> io::Result<usize> {
        if let Some(&tid) = self.rows.get(&row) {
            return Ok(tid);
        }
        let (pid, name) = match &row {
            Row::Thread(name) => (HOST, name.to_string()),
            Row::Stream(device, lane) => (FIRST_DEVICE + device, format!("stream {lane}")),
        };
        let tid = FIRST_THREAD + self.rows.len();
        self.rows.insert(row, tid);
        let args = json!({"name": name});
        self.put(&json!({"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": args}))?;
        Ok(tid)
    }

    fn event(&mut self, event: &Event) -> io::Result<()> {
        match event {
            Event::Host(Activity { track, name, job, partition, start_us, end_us }) => {
                let tid = self.row(Row::Thread(track.clone()))?;
                let args = job.map_or(json!({}), |job| json!({"job": job, "partition": partition}));
                self.put(&json!({
                    "ph": "X", "name": name, "pid": HOST, "tid": tid,
                    "ts": start_us, "dur": end_us - start_us, "args": args,
                }))
            }
            // There are thousands of these a second, so they are formatted directly.
            Event::Device(device, spans) => spans.iter().try_for_each(|span| {
                let (pid, tid) = (FIRST_DEVICE + device, self.row(Row::Stream(*device, span.lane))?);
                let (name, start, end) = (span.operation, self.nanos(span.start), self.nanos(span.end));
                let [ts, dur] = [start, end - start].map(|nanos| nanos as f64 / 1e3);
                write!(
                    self.file,
                    ",\n{{\"ph\":\"X\",\"name\":\"{name}\",\"pid\":{pid},\"tid\":{tid},\
                     \"ts\":{ts:.3},\"dur\":{dur:.3}}}"
                )
            }),
            Event::Job { id, key, state, start, end } => {
                [("b", start), ("e", end)].into_iter().try_for_each(|(phase, &at)| {
                    self.put(&json!({
                        "ph": phase, "cat": "job", "name": &**key, "id": id, "pid": JOBS,
                        "tid": JOBS, "ts": self.nanos(at) / 1000, "args": {"job": id, "state": state},
                    }))
                })
            }
        }
    }
}
