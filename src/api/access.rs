//! Who is asking, and whether they may.

use std::future::{Ready, ready};
use std::net::SocketAddr;

use actix_web::dev::Payload;
use actix_web::http::StatusCode;
use actix_web::http::header::{AUTHORIZATION, COOKIE, HeaderMap};
use actix_web::web::Data;
use actix_web::{FromRequest, HttpRequest};
use anyhow::ensure;
use schemars::JsonSchema;
use serde::Serialize;
use url::Url;

use super::token::{SecretHash, TokenParser};
use super::{Problem, Role, Token};
use crate::message::Timestamp;

pub(super) const SESSION_COOKIE: &str = "sagamill_session";

/// Who may use the HTTP API.
#[derive(Clone, Default, clap::Args)]
pub struct AccessSettings {
    /// A secret that callers must present, with the role read, start or operate. Repeat it for
    /// more. Without any, the server listens only on loopback.
    #[arg(long, env = "SAGAMILL_TOKEN", hide_env_values = true, value_name = "[NAME:]ROLE:SECRET")]
    #[arg(value_delimiter = ',', value_parser = TokenParser)]
    pub token: Vec<Token>,
    /// Where browsers reach the dashboard, if a proxy in front changes the Host header.
    #[arg(long, env = "SAGAMILL_PUBLIC_URL", value_name = "URL", value_parser = crate::settings::WebUrl)]
    pub public_url: Option<Url>,
}

impl AccessSettings {
    pub(crate) fn check(&self, listen: SocketAddr) -> anyhow::Result<()> {
        ensure!(
            listen.ip().is_loopback() || !self.is_open(),
            "listening on {listen}, beyond loopback, needs a token: set SAGAMILL_TOKEN=operate:SECRET"
        );
        for (index, token) in self.token.iter().enumerate() {
            let is_unique = self.token[..index].iter().all(|earlier| earlier.hash != token.hash);
            ensure!(is_unique, "--token: two tokens have the same secret");
        }
        Ok(())
    }

    pub(super) fn of(request: &HttpRequest) -> &Self {
        request.app_data::<Data<Self>>().expect("the API is configured")
    }

    /// Whether everybody who can connect may do everything.
    pub(super) fn is_open(&self) -> bool {
        self.token.is_empty()
    }

    pub(super) fn by_secret(&self, secret: &str) -> Result<&Token, Problem> {
        let hash = SecretHash::of(secret.trim());
        let token = self.token.iter().find(|token| token.hash == hash);
        token.ok_or_else(|| unauthorized("the token is not known"))
    }

    /// The token behind a request's `Authorization` header, or else behind its cookie.
    fn identify(&self, headers: &HeaderMap) -> Result<&Token, Problem> {
        let credentials = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        if let Some((scheme, secret)) = credentials.and_then(|value| value.split_once(' '))
            && scheme.eq_ignore_ascii_case("bearer")
        {
            return self.by_secret(secret);
        }
        // Other applications on the same host may have set cookies that are not text.
        let cookies =
            headers.get_all(COOKIE).flat_map(|value| value.as_bytes().split(|byte| *byte == b';'));
        let mut sessions = cookies.filter_map(|cookie| {
            str::from_utf8(cookie).ok()?.trim().strip_prefix(SESSION_COOKIE)?.strip_prefix('=')
        });
        let now = Timestamp::now();
        sessions
            .find_map(|session| self.token.iter().find(|token| token.signed(session, now)))
            .ok_or_else(|| {
                unauthorized("send a token as `Authorization: Bearer SECRET`, or sign in")
            })
    }

    pub(super) fn admit(&self, headers: &HeaderMap, needed: Role) -> Result<(), Problem> {
        match self.identify(headers)?.role {
            role if role >= needed => Ok(()),
            role => Err(Problem::forbidden(format!(
                "this needs the role {needed}, and the token has {role}"
            ))),
        }
    }
}

fn unauthorized(detail: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, detail).at("Authorization")
}

/// Who made a request.
#[derive(Clone, Serialize, JsonSchema)]
pub(super) struct Caller {
    /// The token's name, or `anonymous` on a server without tokens.
    pub(super) name: String,
    role: Role,
    /// False on a server without tokens, where there is nothing to sign in to.
    signed_in: bool,
}

impl Caller {
    pub(super) fn anonymous() -> Self {
        Self { name: "anonymous".into(), role: Role::Operate, signed_in: false }
    }
}

impl From<&Token> for Caller {
    fn from(token: &Token) -> Self {
        Self { name: token.name.clone(), role: token.role, signed_in: true }
    }
}

impl FromRequest for Caller {
    type Error = Problem;
    type Future = Ready<Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let access = AccessSettings::of(request);
        ready(match access.is_open() {
            true => Ok(Self::anonymous()),
            false => access.identify(request.headers()).map(Self::from),
        })
    }
}
