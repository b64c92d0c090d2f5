//! Loopback ports that stay free while their server is down.

use std::hash::{BuildHasher, RandomState};
use std::net::TcpListener;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

/// A port below the range that the kernel hands out, which no other test in this process gets.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU64> = LazyLock::new(|| (RandomState::new().hash_one(()) >> 1).into());
    let mut ports = (0..1_000).map(|_| 12_000 + (NEXT.fetch_add(1, Ordering::Relaxed) % 18_000) as u16);
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}
