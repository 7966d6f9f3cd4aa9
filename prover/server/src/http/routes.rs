//! What each route does. `openapi.json` describes them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use lockstep_engine::{Engine, Priority};
use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::Service;
use crate::job::{Ending, JobId, Request};
use crate::jobs::Queue;
use crate::monitor::History;
use crate::refusal::Refusal;

const MAX_WAIT: Duration = Duration::from_secs(3600);
const MAX_IDEMPOTENCY_KEY_BYTES: usize = 255;
const DEFAULT_WINDOW: Duration = Duration::from_secs(10);
const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Shared = State<Arc<Service>>;
/// It is an error if it is not UTF-8.
type Segment = Result<Path<String>, PathRejection>;
type Parameters = Query<HashMap<String, String>>;
type Answer = Result<Response, Refusal>;

pub(super) async fn keys(State(service): Shared) -> Answer {
    Ok(Json(service.jobs.keys().await?).into_response())
}

pub(super) async fn accept(
    State(service): Shared,
    name: Segment,
    query: Parameters,
    headers: HeaderMap,
    body: Body,
) -> Answer {
    let chosen = headers.get("idempotency-key").map(|value| value.as_bytes().to_vec());
    if chosen.as_ref().is_some_and(|key| !(1..=MAX_IDEMPOTENCY_KEY_BYTES).contains(&key.len())) {
        let cause = format!("Idempotency-Key must have 1 to {MAX_IDEMPOTENCY_KEY_BYTES} bytes");
        return Err(Refusal::Invalid(cause));
    }
    let id =
        service.jobs.accept(read(&service, name, query, chosen, &headers, body).await?).await?;
    let location = [(header::LOCATION, format!("/v1/jobs/{id}"))];
    Ok((StatusCode::ACCEPTED, location, Json(json!({ "id": id }))).into_response())
}

pub(super) async fn prove(
    State(service): Shared,
    name: Segment,
    query: Parameters,
    headers: HeaderMap,
    body: Body,
) -> Answer {
    let outcome =
        service.jobs.prove(read(&service, name, query, None, &headers, body).await?).await?;
    match outcome.ending {
        Ending::Done { proof, public } => {
            let (device, timings) = (outcome.device, outcome.timings);
            let answer =
                json!({ "proof": proof, "public": public, "device": device, "timings": timings });
            Ok(Json(answer).into_response())
        }
        Ending::Failed { error, bad_input: true } => Err(Refusal::Invalid(error)),
        Ending::Failed { error, bad_input: false } => Err(Refusal::Internal(error)),
        Ending::Cancelled => Err(Refusal::stopping()),
    }
}

/// Checks all that can be checked without the body, and then reads it.
async fn read(
    service: &Service,
    name: Segment,
    query: Parameters,
    idempotency_key: Option<Vec<u8>>,
    headers: &HeaderMap,
    body: Body,
) -> Result<Request, Refusal> {
    let Path(key) = name.map_err(|_| Refusal::UnknownKey(char::REPLACEMENT_CHARACTER.into()))?;
    let expected = service.bodies.expect(&service.jobs.key(&key).await?, headers, &body)?;
    let priority = match query.get("priority").map(String::as_str) {
        Some("low") => Priority::Low,
        Some("normal") | None => Priority::Normal,
        Some("high") => Priority::High,
        Some(_) => return Err(Refusal::Invalid("priority must be low, normal or high".into())),
    };
    // A repeated request needs no room, and only its body shows that it is one.
    if idempotency_key.is_none() {
        service.jobs.has_room().await?;
    }
    let payload = service.bodies.read(service.jobs.engine(), expected, body).await?;
    Ok(Request { key, payload, priority, idempotency_key })
}

pub(super) async fn status(State(service): Shared, id: Segment, query: Parameters) -> Answer {
    let wait = seconds(&query, "wait")?.unwrap_or_default();
    Ok(Json(service.jobs.status(job_id(id)?, wait).await?).into_response())
}

pub(super) async fn cancel(State(service): Shared, id: Segment) -> Answer {
    Ok(Json(service.jobs.cancel(job_id(id)?).await?).into_response())
}

fn job_id(id: Segment) -> Result<JobId, Refusal> {
    id.map_err(|_| Refusal::UnknownJob)?.parse()
}

fn seconds(query: &Parameters, name: &str) -> Result<Option<Duration>, Refusal> {
    let Some(text) = query.get(name) else { return Ok(None) };
    let seconds = text.parse().ok().filter(|seconds: &f64| seconds.is_finite() && *seconds >= 0.0);
    let wrong = || Refusal::Invalid(format!("{name} must be a number of seconds, 0 or more"));
    let seconds = seconds.ok_or_else(wrong)?.abs().min(MAX_WAIT.as_secs_f64());
    Ok(Some(Duration::from_secs_f64(seconds)))
}

pub(super) async fn overview(State(service): Shared, query: Parameters) -> Answer {
    #[derive(Serialize)]
    struct Overview {
        version: &'static str,
        problem: Option<String>,
        queue: Queue,
        ended: History,
        engines: Vec<Box<RawValue>>,
    }
    let window = seconds(&query, "window")?.unwrap_or(DEFAULT_WINDOW);
    let overview = Overview {
        version: env!("CARGO_PKG_VERSION"),
        problem: service.jobs.health().await.err().map(|refusal| refusal.to_string()),
        queue: service.jobs.queue().await?,
        ended: service.monitor.history(),
        engines: service.jobs.views(window).await?,
    };
    Ok(Json(overview).into_response())
}

pub(super) async fn metrics(State(service): Shared) -> Response {
    let queue = service.jobs.queue().await.ok();
    let engine = service.jobs.engine().map(Engine::snapshot);
    let text = service.monitor.metrics(queue.as_ref(), engine.as_ref());
    ([(header::CONTENT_TYPE, OPENMETRICS)], text).into_response()
}

pub(super) async fn health(State(service): Shared) -> Answer {
    service.jobs.health().await?;
    Ok(Json(json!({ "status": "ok" })).into_response())
}
