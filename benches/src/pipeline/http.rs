//! A client of `lockstep serve`, on loopback.

use anyhow::{Context as _, Result, ensure};
use lockstep_groth16::{Proof, PublicSignals};
use serde_json::Value;
use ureq::http::Response;
use ureq::{Agent, Body};

use super::{Answer, KEY};

/// Enough for every client to keep its connection.
const CONNECTIONS: usize = 1024;

/// How a server is asked for a proof.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// One request to `/prove`.
    Prove,
    /// A stored job from `/jobs`, and a long poll for its result.
    Jobs,
}

pub(super) struct Client {
    agent: Agent,
    base: String,
    route: Route,
}

impl Client {
    pub fn new(port: u16, route: Route) -> Self {
        let config = Agent::config_builder().proxy(None).http_status_as_error(false);
        let config = config.max_idle_connections(CONNECTIONS);
        let agent = config.max_idle_connections_per_host(CONNECTIONS).build().into();
        Client { agent, base: format!("http://127.0.0.1:{port}/v1"), route }
    }

    pub fn prove(&self, wtns: &[u8]) -> Result<Answer> {
        let route = if self.route == Route::Prove { "prove" } else { "jobs" };
        let request = self.agent.post(format!("{}/keys/{KEY}/{route}", self.base));
        let mut answer = read(request.content_type("application/octet-stream").send(wtns)?)?;
        while answer["proof"].is_null() {
            ensure!(answer["error"].is_null(), "a job failed: {}", answer["error"]);
            ensure!(answer["state"] != "cancelled", "a job was cancelled");
            let id = answer["id"].as_str().context("the server gave neither a proof nor an id")?;
            answer = read(self.agent.get(format!("{}/jobs/{id}?wait=60", self.base)).call()?)?;
        }
        let stages = ["synthesis_ms", "upload_ms", "compute_ms", "finish_ms"];
        Ok(Answer {
            proof: Proof::from_json(answer["proof"].to_string())?,
            public: PublicSignals::from_json(answer["public"].to_string())?,
            stages: stages.map(|stage| answer["timings"][stage].as_f64().unwrap_or(f64::NAN)),
        })
    }
}

fn read(mut response: Response<Body>) -> Result<Value> {
    let (status, text) = (response.status(), response.body_mut().read_to_string()?);
    ensure!(status.is_success(), "the server answered {status}: {text}");
    Ok(serde_json::from_str(&text)?)
}
