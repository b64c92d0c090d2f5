//! The list of open ports, and the proof that a port is a process's own.

use std::io::Read;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use monitor_host::{PortError, Process, open_ports, owners_of_port};
use monitor_model::Window;

use crate::stage::{NOBODY, Stage, Subject};

fn address_of(server: &Subject) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, server.said as u16).into()
}

fn greeting(process: &Process, address: SocketAddr) -> Result<u8, PortError> {
    let mut letter = [0];
    process.prove_owns(address)?.connect(&Window::endless())?.read_exact(&mut letter).unwrap();
    Ok(letter[0])
}

fn in_own_network() -> Option<Stage> {
    let stage = Stage::as_root()?.needing("command -v ip")?.inside("net", "unshare --net")?;
    stage.run("ip link set lo up");
    Some(stage)
}

#[test]
fn each_listener_is_listed_with_the_process_that_opened_it() {
    let Some(stage) = in_own_network() else { return };
    let server = stage.start("./subject serve 80");
    let listener = TcpListener::bind("[::]:9000").or_else(|_| TcpListener::bind("0.0.0.0:9000")).unwrap();
    let wide = listener.local_addr().unwrap().to_string().replace(":9000", "");
    let name = Process::open(std::process::id()).unwrap().name().to_owned();
    let expected = serde_json::json!({"ports": [
        {"protocol": "tcp", "address": "127.0.0.1", "port": "80", "pid": server.pid().to_string(), "process": "subject"},
        {"protocol": "tcp", "address": wide, "port": "9000", "pid": std::process::id().to_string(), "process": name},
    ]});
    // Other networks are listed too, and are not this test's.
    let own = Vec::from_iter(open_ports().ports.into_iter().filter(|port| port.network.is_none()));
    assert_eq!(serde_json::json!({"ports": own}), expected);
    let nobody = rustix::process::Uid::from_raw(65534);
    let as_nobody = move || {
        rustix::thread::set_thread_res_uid(nobody, nobody, nobody).unwrap();
        open_ports()
    };
    let seen = std::thread::spawn(as_nobody).join().unwrap();
    assert!(seen.missing_process && seen.ports[0].port == "80" && seen.ports[0].pid.is_none(), "{seen:?}");
}

#[test]
fn another_processs_port_is_not_owned() {
    let Some(stage) = Stage::new() else { return };
    let (target, other) = (stage.start("./subject serve 0 T"), stage.start("./subject serve 0 O"));
    assert_eq!(greeting(&target.process(), address_of(&target)).unwrap(), b'T');
    assert!(matches!(greeting(&target.process(), address_of(&other)), Err(PortError::NotOwned { .. })));
    assert_eq!(owners_of_port(other.said as u16), [other.pid()]);
}

#[test]
fn a_port_that_changed_hands_after_the_proof_is_not_connected_to() {
    let Some(stage) = Stage::new() else { return };
    let target = stage.start("./subject serve 0 T");
    let listener = target.process().prove_owns(address_of(&target)).unwrap();
    let _heir = stage.start(&format!("./subject serve {} H", target.said));
    drop(target);
    assert!(matches!(listener.connect(&Window::endless()), Err(PortError::NotOwned { .. })));
}

#[test]
fn on_a_shared_port_only_a_connection_that_reached_the_target_is_returned() {
    let Some(stage) = Stage::new() else { return };
    let target = stage.start("./subject serve 0 T");
    let _sharer = stage.start(&format!("./subject serve {} S", target.said));
    // The kernel picks a listener at random, so each outcome comes half of the time.
    let (mut reached, mut refused) = (false, false);
    for _ in 0..40 {
        match greeting(&target.process(), address_of(&target)) {
            Ok(b'T') => reached = true,
            Err(PortError::NotAccepted { .. }) => refused = true,
            other => panic!("{other:?}"),
        }
        if reached && refused {
            return;
        }
    }
    panic!("reached: {reached}, refused: {refused}");
}

const CONTAINED: &str = "--net sh -c 'ip link set lo up && exec ./subject serve 9229 T'";

#[test]
fn root_reaches_a_port_in_the_targets_network_and_not_its_own() {
    let Some(stage) = in_own_network() else { return };
    let _ours = stage.start("./subject serve 9229 O");
    let target = stage.start(&format!("unshare {CONTAINED}"));
    assert_eq!(greeting(&target.process(), address_of(&target)).unwrap(), b'T');
}

#[test]
fn an_ordinary_user_reaches_a_port_through_the_targets_user_namespace() {
    let rootless = format!("{NOBODY} unshare --map-root-user --net ip link set lo up");
    let stage = Stage::as_root().and_then(|stage| stage.needing(&rootless));
    let Some(stage) = stage.and_then(|stage| stage.inside("net", &format!("unshare --net {NOBODY}"))) else {
        return;
    };
    let target = stage.start(&format!("unshare --map-root-user {CONTAINED}"));
    assert_eq!(greeting(&target.process(), address_of(&target)).unwrap(), b'T');
}
