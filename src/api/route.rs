//! A route: its handler, the role that it needs, and what the OpenAPI document says of it.

use actix_web::dev::ServiceRequest;
use actix_web::http::Method;
use actix_web::http::header::HeaderValue;
use actix_web::middleware::{Next, from_fn};
use actix_web::web::{self, ServiceConfig};
use actix_web::{FromRequest, Handler, Responder};
use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::{AccessSettings, Role, problem};

pub(super) type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

/// The problems that follow from its role, path, query and body need not be stated.
pub(super) struct Route {
    pub(super) method: Method,
    pub(super) path: String,
    /// Absent if anybody may call it.
    pub(super) role: Option<Role>,
    handler: actix_web::Route,
    pub(super) name: String,
    pub(super) summary: &'static str,
    pub(super) uses_database: bool,
    pub(super) parameters: Vec<Parameter>,
    pub(super) bodies: Vec<(&'static str, SchemaOf)>,
    pub(super) needs_body: bool,
    pub(super) answers: Vec<Answer>,
    pub(super) problems: Vec<(u16, &'static str)>,
}

pub(super) struct Parameter {
    pub(super) place: &'static str,
    pub(super) name: &'static str,
    pub(super) about: &'static str,
    pub(super) schema: SchemaOf,
}

pub(super) struct Answer {
    pub(super) status: u16,
    pub(super) about: &'static str,
    pub(super) content: Option<(&'static str, SchemaOf)>,
    pub(super) headers: Vec<(&'static str, &'static str)>,
}

macro_rules! constructors {
    ($($name:ident: $method:ident),+) => {$(
        pub(super) fn $name<Args: FromRequest + 'static>(
            path: impl Into<String>,
            role: impl Into<Option<Role>>,
            handler: impl Handler<Args, Output: Responder + 'static>,
        ) -> Self {
            Self::new(Method::$method, path.into(), role.into(), web::to(handler))
        }
    )+};
}

impl Route {
    constructors!(get: GET, post: POST, delete: DELETE);

    fn new(method: Method, path: String, role: Option<Role>, handler: actix_web::Route) -> Self {
        Self {
            handler: handler.method(method.clone()),
            method,
            path,
            role,
            name: String::new(),
            summary: "",
            uses_database: true,
            parameters: Vec::new(),
            bodies: Vec::new(),
            needs_body: false,
            answers: Vec::new(),
            problems: Vec::new(),
        }
    }

    /// `name` is what generated clients call it.
    pub(super) fn about(self, name: impl Into<String>, summary: &'static str) -> Self {
        Self { name: name.into(), summary, ..self }
    }

    /// It never answers 500 or 503.
    pub(super) fn without_database(self) -> Self {
        Self { uses_database: false, ..self }
    }

    fn parameter(
        mut self,
        place: &'static str,
        name: &'static str,
        about: &'static str,
        schema: SchemaOf,
    ) -> Self {
        self.parameters.push(Parameter { place, name, about, schema });
        self
    }

    pub(super) fn query<T: JsonSchema>(self, name: &'static str, about: &'static str) -> Self {
        self.parameter("query", name, about, SchemaGenerator::subschema_for::<T>)
    }

    pub(super) fn cursor(self) -> Self {
        self.query::<String>("cursor", "The `next_cursor` of the page before.")
    }

    /// It takes `limit` and `cursor`.
    pub(super) fn paged(self) -> Self {
        let limit: SchemaOf =
            |_| json_schema!({"type": "integer", "minimum": 1, "maximum": 1000, "default": 50});
        self.parameter("query", "limit", "The most in a page.", limit).cursor()
    }

    pub(super) fn header(self, name: &'static str, about: &'static str) -> Self {
        self.parameter("header", name, about, String::json_schema)
    }

    pub(super) fn body<T: JsonSchema>(self) -> Self {
        Self { needs_body: true, ..self.optional_body::<T>() }
    }

    pub(super) fn optional_body<T: JsonSchema>(self) -> Self {
        self.also_takes::<T>("application/json")
    }

    pub(super) fn also_takes<T: JsonSchema>(mut self, content_type: &'static str) -> Self {
        self.bodies.push((content_type, SchemaGenerator::subschema_for::<T>));
        self
    }

    fn answer(
        mut self,
        status: u16,
        about: &'static str,
        content: Option<(&'static str, SchemaOf)>,
    ) -> Self {
        self.answers.push(Answer { status, about, content, headers: Vec::new() });
        self
    }

    pub(super) fn json<T: JsonSchema>(self, status: u16, about: &'static str) -> Self {
        self.answer(status, about, Some(("application/json", SchemaGenerator::subschema_for::<T>)))
    }

    pub(super) fn text(self, status: u16, content_type: &'static str, about: &'static str) -> Self {
        self.answer(status, about, Some((content_type, String::json_schema)))
    }

    pub(super) fn empty(self, status: u16, about: &'static str) -> Self {
        self.answer(status, about, None)
    }

    /// A header of the answer stated last.
    pub(super) fn sets(mut self, header: &'static str, about: &'static str) -> Self {
        self.answers.last_mut().expect("an answer comes first").headers.push((header, about));
        self
    }

    pub(super) fn fails(mut self, status: u16, about: &'static str) -> Self {
        self.problems.push((status, about));
        self
    }

    fn guarded(self, access: &AccessSettings) -> actix_web::Route {
        let Some(role) = self.role.filter(|_| !access.is_open()) else { return self.handler };
        self.handler.wrap(from_fn(move |request: ServiceRequest, next: Next<_>| async move {
            match AccessSettings::of(request.request()).admit(request.headers(), role) {
                Ok(()) => next.call(request).await,
                Err(problem) => Ok(request.error_response(problem)),
            }
        }))
    }
}

pub(super) fn mount(app: &mut ServiceConfig, routes: Vec<Route>, access: &AccessSettings) {
    let mut paths = IndexMap::<String, Vec<Route>>::new();
    routes.into_iter().for_each(|route| paths.entry(route.path.clone()).or_default().push(route));
    for (path, routes) in paths {
        let methods: Vec<&str> = routes.iter().map(|route| route.method.as_str()).collect();
        let allowed = HeaderValue::try_from(methods.join(", ")).expect("methods are ASCII");
        let refusal = web::to(move || problem::wrong_method(allowed.clone()));
        let resource = web::resource(path).default_service(refusal);
        app.service(
            routes.into_iter().fold(resource, |all, route| all.route(route.guarded(access))),
        );
    }
}
