//! The little that the tables need from a database.

use jiff::Timestamp;
use monitor_model::mask_json;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::failure::Failure;

/// For the few statements that differ.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Sqlite,
    Postgres,
}

/// An open transaction.
pub(crate) trait Transaction {
    fn dialect(&self) -> Dialect;

    /// The statement may be held back until the next query or the commit, which then reports its failure.
    fn execute(&self, sql: &str, values: &[Value]) -> Result<(), Failure>;

    fn query(&self, sql: &str, values: &[Value]) -> Result<Vec<Row>, Failure>;

    /// The rows of each query, in one round trip where the database has those.
    fn query_each(&self, queries: Vec<Statement>) -> Result<Vec<Vec<Row>>, Failure> {
        queries.iter().map(|(sql, values)| self.query(sql, values)).collect()
    }
}

pub(crate) type Statement = (String, Vec<Value>);

#[derive(Clone, Debug)]
pub(crate) enum Value {
    Integer(i64),
    Text(String),
}

impl Value {
    /// Every record is masked on its way in, and on its way out: an earlier monitor may have stored it.
    pub(super) fn record(record: &impl Serialize) -> Result<Self, Failure> {
        Ok(Self::Text(mask_json(&serde_json::to_string(record)?).into_owned()))
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

impl From<Timestamp> for Value {
    fn from(time: Timestamp) -> Self {
        Self::Integer(super::nanoseconds(time))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<&String> for Value {
    fn from(text: &String) -> Self {
        Self::Text(text.clone())
    }
}

/// `None` stands for NULL, and for a value of any other type.
pub(crate) struct Row(pub(crate) Vec<Option<Value>>);

impl Row {
    pub(crate) fn integer(&self, column: usize) -> Result<i64, Failure> {
        match self.0.get(column) {
            Some(Some(Value::Integer(number))) => Ok(*number),
            _ => Err(unexpected(column, "an integer")),
        }
    }

    pub(crate) fn text(&self, column: usize) -> Result<&str, Failure> {
        match self.0.get(column) {
            Some(Some(Value::Text(text))) => Ok(text),
            _ => Err(unexpected(column, "a text")),
        }
    }

    pub(super) fn count(&self, column: usize) -> Result<u64, Failure> {
        self.integer(column)?.try_into().map_err(|_| unexpected(column, "a count"))
    }

    pub(super) fn time(&self, column: usize) -> Result<Timestamp, Failure> {
        Timestamp::from_nanosecond(self.integer(column)?.into()).map_err(|_| unexpected(column, "a time"))
    }

    pub(super) fn record<T: DeserializeOwned>(&self, column: usize) -> Result<T, Failure> {
        Ok(serde_json::from_str(&mask_json(self.text(column)?))?)
    }
}

fn unexpected(column: usize, expected: &str) -> Failure {
    Failure::Damage(format!("column {column} of a row is not {expected}"))
}
