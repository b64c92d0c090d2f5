//! The functions of C, C++ and Rust that say what a wait is for.

use crate::waits::marks::{Mark, Table};

pub(super) const TABLE: Table = &[
    (Mark::Lookup, "*getaddrinfo *gethostbyname"),
    (Mark::Pool, "r2d2::Pool* *r2d2::Pool<M>::get"),
    (Mark::Child, "system *do_system pclose std::process::Command::output* std::process::Child::wait*"),
    (
        Mark::Query,
        "PQexec* PQgetResult mysql_real_query mysql_query mysql_stmt_execute postgres::client::Client::*",
    ),
    (Mark::Client, "curl_easy_perform ureq::* reqwest::blocking::*"),
    (
        Mark::Result,
        "*pthread_join *pthread_clockjoin std::thread::JoinHandle* std::thread::join* *std::future<",
    ),
    (Mark::Sleep, "*nanosleep std::thread::sleep*"),
    (
        Mark::Loop,
        "uv_run event_base_loop ev_run tokio::runtime::scheduler::multi_thread::worker::Context::run* \
         tokio::runtime::scheduler::current_thread::Context::run_task*",
    ),
    (Mark::Job, "tokio::task::blocking::block_in_place*"),
];
