//! The OpenAPI document, made from the routes and the types that they read and write.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use actix_web::HttpResponse;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use super::access::SESSION_COOKIE;
use super::{Problem, Route};
use crate::message::{Headers, Json};

pub(super) fn routes() -> Vec<Route> {
    static TEXT: LazyLock<String> = LazyLock::new(|| document(&super::routes()).to_string());
    let show = async || HttpResponse::Ok().content_type("application/json").body(TEXT.as_str());
    vec![
        Route::get("/openapi.json", None, show)
            .about("read_openapi", "This document.")
            .without_database()
            .json::<Json>(200, "The document."),
    ]
}

/// A field that may be left out of a request is always there in an answer, so each has its generator.
struct Generators {
    requests: SchemaGenerator,
    answers: SchemaGenerator,
}

fn document(routes: &[Route]) -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|it| it.definitions_path = "/components/schemas".into());
    let mut generators = Generators {
        requests: settings.clone().for_deserialize().into_generator(),
        answers: settings.for_serialize().into_generator(),
    };
    let mut paths = json!({});
    for route in routes {
        paths[&route.path][route.method.as_str().to_lowercase()] =
            operation(route, &mut generators);
    }
    let mut schemas = generators.requests.take_definitions(true);
    schemas.extend(generators.answers.take_definitions(true));
    schemas.sort_keys();
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Sagamill",
            "version": env!("CARGO_PKG_VERSION"),
            "description": env!("CARGO_PKG_DESCRIPTION"),
        },
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {
                "token": {"type": "http", "scheme": "bearer"},
                "session": {"type": "apiKey", "in": "cookie", "name": SESSION_COOKIE},
            },
        },
    })
}

fn operation(route: &Route, generators: &mut Generators) -> Value {
    let mut operation = json!({
        "operationId": route.name,
        "summary": route.summary,
        "security": [],
        "parameters": parameters(route, &mut generators.requests),
        "responses": responses(route, &mut generators.answers),
    });
    if let Some(role) = route.role {
        operation["description"] =
            format!("Needs the role `{role}` if the server has tokens.").into();
        operation["security"] = json!([{"token": []}, {"session": []}]);
    }
    for (content_type, schema) in &route.bodies {
        operation["requestBody"]["required"] = route.needs_body.into();
        operation["requestBody"]["content"][content_type]["schema"] =
            schema(&mut generators.requests).into();
    }
    operation
}

fn parameters(route: &Route, generator: &mut SchemaGenerator) -> Vec<Value> {
    let names = route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let in_path = names.map(|name| {
        let schema = match name {
            "id" => json!({"type": "string", "format": "uuid"}),
            _ => json!({"type": "string"}),
        };
        json!({"name": name, "in": "path", "required": true, "schema": schema})
    });
    let stated = route.parameters.iter().map(|it| {
        json!({"name": it.name, "in": it.place, "description": it.about, "schema": (it.schema)(generator)})
    });
    in_path.chain(stated).collect()
}

fn responses(route: &Route, generator: &mut SchemaGenerator) -> Map<String, Value> {
    let header = |about: &str| json!({"description": about, "schema": {"type": "string"}});
    let mut responses = Map::new();
    for answer in &route.answers {
        let mut response = json!({"description": answer.about});
        if let Some((content_type, schema)) = answer.content {
            response["content"][content_type]["schema"] = schema(generator).into();
        }
        for (name, about) in &answer.headers {
            response["headers"][name] = header(about);
        }
        responses.insert(answer.status.to_string(), response);
    }
    for (status, about) in problems(route) {
        let content =
            json!({"application/problem+json": {"schema": generator.subschema_for::<Problem>()}});
        let mut response = json!({"description": about, "content": content});
        if matches!(status, 429 | 503) {
            response["headers"]["Retry-After"] = header("Seconds to wait before trying again.");
        }
        responses.insert(status.to_string(), response);
    }
    responses
}

fn problems(route: &Route) -> BTreeMap<u16, &'static str> {
    let (has_body, has_role) = (!route.bodies.is_empty(), route.role.is_some());
    let has_query = route.parameters.iter().any(|parameter| parameter.place == "query");
    let implied = [
        (has_query, 400, "A parameter cannot be read."),
        (has_body, 400, "The body is not JSON, or a header cannot be read."),
        (has_role, 401, "The token is missing or not known."),
        (true, 403, "The Origin or the Host is foreign."),
        (has_role, 403, "The token's role is too low, or the Origin or the Host is foreign."),
        (route.path.contains('{'), 404, "What the path names does not exist."),
        (has_body, 413, "The body is over 512 KiB."),
        (has_body, 422, "The body does not fit, or is nested over 64 deep."),
        (
            route.uses_database,
            500,
            "The database refused the request, or holds something unreadable.",
        ),
        (route.uses_database, 503, "The database is not answering, or the node is shutting down."),
    ];
    let implied = implied
        .into_iter()
        .filter_map(|(applies, status, about)| applies.then_some((status, about)));
    let mut problems = BTreeMap::new();
    problems.extend(implied.chain(route.problems.iter().copied()));
    problems
}

impl JsonSchema for Json {
    fn schema_name() -> Cow<'static, str> {
        "Json".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"description": "Any JSON value. Numbers keep their digits."})
    }
}

impl JsonSchema for Headers {
    fn schema_name() -> Cow<'static, str> {
        "Headers".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        BTreeMap::<String, String>::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    #[test]
    fn every_route_is_described_once() {
        let mut names = HashSet::new();
        for route in crate::api::routes() {
            assert!(!route.summary.is_empty() && !route.answers.is_empty(), "{}", route.path);
            assert!(names.insert(route.name), "{} repeats a name", route.path);
        }
    }
}
