//! What keeps other web sites from using an operator's browser against the API.

use std::net::IpAddr;

use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header::{self, HeaderMap, HeaderValue};
use actix_web::http::uri::Authority;
use actix_web::middleware::Next;

use super::{AccessSettings, Problem};

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// Refuses requests from foreign sites, and adds the security headers to every answer.
pub(crate) async fn guard(
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    let mut response = match check_site(AccessSettings::of(request.request()), request.headers()) {
        Ok(()) => next.call(request).await?.map_into_left_body(),
        Err(problem) => request.error_response(problem).map_into_right_body(),
    };
    let headers = response.headers_mut();
    let is_json = headers.get(header::CONTENT_TYPE).is_some_and(|it| it == "application/json");
    let mut set = |name, value| {
        if !headers.contains_key(&name) {
            headers.insert(name, HeaderValue::from_static(value));
        }
    };
    set(header::X_CONTENT_TYPE_OPTIONS, "nosniff");
    set(header::CACHE_CONTROL, "no-store");
    // With nosniff no browser runs JSON as a page, so the busiest routes are spared these bytes.
    if !is_json {
        set(header::CONTENT_SECURITY_POLICY, CONTENT_POLICY);
        set(header::REFERRER_POLICY, "same-origin");
    }
    Ok(response)
}

fn check_site(access: &AccessSettings, headers: &HeaderMap) -> Result<(), Problem> {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let (host, public) = (text(header::HOST), access.public_url.as_ref());
    // A site can point its own name at 127.0.0.1. Only a token or this check stops it then.
    if let Some(host) = host.filter(|_| access.is_open()) {
        let is_ours = |host: Authority| {
            is_loopback(host.host())
                || public.is_some_and(|url| url.host_str() == Some(host.host()))
        };
        if !host.parse().is_ok_and(is_ours) {
            let detail =
                "without a token the server answers only to localhost; set --token or --public-url";
            return Err(Problem::forbidden(detail).at("Host"));
        }
    }
    let is_ours = |origin: &str| {
        let authorities = origin.split_once("://").zip(host);
        authorities.is_some_and(|((_, origin), host)| origin.eq_ignore_ascii_case(host))
            || public.is_some_and(|url| url.origin().ascii_serialization() == origin)
    };
    if !text(header::ORIGIN).is_none_or(is_ours) {
        let detail = "the request comes from another site; behind a proxy, set --public-url";
        return Err(Problem::forbidden(detail).at("Origin"));
    }
    Ok(())
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
