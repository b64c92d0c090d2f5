//! One connection, used from a thread that blocks. Every wait has a deadline.

use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::failure::{cause_of, is_tls};
use super::server::Endpoint;
use super::{Server, password_file};
use crate::failure::Failure;

/// The server's own timeout says more than ours, so it gets the time to arrive.
const GRACE: Duration = Duration::from_millis(500);
const GOODBYE: Duration = Duration::from_millis(100);

pub(super) struct Session {
    // The order matters: the connection says goodbye once its client is gone.
    client: Client,
    driver: Driver,
    pub(super) statement_deadline: Duration,
}

impl Session {
    /// Connects to the first host that lets us in.
    pub(super) fn open(server: &Server) -> Result<Self, Failure> {
        let tls = server.tls.connector().map_err(Failure::Login)?;
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let mut driver = Driver { runtime: Some(runtime), connection: None };
        let deadline = server.connect_deadline();
        let mut outcome = Err(Failure::Silence(deadline));
        for endpoint in &server.endpoints {
            outcome = driver.wait(deadline, connect(server, endpoint, &tls)).flatten();
            if outcome.is_ok() {
                break;
            }
        }
        let (client, connection) = outcome?;
        driver.connection = Some(connection);
        Ok(Self { client, driver, statement_deadline: server.statement_deadline })
    }

    pub(super) fn ask<'a, T: Send, Answer>(
        &'a self,
        question: impl FnOnce(&'a Client) -> Answer,
    ) -> Result<T, Failure>
    where
        Answer: Future<Output = Result<T, tokio_postgres::Error>> + Send,
    {
        match self.driver.wait(self.statement_deadline + GRACE, question(&self.client)) {
            Ok(answer) => Ok(answer?),
            Err(_) => Err(Failure::Silence(self.statement_deadline)),
        }
    }
}

async fn connect(
    server: &Server,
    endpoint: &Endpoint,
    tls: &MakeRustlsConnect,
) -> Result<(Client, JoinHandle<()>), Failure> {
    let mut config = server.login.clone();
    config.host(&endpoint.host).port(endpoint.port);
    config.ssl_mode(if endpoint.is_socket() { SslMode::Disable } else { server.tls.mode });
    if let Some(address) = endpoint.address {
        config.hostaddr(address);
    }
    let passed_over = add_password(&mut config, server, endpoint).err();

    let mut outcome = config.connect(tls.clone()).await;
    let may_be_tls =
        |error| is_tls(error) || error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION);
    if config.get_ssl_mode() == SslMode::Prefer && outcome.as_ref().is_err_and(may_be_tls) {
        outcome = config.ssl_mode(SslMode::Disable).connect(tls.clone()).await.or(outcome);
    }
    match outcome {
        // When the connection fails, the statements that wait on it say so.
        Ok((client, connection)) => Ok((client, tokio::spawn(async { drop(connection.await) }))),
        // tokio-postgres gives this case no code.
        Err(error) if cause_of(&error).ends_with("password missing") => {
            let note = passed_over.map(|why| format!(" ({why})")).unwrap_or_default();
            Err(Failure::Login(format!("it asks for a password, and none is set{note}")))
        }
        Err(error) => Err(error.into()),
    }
}

fn add_password(config: &mut Config, server: &Server, endpoint: &Endpoint) -> Result<(), String> {
    let (None, Some(file)) = (config.get_password(), &server.password_file) else { return Ok(()) };
    // To libpq, `localhost` also stands for its default socket folder, which differs from build to build.
    let hosts = [endpoint.host.as_str(), if endpoint.is_socket() { "localhost" } else { &endpoint.host }];
    let (database, user) = (config.get_dbname().unwrap_or_default(), config.get_user().unwrap_or_default());
    if let Some(password) = password_file::look_up(file, hosts, [&endpoint.port.to_string(), database, user])?
    {
        config.password(password);
    }
    Ok(())
}

/// Runs the connection, on the caller's thread and only while the caller waits.
struct Driver {
    runtime: Option<Runtime>,
    connection: Option<JoinHandle<()>>,
}

impl Driver {
    fn wait<T: Send>(&self, deadline: Duration, work: impl Future<Output = T> + Send) -> Result<T, Failure> {
        let run = || self.runtime.as_ref()?.block_on(async { timeout(deadline, work).await.ok() });
        let outcome = match Handle::try_current() {
            // A thread that is inside one runtime cannot enter another.
            Ok(_) => std::thread::scope(|scope| scope.spawn(run).join())
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => run(),
        };
        outcome.ok_or(Failure::Silence(deadline))
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            let _ = self.wait(GOODBYE, connection);
        }
        // Dropping it would wait for a name lookup that hangs.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
