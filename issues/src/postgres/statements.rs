//! Runs the tables' SQL. Statements whose answer nobody needs travel with the next one that has one, because
//! every round trip is time for which all other writers wait.
//!
//! Nothing is prepared or set beyond the transaction, so a pooler can hand the connection on.

use std::cell::RefCell;

use futures_util::future::try_join_all;
use tokio_postgres::Client;
use tokio_postgres::types::{ToSql, Type};

use super::session::Session;
use crate::failure::Failure;
use crate::tables::{Dialect, Row, Statement, Transaction, Value};

/// Statements that travel together share one deadline.
const MAX_HELD: usize = 200;

pub(super) struct Statements<'a> {
    session: &'a Session,
    held: RefCell<Vec<Statement>>,
}

impl<'a> Statements<'a> {
    pub(super) fn on(session: &'a Session) -> Self {
        Self { session, held: RefCell::default() }
    }

    /// After a failed statement, the server takes this for a rollback, and the failure is what is returned.
    pub(super) fn commit(self) -> Result<(), Failure> {
        self.query("COMMIT", &[]).map(drop)
    }
}

impl Transaction for Statements<'_> {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn execute(&self, sql: &str, values: &[Value]) -> Result<(), Failure> {
        if self.held.borrow().len() >= MAX_HELD {
            return self.query(sql, values).map(drop);
        }
        self.held.borrow_mut().push((sql.to_owned(), values.to_vec()));
        Ok(())
    }

    fn query(&self, sql: &str, values: &[Value]) -> Result<Vec<Row>, Failure> {
        Ok(self.query_each(vec![(sql.to_owned(), values.to_vec())])?.pop().unwrap_or_default())
    }

    fn query_each(&self, queries: Vec<Statement>) -> Result<Vec<Vec<Row>>, Failure> {
        let held = self.held.take();
        let answers = self.session.ask(|client| async {
            // Each is sent when it is first polled, and they are first polled in order.
            try_join_all(held.iter().chain(&queries).map(|(sql, values)| run(client, sql, values))).await
        })?;
        Ok(answers.iter().skip(held.len()).map(|rows| rows.iter().map(row_of).collect()).collect())
    }
}

async fn run(
    client: &Client,
    sql: &str,
    values: &[Value],
) -> Result<Vec<tokio_postgres::Row>, tokio_postgres::Error> {
    let typed: Vec<(&(dyn ToSql + Sync), Type)> = (values.iter())
        .map(|value| match value {
            Value::Integer(number) => (number as _, Type::INT8),
            Value::Text(text) => (text as _, Type::TEXT),
        })
        .collect();
    client.query_typed(&sql.replace('?', "$"), &typed).await
}

fn row_of(row: &tokio_postgres::Row) -> Row {
    let value = |(index, column): (usize, &tokio_postgres::Column)| match *column.type_() {
        Type::INT8 => row.try_get(index).ok().map(Value::Integer),
        _ => row.try_get(index).ok().map(Value::Text),
    };
    Row(row.columns().iter().enumerate().map(value).collect())
}
