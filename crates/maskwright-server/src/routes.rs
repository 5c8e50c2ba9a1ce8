//! The endpoints.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::rejection::PathRejection;
use axum::extract::{DefaultBodyLimit, FromRequest, Path, Request, State};
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use serde_json::{Value, json};

use crate::answer::Service;
use crate::error::{ApiError, Result};
use crate::reply::{self, ChatReply, ResponsesReply};
use crate::{ask, guard};

/// The page may talk to this server alone, and no other page may frame it.
const PAGE_POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; \
    style-src 'unsafe-inline'; img-src data:; connect-src 'self'; frame-ancestors 'none'";

type Shared = State<Arc<Service>>;

pub(crate) fn router(service: Arc<Service>) -> Router {
    let page = ([(CONTENT_SECURITY_POLICY, PAGE_POLICY)], Html(include_str!("playground.html")));
    Router::new()
        .route("/", get(page))
        .route("/health", get(health))
        .route("/metrics", get(metrics))
        .route("/v1/models", get(models))
        .route("/v1/models/{*name}", get(model))
        .route("/v1/chat/completions", post(chat))
        .route("/v1/responses", post(responses))
        .fallback(async |method, uri| no_route(StatusCode::NOT_FOUND, &method, &uri))
        .method_not_allowed_fallback(async |method, uri| {
            no_route(StatusCode::METHOD_NOT_ALLOWED, &method, &uri)
        })
        .layer(DefaultBodyLimit::max(service.settings.body_bytes))
        .layer(from_fn_with_state(Arc::clone(&service), admit))
        .with_state(service)
}

async fn admit(State(service): Shared, request: Request, next: Next) -> Response {
    let (headers, path) = (request.headers(), request.uri().path());
    let is_counted = path.starts_with("/v1/");
    let verdict = guard::check_origin(headers, &service.settings).and_then(|()| match path {
        "/" | "/health" => Ok(()),
        _ => guard::check_key(headers, &service.settings),
    });
    let response = match verdict {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    if is_counted {
        service.metrics.requests.with_label_values(&[response.status().as_str()]).inc();
    }
    response
}

fn no_route(status: StatusCode, method: &Method, uri: &Uri) -> ApiError {
    let served = "POST /v1/chat/completions, POST /v1/responses and GET /v1/models are";
    ApiError::new(status, "unknown_url", format!("{method} {} is not served; {served}", uri.path()))
}

async fn health(State(service): Shared) -> Result<Response> {
    service.check_health()?;
    Ok(reply::json(&json!({"status": "ok"})))
}

async fn metrics(State(service): Shared) -> impl IntoResponse {
    ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], service.report())
}

fn card(service: &Service, name: &str) -> Value {
    json!({"id": name, "object": "model", "created": service.created, "owned_by": "maskwright",
        "max_model_len": service.context})
}

async fn models(State(service): Shared) -> Response {
    let cards: Vec<_> = service.settings.names.iter().map(|name| card(&service, name)).collect();
    reply::json(&json!({"object": "list", "data": cards}))
}

async fn model(
    State(service): Shared,
    name: std::result::Result<Path<String>, PathRejection>,
) -> Result<Response> {
    let Path(name) = name.map_err(|rejection| ApiError::invalid("model", rejection))?;
    let name = ask::served_name(Some(name), &service.settings)?;
    Ok(reply::json(&card(&service, &name)))
}

async fn body(service: &Service, request: Request) -> Result<Bytes> {
    let timeout = service.settings.client_timeout;
    let Ok(read) = tokio::time::timeout(timeout, Bytes::from_request(request, &())).await else {
        let message = format!("the body did not arrive within {timeout:?}");
        return Err(ApiError::new(StatusCode::REQUEST_TIMEOUT, "timeout", message));
    };
    read.map_err(|rejection| match rejection.status() {
        status @ StatusCode::PAYLOAD_TOO_LARGE => {
            let message = format!("the body is over {} bytes", service.settings.body_bytes);
            ApiError::new(status, "request_too_large", message)
        }
        status => ApiError::new(status, "invalid_body", rejection),
    })
}

async fn chat(State(service): Shared, request: Request) -> Result<Response> {
    let (ask, sends_usage) = ask::chat(&body(&service, request).await?, &service.settings)?;
    let (reply, stream) = (ChatReply::new(&ask, sends_usage, &service.settings), ask.stream);
    reply::respond(service.start(ask).await?, reply, stream).await
}

async fn responses(State(service): Shared, request: Request) -> Result<Response> {
    let (ask, echo) = ask::responses(&body(&service, request).await?, &service.settings)?;
    let (reply, stream) = (ResponsesReply::new(&ask, echo, &service.settings), ask.stream);
    reply::respond(service.start(ask).await?, reply, stream).await
}
