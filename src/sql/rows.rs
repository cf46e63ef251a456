use sea_orm::sea_query::ArrayType;
use sea_orm::{DbBackend, Value};
use uuid::Uuid;

/// Values passed to a statement as a table, so that it is one prepared statement at any size.
pub(crate) struct Rows(Vec<Column>);

struct Column {
    name: &'static str,
    kind: Kind,
    /// Arrays cannot carry NULL, so a value that is never real stands in for it.
    nullable: bool,
    values: Vec<Value>,
}

#[derive(Clone, Copy)]
enum Kind {
    Int,
    Text,
    Uuid,
    Bytes,
}

/// Builds [`Rows`] from a slice, one column at a time.
pub(crate) struct RowsOf<'a, T> {
    items: &'a [T],
    columns: Vec<Column>,
}

impl<'a, T> RowsOf<'a, T> {
    fn column<V: Into<Value>>(
        mut self,
        name: &'static str,
        kind: Kind,
        nullable: bool,
        get: impl Fn(&'a T) -> V,
    ) -> Self {
        let values = self.items.iter().map(|item| get(item).into()).collect();
        self.columns.push(Column { name, kind, nullable, values });
        self
    }

    pub(crate) fn int(self, name: &'static str, get: impl Fn(&'a T) -> i64) -> Self {
        self.column(name, Kind::Int, false, get)
    }

    pub(crate) fn uuid(self, name: &'static str, get: impl Fn(&'a T) -> Uuid) -> Self {
        self.column(name, Kind::Uuid, false, get)
    }

    pub(crate) fn bytes(self, name: &'static str, get: impl Fn(&'a T) -> &'a [u8]) -> Self {
        self.column(name, Kind::Bytes, false, get)
    }

    pub(crate) fn text<S: Into<String>>(
        self,
        name: &'static str,
        get: impl Fn(&'a T) -> S,
    ) -> Self {
        self.column(name, Kind::Text, false, |item| get(item).into())
    }

    /// -1 reads as NULL too.
    pub(crate) fn opt_int(self, name: &'static str, get: impl Fn(&'a T) -> Option<i64>) -> Self {
        self.column(name, Kind::Int, true, |item| get(item).unwrap_or(-1))
    }

    /// The nil UUID reads as NULL too.
    pub(crate) fn opt_uuid(self, name: &'static str, get: impl Fn(&'a T) -> Option<Uuid>) -> Self {
        self.column(name, Kind::Uuid, true, |item| get(item).unwrap_or_default())
    }

    /// Empty text reads as NULL too.
    pub(crate) fn opt_text<S: Into<String>>(
        self,
        name: &'static str,
        get: impl Fn(&'a T) -> Option<S>,
    ) -> Self {
        self.column(name, Kind::Text, true, |item| get(item).map_or(String::new(), S::into))
    }
}

impl<T> From<RowsOf<'_, T>> for Rows {
    fn from(rows: RowsOf<'_, T>) -> Self {
        Self(rows.columns)
    }
}

impl Rows {
    pub(crate) fn of<T>(items: &[T]) -> RowsOf<'_, T> {
        RowsOf { items, columns: Vec::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.iter().all(|column| column.values.is_empty())
    }

    /// Adds a column `n` that counts the rows in order.
    pub(super) fn numbered(mut self) -> Self {
        let values = (0..self.0[0].values.len() as i64).map(Value::from).collect();
        self.0.push(Column { name: "n", kind: Kind::Int, nullable: false, values });
        self
    }

    /// The SQL for the table, with its values added to `bound`.
    pub(super) fn into_table(self, backend: DbBackend, bound: &mut Vec<Value>) -> String {
        let (fields, from) = match backend {
            DbBackend::Sqlite => self.bind_as_json(bound),
            _ => self.bind_as_arrays(bound),
        };
        format!("(SELECT {} FROM {from}) AS r", fields.join(", "))
    }

    /// `unnest` is in a select list, because in `FROM` PostgreSQL would first store each cell as a row.
    fn bind_as_arrays(self, bound: &mut Vec<Value>) -> (Vec<String>, String) {
        let (mut fields, mut arrays) = (Vec::new(), Vec::new());
        for column in self.0 {
            let (array, sql_type, null) = match column.kind {
                Kind::Int => (ArrayType::BigInt, "bigint", "-1"),
                Kind::Text => (ArrayType::String, "text", "''"),
                Kind::Uuid => (ArrayType::Uuid, "uuid", "'00000000000000000000000000000000'"),
                Kind::Bytes => (ArrayType::Bytes, "bytea", "''"),
            };
            fields.push(column.field(column.name, null));
            bound.push(Value::Array(array, Some(Box::new(column.values))));
            arrays.push(format!("unnest(${}::{sql_type}[]) AS {}", bound.len(), column.name));
        }
        (fields, format!("(SELECT {}) AS u", arrays.join(", ")))
    }

    fn bind_as_json(self, bound: &mut Vec<Value>) -> (Vec<String>, String) {
        let mut rows = vec![Vec::new(); self.0[0].values.len()];
        let mut fields = Vec::new();
        for (index, column) in self.0.into_iter().enumerate() {
            let cell = format!("value ->> {index}");
            fields.push(match column.kind {
                Kind::Int => column.field(&cell, "-1"),
                Kind::Text => column.field(&cell, "''"),
                Kind::Uuid | Kind::Bytes => column.field(&format!("unhex({cell})"), "zeroblob(16)"),
            });
            for (row, value) in rows.iter_mut().zip(column.values) {
                row.push(match value {
                    Value::BigInt(number) => serde_json::Value::from(number),
                    Value::String(text) => text.into(),
                    Value::Uuid(id) => id.map(hex::encode).into(),
                    Value::Bytes(bytes) => bytes.map(hex::encode).into(),
                    _ => unreachable!("columns hold only these kinds"),
                });
            }
        }
        bound.push(serde_json::Value::from(rows).to_string().into());
        (fields, format!("jsonb_each(${})", bound.len()))
    }
}

impl Column {
    fn field(&self, value: &str, null: &str) -> String {
        let name = self.name;
        if self.nullable {
            format!("NULLIF({value}, {null}) AS {name}")
        } else {
            format!("{value} AS {name}")
        }
    }
}
