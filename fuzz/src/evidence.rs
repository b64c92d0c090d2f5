//! Bundles, their manifests and their times to live.

use monitor_evidence::{Archive, Ttl};
use monitor_model::sha256_hex;

/// The files that the seed's manifest declares.
const FILES: [(&str, &[u8]); 2] = [
    ("profile.data", include_bytes!("../../evidence/tests/fixtures/v1/85420e7c2479/bundle/profile.data")),
    ("snapshot.json", include_bytes!("../../evidence/tests/fixtures/v1/85420e7c2479/bundle/snapshot.json")),
];
const SEAL_START: &str = ",\n  \"manifest_sha256\": \"";

/// A bundle that is taken in can be opened and exported. One that is refused is not listed.
pub fn import(bytes: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let archive = Archive::at(folder.path().join("incidents"));
    match archive.import(bytes) {
        Ok(_) => {
            let mut exported = Vec::new();
            let listing = archive.list().unwrap();
            let [entry] = listing.entries.as_slice() else { panic!("one bundle is listed") };
            archive.open(&entry.id).unwrap().export(&mut exported).unwrap();
            archive.import(exported.as_slice()).expect("an export can be imported");
        }
        Err(_) => assert!(archive.list().unwrap().entries.is_empty()),
    }
}

/// Mends the manifest's checksum, which no mutation would get past, and imports it.
pub fn manifest(text: &str) {
    let Some((body, seal)) = text.rsplit_once(SEAL_START) else { return };
    let Some(end) = seal.get(64..) else { return };
    let sealed = format!("{body}{SEAL_START}{}{end}", sha256_hex(body.as_bytes()));
    let mut tar = tar::Builder::new(Vec::new());
    for (name, bytes) in FILES.into_iter().chain([("manifest.json", sealed.as_bytes())]) {
        let mut header = tar::Header::new_ustar();
        header.set_size(bytes.len() as u64);
        tar.append_data(&mut header, name, bytes).unwrap();
    }
    import(&tar.into_inner().unwrap());
}

/// A time to live is written as it is read.
pub fn ttl(text: &str) {
    if let Ok(ttl) = text.parse::<Ttl>() {
        assert_eq!(ttl.to_string().parse(), Ok(ttl));
    }
}
