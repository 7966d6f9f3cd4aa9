//! The HTTP interface: the table of routes, and what all of them share.

mod access;
mod body;
pub(crate) mod connection;
mod routes;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, any, get, post};
use axum::{Json, Router};

use self::access::Access;
use self::body::Bodies;
use crate::jobs::Jobs;
use crate::monitor::Monitor;
use crate::refusal::Refusal;
use crate::{Config, Token};

const OPENAPI: &str = include_str!("../../openapi.json");
/// The page runs its own script only, talks to its own server only, and cannot be framed.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const RETRY_SECONDS: u16 = 1;

/// What every route is given.
struct Service {
    jobs: Arc<dyn Jobs>,
    monitor: Arc<Monitor>,
    access: Access,
    bodies: Bodies,
}

type Methods = MethodRouter<Arc<Service>>;

/// Whether a route needs the token.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Gate {
    Open,
    Token,
}

fn table() -> [(&'static str, Gate, Methods); 11] {
    let file = |media_type: &'static str, text: &'static str| {
        get(async move || ([(header::CONTENT_TYPE, media_type)], text))
    };
    let page = file("text/html; charset=utf-8", include_str!("../../page/index.html"));
    let script = file("text/javascript; charset=utf-8", include_str!("../../page/page.js"));
    let style = file("text/css; charset=utf-8", include_str!("../../page/page.css"));
    [
        ("/v1/keys", Gate::Token, get(routes::keys)),
        ("/v1/keys/{name}/jobs", Gate::Token, post(routes::accept)),
        ("/v1/keys/{name}/prove", Gate::Token, post(routes::prove)),
        ("/v1/jobs/{id}", Gate::Token, get(routes::status).delete(routes::cancel)),
        ("/v1/overview", Gate::Token, get(routes::overview)),
        ("/metrics", Gate::Token, get(routes::metrics)),
        ("/healthz", Gate::Open, get(routes::health)),
        ("/openapi.json", Gate::Open, file("application/json", OPENAPI)),
        ("/", Gate::Open, page),
        ("/page.js", Gate::Open, script),
        ("/page.css", Gate::Open, style),
    ]
}

pub(crate) fn router(
    config: &Config,
    token: Option<Token>,
    jobs: Arc<dyn Jobs>,
    monitor: Arc<Monitor>,
) -> Router {
    let access = Access::new(token.as_ref().map(|token| &*token.0));
    let bodies = Bodies::new(config, jobs.engine());
    let service = Arc::new(Service { jobs, monitor, access, bodies });
    let guarded = |route, gate, methods: Methods| -> Methods {
        methods.layer(from_fn_with_state((service.clone(), route, gate), guard))
    };
    let unknown = guarded("unknown", Gate::Token, any(async || Refusal::UnknownRoute));
    let mut router = Router::new().fallback(unknown);
    for (route, gate, methods) in table() {
        router =
            router.route(route, guarded(route, gate, methods.fallback(async || Refusal::Method)));
    }
    router.with_state(service)
}

/// Lets a request in, and counts its answer.
async fn guard(
    State((service, route, gate)): State<(Arc<Service>, &'static str, Gate)>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match service.access.check(request.headers(), gate == Gate::Open) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    service.monitor.answered(route, response.status().as_u16());
    let headers = response.headers_mut();
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    if route == "/" {
        headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    }
    response
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self {
            Refusal::Invalid(_) => StatusCode::BAD_REQUEST,
            Refusal::Unauthorized => StatusCode::UNAUTHORIZED,
            Refusal::Forbidden(_) => StatusCode::FORBIDDEN,
            Refusal::UnknownKey(_) | Refusal::UnknownJob | Refusal::UnknownRoute => {
                StatusCode::NOT_FOUND
            }
            Refusal::Method => StatusCode::METHOD_NOT_ALLOWED,
            Refusal::Stalled => StatusCode::REQUEST_TIMEOUT,
            Refusal::Reused => StatusCode::CONFLICT,
            Refusal::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Refusal::MediaType => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Refusal::NeverFits(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Refusal::Full(_) => StatusCode::TOO_MANY_REQUESTS,
            Refusal::Internal(_) => StatusCode::INTERNAL_SERVER_ERROR,
            Refusal::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
            Refusal::Storage(_) => StatusCode::INSUFFICIENT_STORAGE,
        };
        let mut response =
            (status, Json(serde_json::json!({ "error": self.to_string() }))).into_response();
        let headers = response.headers_mut();
        match self {
            Refusal::Unauthorized => {
                headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            Refusal::Full(_) | Refusal::Unavailable(_) | Refusal::Storage(_) => {
                headers.insert(header::RETRY_AFTER, RETRY_SECONDS.into())
            }
            _ => None,
        };
        response
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::Value;

    use super::*;

    #[test]
    fn the_description_has_exactly_the_routes_and_their_gates() {
        let description: Value = serde_json::from_str(OPENAPI).unwrap();
        let paths = description["paths"].as_object().unwrap().iter();
        let is_open = |item: &Value| item["get"]["security"] == Value::Array(Vec::new());
        let described: BTreeMap<_, _> =
            paths.map(|(path, item)| (&**path, is_open(item))).collect();
        assert_eq!(described, table().map(|(path, gate, _)| (path, gate == Gate::Open)).into());
        assert_eq!(description["info"]["version"], env!("CARGO_PKG_VERSION"));
    }
}
