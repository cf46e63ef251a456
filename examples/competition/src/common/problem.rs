//! HTTP errors, as RFC 9457 problem documents.

use std::fmt::Display;

use actix_web::http::StatusCode;
use actix_web::{HttpResponse, ResponseError, web};
use sea_orm::DbErr;
use serde_json::json;

pub type Reply<T> = Result<web::Json<T>, Problem>;

#[derive(Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    status: StatusCode,
    code: &'static str,
    detail: String,
}

impl Problem {
    pub fn not_found(code: &'static str, detail: impl Display) -> Self {
        Self { status: StatusCode::NOT_FOUND, code, detail: detail.to_string() }
    }

    /// The request is well formed, but not allowed as things stand.
    pub fn conflict(code: &'static str, detail: impl Display) -> Self {
        Self { status: StatusCode::CONFLICT, code, detail: detail.to_string() }
    }

    pub fn invalid(detail: impl Display) -> Self {
        let status = StatusCode::UNPROCESSABLE_ENTITY;
        Self { status, code: "invalid", detail: detail.to_string() }
    }
}

/// Refuses the request as invalid unless the rule holds.
pub fn require(holds: bool, rule: impl Display) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(Problem::invalid(rule)) }
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        tracing::error!(error = format!("{error:#}"), "a request failed");
        let detail = "the service could not do that; its log says why".into();
        Self { status: StatusCode::SERVICE_UNAVAILABLE, code: "unavailable", detail }
    }
}

impl From<DbErr> for Problem {
    fn from(error: DbErr) -> Self {
        anyhow::Error::from(error).into()
    }
}

impl ResponseError for Problem {
    fn status_code(&self) -> StatusCode {
        self.status
    }

    fn error_response(&self) -> HttpResponse {
        HttpResponse::build(self.status).content_type("application/problem+json").json(json!({
            "title": self.status.canonical_reason(),
            "status": self.status.as_u16(),
            "code": self.code,
            "detail": self.detail,
        }))
    }
}
