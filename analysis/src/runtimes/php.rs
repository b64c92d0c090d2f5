//! The functions of PHP that say what a wait is for.

use monitor_model::Signal;

use super::{NATIVE, Traits};
use crate::waits::marks::Mark;

pub(super) const TRAITS: Traits = Traits {
    tasks: Some((Signal::Threads, "PHP's calls")),
    table: &[
        (Mark::Idle, "stream_socket_accept socket_accept"),
        (Mark::Lookup, "gethostbyname* dns_get_record"),
        (Mark::Child, "exec shell_exec system passthru proc_close pclose pcntl_wait*"),
        (Mark::Query, "PDO::* PDOStatement::* Pdo\\* mysqli* pg_query* pg_execute MongoDB\\Driver\\*"),
        (
            Mark::Client,
            "file_get_contents fopen curl_exec curl_multi_select SoapClient::* Redis::* Memcached::* GuzzleHttp\\* \
             Symfony\\Component\\HttpClient\\* Predis\\*",
        ),
        (Mark::Stream, "fread fgets stream_get_contents stream_socket_client fsockopen"),
        (Mark::Sleep, "sleep usleep time_nanosleep"),
        (
            Mark::Request,
            "{request} Illuminate\\Queue\\Jobs\\Job::fire Symfony\\Component\\Messenger\\Worker::handleMessage \
             Symfony\\Component\\HttpKernel\\HttpKernel::handle",
        ),
    ],
    ..NATIVE
};
