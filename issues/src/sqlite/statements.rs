//! Runs the tables' SQL.

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ToSql, params_from_iter};

use crate::failure::Failure;
use crate::tables::{Dialect, Row, Transaction, Value};

impl Transaction for Connection {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn execute(&self, sql: &str, values: &[Value]) -> Result<(), Failure> {
        self.prepare_cached(sql)?.execute(params_from_iter(values))?;
        Ok(())
    }

    fn query(&self, sql: &str, values: &[Value]) -> Result<Vec<Row>, Failure> {
        let mut statement = self.prepare_cached(sql)?;
        let columns = statement.column_count();
        let read = |row: &rusqlite::Row<'_>| {
            let values = (0..columns).map(|column| Ok(value_of(row.get_ref(column)?)));
            values.collect::<Result<_, Failure>>().map(Row)
        };
        statement.query_and_then(params_from_iter(values), read)?.collect()
    }
}

impl ToSql for Value {
    fn to_sql(&self, parameter: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Integer(number) => number.to_sql(parameter),
            Self::Text(text) => text.to_sql(parameter),
        }
    }
}

fn value_of(stored: ValueRef<'_>) -> Option<Value> {
    match stored {
        ValueRef::Integer(number) => Some(number.into()),
        ValueRef::Text(bytes) => str::from_utf8(bytes).ok().map(Value::from),
        _ => None,
    }
}
