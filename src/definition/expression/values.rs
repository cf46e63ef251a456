//! JSON as CEL values. CEL's own collections are copied whole whenever they are bound or
//! selected, its maps have no order and its decimals lose digits; these stand in for them.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use cel::ExecutionError;
use cel::common::traits::{
    Adder, Comparer, Container, Divider, Indexer, Iterable, Multiplier, Negator, Sizer, Subtractor,
    Zeroer,
};
use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelUInt,
    DOUBLE_TYPE, DYN_TYPE, Type,
};
use cel::common::value::{Builtin, BuiltinRef, CowVal, StaticVal, Val};
use serde_json::{Number, Value};

pub(in crate::definition) fn to_cel(value: &Value) -> Box<dyn Val> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(truth) => Box::new(CelBool::from(*truth)),
        Value::Number(json) => number(json),
        Value::String(text) => Box::new(CelString::from(text.clone())),
        Value::Array(items) => {
            let list = CelList::from(items.iter().map(to_cel).collect::<Vec<_>>());
            Box::new(Shared { collection: Arc::new(list), keys: None })
        }
        Value::Object(members) => object(members.iter().map(|(key, it)| (&key[..], to_cel(it)))),
    }
}

fn number(number: &Number) -> Box<dyn Val> {
    if let Some(int) = number.as_i64() {
        Box::new(CelInt::from(int))
    } else if let Some(uint) = number.as_u64() {
        Box::new(CelUInt::from(uint))
    } else {
        let nearest = CelDouble::from(number.as_str().parse().unwrap_or(f64::NAN));
        Box::new(Decimal { nearest, digits: number.as_str().into() })
    }
}

/// A map that iterates in the order given.
pub(super) fn object<'a>(members: impl Iterator<Item = (&'a str, Box<dyn Val>)>) -> Box<dyn Val> {
    let (mut map, mut keys) = (HashMap::new(), Vec::new());
    for (name, member) in members {
        let key = CelMapKey::from(name.to_owned());
        keys.push(key.inner().clone_as_boxed());
        map.insert(key, member);
    }
    Box::new(Shared { collection: Arc::new(CelMap::from(map)), keys: Some(Arc::new(keys.into())) })
}

/// A map that iterates in the order of its keys.
pub(super) fn sorted<'v>(map: CelMap<'v>) -> Box<dyn Val + 'v> {
    let mut keys: Vec<&CelMapKey<'v>> = map.keys().collect();
    keys.sort();
    let keys: Vec<Box<dyn Val + 'v>> = keys.iter().map(|it| it.inner().clone_as_boxed()).collect();
    Box::new(Shared { collection: Arc::new(map), keys: Some(Arc::new(keys.into())) })
}

/// The digits of a number that came from JSON and was not computed with.
pub(super) fn digits(value: &dyn Val) -> Option<String> {
    let answer = value.as_indexer()?.get(&DigitsRequest).ok()?;
    answer.downcast_ref::<CelString>().map(|digits| digits.inner().to_owned())
}

/// Implements `Val`'s accessors for the given traits by asking a field.
macro_rules! delegate {
    ($field:ident: $($method:ident -> $capability:ident),*; $($bound:ident -> $borrowing:ident),*) => {
        $(fn $method(&self) -> Option<&dyn $capability> {
            self.$field.$method()
        })*
        $(fn $bound<'b, 'w>(&'b self) -> Option<&'b (dyn $borrowing + 'w)> where Self: 'w {
            self.$field.$bound()
        })*
    };
}

/// A list or a map that is cloned by reference.
#[derive(Debug, Clone)]
struct Shared<'v> {
    collection: Arc<dyn Val + 'v>,
    /// A map's keys, in the order to iterate them.
    keys: Option<Arc<CelList<'v>>>,
}

impl Val for Shared<'_> {
    delegate!(collection: as_container -> Container, as_sizer -> Sizer, as_zeroer -> Zeroer;
        as_adder -> Adder, as_indexer -> Indexer);

    fn get_type(&self) -> &Type {
        self.collection.get_type()
    }

    fn cel_type() -> &'static Type {
        &DYN_TYPE
    }

    fn as_iterable<'b, 'w>(&'b self) -> Option<&'b (dyn Iterable + 'w)>
    where
        Self: 'w,
    {
        match &self.keys {
            Some(keys) => keys.as_iterable(),
            None => self.collection.as_iterable(),
        }
    }

    fn into_indexer<'w>(self: Box<Self>) -> Option<Box<dyn Indexer + 'w>>
    where
        Self: 'w,
    {
        Some(self)
    }

    fn equals(&self, other: &dyn Val) -> bool {
        self.collection.equals(other)
    }

    fn clone_as_boxed<'w>(&self) -> Box<dyn Val + 'w>
    where
        Self: 'w,
    {
        Box::new(self.clone())
    }

    // Without these two, a literal such as `[1]` would never equal a list from the data.
    fn as_builtin<'b, 'w>(&'b self) -> BuiltinRef<'b, 'w>
    where
        Self: 'w,
    {
        self.collection.as_builtin()
    }

    fn into_builtin<'w>(self: Box<Self>) -> Option<Builtin<'w>>
    where
        Self: 'w,
    {
        self.collection.clone_as_boxed().into_builtin()
    }
}

impl Indexer for Shared<'_> {
    fn get<'b, 'w>(&'b self, key: &dyn Val) -> Result<CowVal<'b, 'w>, ExecutionError>
    where
        Self: 'w,
    {
        self.collection.as_indexer().ok_or_else(|| not_indexable(self))?.get(key)
    }

    fn steal<'w>(self: Box<Self>, key: &dyn Val) -> Result<Box<dyn Val + 'w>, ExecutionError>
    where
        Self: 'w,
    {
        self.get(key).map(CowVal::into_owned)
    }
}

/// A double that remembers how it was written.
#[derive(Debug, Clone)]
struct Decimal {
    nearest: CelDouble,
    digits: Arc<str>,
}

impl Val for Decimal {
    delegate!(nearest: as_comparer -> Comparer, as_zeroer -> Zeroer;
        as_adder -> Adder, as_subtractor -> Subtractor, as_multiplier -> Multiplier,
        as_divider -> Divider, as_negator -> Negator);

    fn get_type(&self) -> &Type {
        &DOUBLE_TYPE
    }

    fn cel_type() -> &'static Type {
        &DOUBLE_TYPE
    }

    fn as_indexer<'b, 'w>(&'b self) -> Option<&'b (dyn Indexer + 'w)>
    where
        Self: 'w,
    {
        Some(self)
    }

    fn equals(&self, other: &dyn Val) -> bool {
        self.nearest.equals(other)
    }

    fn clone_as_boxed<'w>(&self) -> Box<dyn Val + 'w> {
        Box::new(self.clone())
    }

    /// CEL's operators and functions downcast to its own double, so that is what they find.
    fn as_any(&self) -> Option<&dyn Any> {
        Some(&self.nearest)
    }
}

/// Downcasting is taken, so a [`Decimal`] gives up its digits when indexed with this key.
#[derive(Debug)]
struct DigitsRequest;

impl Indexer for Decimal {
    fn get<'b, 'w>(&'b self, key: &dyn Val) -> Result<CowVal<'b, 'w>, ExecutionError>
    where
        Self: 'w,
    {
        key.downcast_ref::<DigitsRequest>().ok_or_else(|| not_indexable(self))?;
        Ok(CowVal::owned(CelString::from(self.digits.to_string())))
    }

    fn steal<'w>(self: Box<Self>, _: &dyn Val) -> Result<Box<dyn Val + 'w>, ExecutionError> {
        Err(not_indexable(&*self))
    }
}

impl StaticVal for DigitsRequest {}

impl Val for DigitsRequest {
    fn get_type(&self) -> &Type {
        &DYN_TYPE
    }

    fn cel_type() -> &'static Type {
        &DYN_TYPE
    }

    fn clone_as_boxed<'w>(&self) -> Box<dyn Val + 'w> {
        Box::new(Self)
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

fn not_indexable(value: &dyn Val) -> ExecutionError {
    let got = value.get_type().name().to_owned();
    ExecutionError::UnexpectedType { got, want: "list or map".to_owned() }
}
