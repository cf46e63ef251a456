//! The dashboard's sign-in. The cookie is signed by its token and stored nowhere, so it works on
//! every node, and while the database is away.

use std::time::Duration;

use actix_web::http::header::SET_COOKIE;
use actix_web::web::Payload;
use actix_web::{HttpRequest, HttpResponse};
use schemars::JsonSchema;
use serde::Deserialize;

use super::access::SESSION_COOKIE;
use super::{AccessSettings, Caller, Problem, Role, Route, request};
use crate::message::Timestamp;

const LIFETIME: Duration = Duration::from_secs(12 * 3600);

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::get("/v1/session", Role::Read, async |caller: Caller| {
            HttpResponse::Ok().json(caller)
        })
        .about("read_session", "Who the caller is, and in which role.")
        .without_database()
        .json::<Caller>(200, "The caller."),
        Route::post("/v1/session", None, sign_in)
            .about("sign_in", "Trade a token's secret for a cookie that lasts 12 hours.")
            .without_database()
            .body::<SignIn>()
            .json::<Caller>(200, "The token's owner.")
            .sets("Set-Cookie", "The session, unless the server has no tokens.")
            .fails(401, "The token is not known."),
        Route::delete("/v1/session", None, sign_out)
            .about("sign_out", "Remove the cookie from the browser.")
            .without_database()
            .empty(204, "It is removed."),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct SignIn {
    /// The secret alone, without name and role.
    token: String,
}

async fn sign_in(request: HttpRequest, payload: Payload) -> Result<HttpResponse, Problem> {
    // The reader's own report could quote the secret.
    let misfit = |problem: Problem| match problem.status() {
        422 => Problem::unprocessable(r#"the body should be {"token": "SECRET"}"#).at("/token"),
        _ => problem,
    };
    let SignIn { token } = request::fields(payload).await.map_err(misfit)?;
    let access = AccessSettings::of(&request);
    if access.is_open() {
        return Ok(HttpResponse::Ok().json(Caller::anonymous()));
    }
    let token = access.by_secret(&token).map_err(|problem| problem.at("/token"))?;
    tracing::info!(name = token.name, "signed in");
    let cookie = cookie(&request, &token.session(Timestamp::now() + LIFETIME), LIFETIME);
    Ok(HttpResponse::Ok().insert_header((SET_COOKIE, cookie)).json(Caller::from(token)))
}

async fn sign_out(request: HttpRequest) -> HttpResponse {
    HttpResponse::NoContent()
        .insert_header((SET_COOKIE, cookie(&request, "", Duration::ZERO)))
        .finish()
}

fn cookie(request: &HttpRequest, value: &str, lifetime: Duration) -> String {
    // TLS ends at a proxy, so only the browser knows whether there is any.
    let is_secure = request::header(request, "origin").is_some_and(|it| it.starts_with("https:"));
    let (seconds, secure) = (lifetime.as_secs(), if is_secure { "; Secure" } else { "" });
    format!(
        "{SESSION_COOKIE}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}"
    )
}
