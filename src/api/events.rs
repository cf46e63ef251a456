//! CloudEvents that come over HTTP, in binary or structured mode.

use std::collections::BTreeMap;

use actix_web::web::{Data, Payload};
use actix_web::{HttpMessage, HttpRequest, HttpResponse};
use sea_orm::DbErr;

use super::{Problem, request};
use crate::engine::Engine;
use crate::message::{Event, Identity, Json, Record, Unreadable, header, http};

pub(super) async fn deliver(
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
            Err(refusal) => Problem::unprocessable(format!("{refusal:#}")),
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
