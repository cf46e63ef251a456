use std::fmt::{self, Display};

use actix_web::http::StatusCode;
use actix_web::http::header::{self, HeaderValue};
use actix_web::{HttpResponse, ResponseError};
use schemars::JsonSchema;
use sea_orm::DbErr;
use serde::Serialize;

use crate::engine::{Fault, Overloaded, StartFault};
use crate::limits::{self, Exceeded};
use crate::message::JsonError;

/// An RFC 9457 problem document.
#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct Problem {
    #[serde(rename = "type")]
    kind: &'static str,
    title: &'static str,
    status: u16,
    detail: String,
    /// The JSON pointer, header or parameter at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
}

impl Problem {
    pub(super) fn new(status: StatusCode, detail: impl Display) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self {
            kind: "about:blank",
            title,
            status: status.as_u16(),
            detail: limits::shorten(&detail.to_string()),
            field: None,
        }
    }

    pub(super) fn bad_request(detail: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub(super) fn forbidden(detail: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }

    pub(super) fn not_found(detail: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub(super) fn unprocessable(detail: impl Display) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }

    pub(super) fn unavailable(detail: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }

    pub(super) fn status(&self) -> u16 {
        self.status
    }

    pub(super) fn at(self, field: impl Into<String>) -> Self {
        Self { field: Some(field.into()), ..self }
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.detail)
    }
}

impl ResponseError for Problem {
    fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(self.status).expect("it came from a status code")
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status_code());
        if matches!(self.status, 429 | 503) {
            response.insert_header((header::RETRY_AFTER, 1));
        }
        if self.status == 401 {
            response.insert_header((header::WWW_AUTHENTICATE, "Bearer"));
        }
        response.content_type("application/problem+json").json(self)
    }
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        let status = match fault {
            Fault::NoSuchRun => StatusCode::NOT_FOUND,
            Fault::Refused(_) => StatusCode::CONFLICT,
            Fault::Broken(_) => StatusCode::INTERNAL_SERVER_ERROR,
            Fault::Stopping => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, fault)
    }
}

impl From<StartFault> for Problem {
    fn from(fault: StartFault) -> Self {
        match fault {
            StartFault::Input(ref input) => Self::unprocessable(&fault).at(&input.pointer),
            StartFault::Key(_) => Self::unprocessable(fault).at("key"),
            StartFault::OtherBody => Self::unprocessable(fault).at("Idempotency-Key"),
            StartFault::Overloaded(overloaded) => overloaded.into(),
            StartFault::Engine(fault) => fault.into(),
            StartFault::Database(error) => error.into(),
        }
    }
}

impl From<Overloaded> for Problem {
    fn from(overloaded: Overloaded) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, overloaded)
    }
}

impl From<JsonError> for Problem {
    fn from(error: JsonError) -> Self {
        match error {
            JsonError::Syntax(_) => Self::bad_request(format!("the body is {error}")),
            JsonError::Limit(Exceeded::Payload(_)) => {
                Self::new(StatusCode::PAYLOAD_TOO_LARGE, error)
            }
            JsonError::Limit(_) => Self::unprocessable(error),
        }
    }
}

impl From<DbErr> for Problem {
    fn from(error: DbErr) -> Self {
        tracing::warn!(%error, "a request failed in the database");
        match crate::sql::is_transient(&error) {
            true => Self::unavailable("the database is not answering"),
            false => {
                Self::new(StatusCode::INTERNAL_SERVER_ERROR, "the database refused the request")
            }
        }
    }
}

pub(super) async fn no_route() -> Result<HttpResponse, Problem> {
    Err(Problem::not_found("there is no such route"))
}

pub(super) async fn wrong_method(allowed: HeaderValue) -> HttpResponse {
    let problem =
        Problem::new(StatusCode::METHOD_NOT_ALLOWED, "the route does not take this method");
    let mut response = problem.error_response();
    response.headers_mut().insert(header::ALLOW, allowed);
    response
}
