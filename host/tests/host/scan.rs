//! Each of these runs in a network namespace of its own, whose only links lead to others that it makes.

use std::net::UdpSocket;

use monitor_host::{network_scan, scan_scope};
use monitor_model::{Code, Cut, Window};

use crate::stage::{Stage, Subject};

/// A bridge at `address`. Names come from the stage's own files, and from a name server on its own loopback.
fn network(address: &str) -> Option<Stage> {
    let stage = Stage::as_root()?.needing("unshare --net ip link add name lan type bridge")?;
    let stage = stage.inside("net", "unshare --net --mount")?;
    assert!(scan_scope().is_err_and(|nothing| nothing.code == Code::NothingToDo), "the network is not empty");
    stage.run(&format!(
        "echo '10.77.0.2 printer.test' > hosts; echo 'nameserver 127.0.0.1' > resolv.conf
         echo 'hosts: files dns' > nsswitch.conf
         for file in hosts resolv.conf nsswitch.conf; do [ ! -e /etc/$file ] || mount --bind $file /etc/$file; done
         [ ! -d /run/nscd ] || mount -t tmpfs none /run/nscd
         ip link set lo up; ip link add name lan type bridge; ip address add {address} dev lan; ip link set lan up"
    ));
    Some(stage)
}

fn machine(stage: &Stage, number: u8, address: &str) -> Subject {
    let machine = stage.start("unshare --net ./subject");
    let pid = machine.pid();
    stage.run(&format!(
        "ip link add name to{number} type veth peer name eth0 address 02:00:00:00:00:{number:02x} netns {pid}
         ip link set to{number} master lan up
         nsenter --net --target {pid} sh -ec 'ip address add {address} dev eth0; ip link set eth0 up'"
    ));
    crate::stage::wait_until("the bridge is up", || {
        scan_scope().err().is_none_or(|limitation| limitation.code != Code::NothingToDo)
    });
    machine
}

#[test]
fn an_ordinary_user_finds_who_is_there_now_on_the_largest_subnet() {
    let Some(stage) = network("10.77.0.1/22") else { return };
    let _machines = [(2, "10.77.0.2/22"), (3, "10.77.3.254/22"), (4, "10.88.0.2/16"), (5, "10.77.1.5/22")]
        .map(|(number, address)| machine(&stage, number, address));
    stage.run(
        "ip address add 10.88.0.1/16 dev lan
         ip neighbour add 10.77.1.5 lladdr 02:00:00:00:00:05 dev lan nud stale
         ip neighbour add 10.77.1.6 lladdr 02:00:00:00:00:06 dev lan nud stale",
    );
    let _silent_name_server = UdpSocket::bind("127.0.0.1:53").unwrap();
    let scope = scan_scope().unwrap();
    assert!(
        scope.subnets == ["10.77.0.0/22"] && scope.skipped[0].message.contains("10.88.0.0/16"),
        "{scope:?}"
    );
    let nobody = rustix::process::Uid::from_raw(65534);
    let as_nobody = move || {
        rustix::thread::set_thread_res_uid(nobody, nobody, nobody).unwrap();
        network_scan(&Window::endless())
    };
    let expected = serde_json::json!([
        {"ip": "10.77.0.2", "mac": "02:00:00:00:00:02", "hostname": "printer.test", "status": "up"},
        {"ip": "10.77.1.5", "mac": "02:00:00:00:00:05", "status": "up"},
        {"ip": "10.77.3.254", "mac": "02:00:00:00:00:03", "status": "up"},
    ]);
    assert_eq!(serde_json::json!(std::thread::spawn(as_nobody).join().unwrap().unwrap()), expected);
}

#[test]
fn a_public_subnet_is_refused_and_nothing_is_sent() {
    let Some(stage) = network("203.0.113.1/24") else { return };
    let _machine = machine(&stage, 2, "203.0.113.2/24");
    assert!(network_scan(&Window::endless()).unwrap_err().message.contains("not private"));
    stage.run("test -z \"$(ip -4 neighbour show nud all dev lan | grep 203.0.113)\"");
}

#[test]
fn a_scan_that_is_cut_or_cannot_send_is_no_empty_list() {
    let Some(stage) = network("10.77.0.1/29") else { return };
    let _machine = machine(&stage, 2, "10.77.0.2/29");
    let cut = Window::endless();
    cut.cut(Cut::Interrupted);
    assert_eq!(network_scan(&cut).unwrap_err().code, Code::Interrupted);
    stage.run("ip route add prohibit 10.77.0.2/32 scope link");
    let refused = network_scan(&Window::endless()).unwrap_err();
    assert!(refused.message.contains("1 of 5 addresses"), "{refused}");
}
