//! Writes results as JSON text.

use cel::common::types::{
    CelBool, CelDouble, CelDuration, CelInt, CelOptional, CelString, CelTimestamp, CelUInt, Kind,
};
use cel::common::value::Val;
use chrono::SecondsFormat;
use serde::Serialize;

use super::{Failure, values};
use crate::limits;

/// JSON being written. It stops growing past all that a run may hold.
#[derive(Default)]
pub(in crate::definition) struct JsonText(String);

impl JsonText {
    pub fn push(&mut self, json: &str) -> Result<(), Failure> {
        if self.0.len() + json.len() > limits::RUN_REPLY_BYTES {
            return Err(Failure::limit("the result is over the limit of 32 MiB"));
        }
        self.0.push_str(json);
        Ok(())
    }

    pub fn into_string(self) -> String {
        self.0
    }

    pub(super) fn encode(&mut self, value: &(impl Serialize + ?Sized)) -> Result<(), Failure> {
        self.push(&serde_json::to_string(value).map_err(|error| error.to_string())?)
    }

    pub(super) fn cel(&mut self, value: &dyn Val) -> Result<(), Failure> {
        match value.get_type().kind() {
            Kind::NullType => self.push("null"),
            Kind::List => self.collection(value, ["[", "]"], Self::cel),
            Kind::Map => self.collection(value, ["{", "}"], |out, key| out.member(value, key)),
            _ => self.scalar(value),
        }
    }

    fn collection(
        &mut self,
        collection: &dyn Val,
        [open, close]: [&str; 2],
        write: impl Fn(&mut Self, &dyn Val) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut elements = collection.as_iterable().ok_or_else(|| no_json(collection))?.iter();
        self.push(open)?;
        let mut separator = "";
        while let Some(element) = elements.next() {
            self.push(std::mem::replace(&mut separator, ","))?;
            write(self, element)?;
        }
        self.push(close)
    }

    fn member(&mut self, map: &dyn Val, key: &dyn Val) -> Result<(), Failure> {
        let Some(name) = key.downcast_ref::<CelString>() else {
            let found = key.get_type().name();
            return Err(format!("the keys of an object must be strings, found {found}").into());
        };
        let member =
            map.as_indexer().and_then(|it| it.get(key).ok()).ok_or_else(|| no_json(map))?;
        self.encode(name.inner())?;
        self.push(":")?;
        self.cel(member.as_ref())
    }

    fn scalar(&mut self, value: &dyn Val) -> Result<(), Failure> {
        if let Some(text) = value.downcast_ref::<CelString>() {
            self.encode(text.inner())
        } else if let Some(number) = value.downcast_ref::<CelInt>() {
            self.encode(number.inner())
        } else if let Some(number) = value.downcast_ref::<CelUInt>() {
            self.encode(number.inner())
        } else if let Some(truth) = value.downcast_ref::<CelBool>() {
            self.encode(truth.inner())
        } else if let Some(number) = value.downcast_ref::<CelDouble>() {
            match values::digits(value) {
                Some(digits) => self.push(&digits),
                None if number.is_finite() => self.encode(number.inner()),
                None => Err(format!("{} is not a JSON number", number.inner()).into()),
            }
        } else if let Some(time) = value.downcast_ref::<CelTimestamp>() {
            self.encode(&time.inner().to_utc().to_rfc3339_opts(SecondsFormat::AutoSi, true))
        } else if let Some(duration) = value.downcast_ref::<CelDuration>() {
            self.encode(&format!("{}s", duration.inner().as_seconds_f64()))
        } else if let Some(optional) = value.downcast_ref::<CelOptional>() {
            match optional.option() {
                Some(present) => self.cel(present),
                None => self.push("null"),
            }
        } else {
            Err(no_json(value))
        }
    }
}

fn no_json(value: &dyn Val) -> Failure {
    format!("a value of type {} has no JSON form", value.get_type().name()).into()
}
