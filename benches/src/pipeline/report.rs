//! All runs of one benchmark.

use std::time::Duration;

use anyhow::Result;
use lockstep_backend_api::DeviceInfo;
use serde_json::{Value, json};

use super::figures::milliseconds;
use super::{Run, plot};

/// What varies from run to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The clients and the jobs.
    Sweep,
    /// The engine's measures.
    Measures,
    /// Nothing: the runs follow each other on one engine.
    Soak,
}

/// The runs, and what they were of.
#[derive(Clone, Debug)]
pub struct Report {
    /// What varies.
    pub mode: Mode,
    /// The circuit, for people.
    pub circuit: String,
    /// The device.
    pub device: DeviceInfo,
    /// See [`Rig::alone`](super::Rig::alone).
    pub alone: Duration,
    /// The runs, in order.
    pub runs: Vec<Run>,
}

impl Report {
    /// The version of [`to_json`](Self::to_json)'s format.
    const VERSION: u32 = 1;

    /// All figures, as one JSON document.
    pub fn to_json(&self) -> String {
        let document = json!({
            "version": Self::VERSION,
            "mode": format!("{:?}", self.mode).to_lowercase(),
            "circuit": self.circuit,
            "backend": self.device.id,
            "device": self.device.description,
            "alone_ms": milliseconds(self.alone),
            "runs": Value::from_iter(self.runs.iter().map(Run::to_json)),
        });
        format!("{document:#}")
    }

    /// The plot, as an SVG document.
    pub fn to_svg(&self) -> Result<String> {
        plot::draw(self)
    }
}
