//! CloudEvents that come over HTTP, in binary or structured mode.

use std::borrow::Cow;
use std::collections::BTreeMap;

use actix_web::web::{Data, Payload};
use actix_web::{HttpMessage, HttpRequest, HttpResponse};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use sea_orm::DbErr;

use super::{Problem, Role, Route, request};
use crate::engine::{Engine, Overloaded};
use crate::message::{Event, Identity, Json, Record, Unreadable, header, http};

pub(super) fn routes() -> Vec<Route> {
    vec![Route::post("/v1/events", Role::Start, deliver)
        .about("deliver_event", "Deliver a CloudEvent, in binary or structured mode, to the triggers and waits for its type.")
        .header("ce-id", "In binary mode, the event's id.")
        .header("ce-source", "In binary mode, the event's source.")
        .header("ce-type", "In binary mode, the event's type. The body is then its data.")
        .header("ce-subject", "In binary mode, what a wait matches.")
        .optional_body::<Json>()
        .also_takes::<StructuredEvent>("application/cloudevents+json")
        .empty(202, "The event is durable.")
        .fails(429, "More is arriving than can be stored.")]
}

struct StructuredEvent;

impl JsonSchema for StructuredEvent {
    fn schema_name() -> Cow<'static, str> {
        "CloudEvent".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let text = json_schema!({"type": "string", "minLength": 1});
        json_schema!({
            "type": "object",
            "required": ["id", "source", "type"],
            "properties": {"id": text, "source": text, "type": text, "subject": text, "data": {}},
        })
    }
}

async fn deliver(
    engine: Data<Engine>,
    request: HttpRequest,
    payload: Payload,
) -> Result<HttpResponse, Problem> {
    let body = request::body(payload).await?;
    let headers = http::from_headers(
        request.headers().iter().map(|(name, value)| (name.as_str(), value.as_bytes())),
    );
    let mut record = Record { headers, value: body.into(), ..Record::default() };
    // Without attributes in its headers, the body is the event whatever its content type says.
    if request.content_type() == "application/cloudevents+json"
        || record.headers.get(header::TYPE).is_none()
    {
        unpack(&mut record)?;
    }
    Identity::read(&record).and_then(|_| Event::read(&record)).map_err(|cause| match cause {
        Unreadable::Value(error) => Problem::from(error),
        Unreadable::Missing(name) | Unreadable::Header { name, .. } => {
            let attribute = name.trim_start_matches("ce_");
            Problem::unprocessable(format!("the event needs a valid attribute {attribute:?}"))
                .at(attribute)
        }
    })?;
    let delivered = async {
        engine.deliver_event(record).await.map_err(|error| match error.downcast::<DbErr>() {
            Ok(database) => Problem::from(database),
            Err(error) => match error.downcast::<Overloaded>() {
                Ok(overloaded) => Problem::from(overloaded),
                Err(refusal) => Problem::unprocessable(format!("{refusal:#}")),
            },
        })
    };
    request::timely(delivered).await.map(|()| HttpResponse::Accepted().finish())
}

/// Moves a structured event's attributes into headers, and leaves its data as the value.
fn unpack(record: &mut Record) -> Result<(), Problem> {
    let members = Json::parse(&record.value)?.decode::<BTreeMap<String, Json>>();
    let mut members =
        members.map_err(|_| Problem::unprocessable("a structured CloudEvent is a JSON object"))?;
    if members.contains_key("data_base64") {
        return Err(Problem::unprocessable("an event's data should be JSON").at("data_base64"));
    }
    record.value = members.remove("data").map(|data| data.as_str().into()).unwrap_or_default();
    for (name, value) in members.into_iter().filter(|(_, value)| value.as_str() != "null") {
        let name = if name == header::TRACE_PARENT { name } else { format!("ce_{name}") };
        record.headers.push(name, value.decode().unwrap_or_else(|_| value.to_string()));
    }
    Ok(())
}
