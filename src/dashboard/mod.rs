//! The dashboard's files, which are built into the binary. They hold no data and need no token:
//! the pages read and change everything through the JSON API.
//!
//! In `assets/`, `lib/` knows no page, `parts/` are shared by pages, `pages/` has a file for each
//! address, and `run/` has the pieces of a run's page.

use actix_web::http::header::{CACHE_CONTROL, ETAG, IF_NONE_MATCH};
use actix_web::web::{self, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse};

use crate::message::fingerprint;

macro_rules! assets {
    ($($path:literal)+) => { &[$(($path, include_str!(concat!("assets/", $path)))),+] };
}

const PAGE: &str = include_str!("assets/index.html");
const ASSETS: &[(&str, &str)] = assets! {
    "icon.svg" "main.js" "shell.js"
    "lib/api.js" "lib/dom.js" "lib/format.js" "lib/json.js" "lib/links.js" "lib/poll.js"
    "lib/session.js"
    "pages/audit.js" "pages/messages.js" "pages/overview.js" "pages/run.js" "pages/runs.js"
    "pages/saga.js" "pages/sagas.js" "pages/sign-in.js" "pages/stuck.js"
    "parts/chart.js" "parts/code.js" "parts/counts.js" "parts/diagram.js" "parts/dialog.js"
    "parts/icons.js" "parts/start-form.js" "parts/verbs.js" "parts/widgets.js"
    "run/lanes.js" "run/log.js" "run/situation.js" "run/timeline.js" "run/undo.js"
    "styles/layout.css" "styles/parts.css" "styles/run.css" "styles/theme.css"
};

pub(crate) fn configure(app: &mut ServiceConfig) {
    app.service(web::resource("/").get(async |request: HttpRequest| file(&request, ".html", PAGE)));
    app.service(web::resource("/assets/{path:.+}").get(asset));
}

async fn asset(request: HttpRequest, path: web::Path<String>) -> HttpResponse {
    let mut assets = ASSETS.iter().chain(&[("styles/diagram.css", crate::diagram::STYLE)]);
    match assets.find(|(name, _)| *name == *path) {
        Some((name, text)) => file(&request, name, text),
        None => HttpResponse::NotFound().finish(),
    }
}

/// A browser asks each time whether its copy stands, so that an upgrade shows at once.
fn file(request: &HttpRequest, name: &str, text: &'static str) -> HttpResponse {
    let tag = format!("\"{}\"", fingerprint(&[text.as_bytes()]).simple());
    let is_known = request.headers().get(IF_NONE_MATCH).is_some_and(|known| *known == *tag);
    let content_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    let mut response = if is_known { HttpResponse::NotModified() } else { HttpResponse::Ok() };
    response.insert_header((ETAG, tag)).insert_header((CACHE_CONTROL, "no-cache"));
    if is_known { response.finish() } else { response.content_type(content_type).body(text) }
}
