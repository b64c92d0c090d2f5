//! What holds for bundles in a folder and in a bucket alike.

use std::fs;

use jiff::Timestamp;
use monitor_evidence::{Archive, Bundle, Error, NewBundle, SharedArchive};
use monitor_model::Stash;
use monitor_test_support::S3;

use crate::{archive, at, bundle, shared_at};

trait Shelf: Sync {
    fn put(&self, new: NewBundle) -> Stash;
    fn get(&self, reference: &str) -> Result<Bundle, Error>;
    /// Removes what has expired, and returns the ids in order.
    fn prune(&self, now: Timestamp) -> Vec<String>;
    /// Flips one bit of what is stored, behind monitor's back.
    fn damage(&self, stash: &Stash);
    /// Stores `other` under the name of `stash`, behind monitor's back.
    fn swap(&self, stash: &Stash, other: &Stash);
}

impl Shelf for Archive {
    fn put(&self, new: NewBundle) -> Stash {
        self.write(new).unwrap()
    }

    fn get(&self, reference: &str) -> Result<Bundle, Error> {
        self.open(reference)
    }

    fn prune(&self, now: Timestamp) -> Vec<String> {
        self.expired(now)
            .unwrap()
            .into_iter()
            .map(|old| old.id)
            .filter(|id| self.remove(id).unwrap())
            .collect()
    }

    fn damage(&self, stash: &Stash) {
        let path = format!("{}/profile.data", stash.local_path);
        fs::write(&path, flipped(fs::read(&path).unwrap())).unwrap();
    }

    fn swap(&self, stash: &Stash, other: &Stash) {
        crate::copy_tree(other.local_path.as_ref(), stash.local_path.as_ref());
    }
}

impl Shelf for (&S3, SharedArchive) {
    fn put(&self, new: NewBundle) -> Stash {
        let bundle = crate::made(new);
        self.1.upload(&bundle).unwrap();
        self.1.hold(bundle.entry(), "owner").unwrap();
        self.get(&bundle.entry().id).unwrap().stash()
    }

    fn get(&self, reference: &str) -> Result<Bundle, Error> {
        self.1.download(reference)
    }

    fn prune(&self, now: Timestamp) -> Vec<String> {
        let expired = self.1.expired("owner", now).unwrap().into_iter();
        expired.filter(|hold| self.1.release(hold).unwrap()).map(|hold| hold.id).collect()
    }

    fn damage(&self, stash: &Stash) {
        self.0.write(&stash.local_path, &flipped(self.0.read(&stash.local_path)));
    }

    fn swap(&self, stash: &Stash, other: &Stash) {
        self.0.write(&stash.local_path, &self.0.read(&other.local_path));
    }
}

fn flipped(mut bytes: Vec<u8>) -> Vec<u8> {
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    bytes
}

macro_rules! on_both {
    ($($test:ident),+ $(,)?) => {
        mod on_local_files {
            $(#[test] fn $test() { super::$test(&super::archive().1) })+
        }
        mod on_s3 {
            $(#[test] fn $test() {
                super::S3::shared().inspect(|s3| super::$test(&(*s3, super::shared_at(s3, &s3.new_url()))));
            })+
        }
    };
}

on_both!(
    a_bundle_opens_by_every_name_that_it_has,
    a_large_bundle_comes_back_byte_for_byte,
    a_changed_bundle_is_refused_until_it_is_stored_again,
    only_what_has_expired_is_removed,
    many_writers_of_one_bundle_leave_it_whole,
);

fn a_bundle_opens_by_every_name_that_it_has(shelf: &dyn Shelf) {
    // One more than there are first digits.
    let stashes: Vec<_> = (0..17).map(|number| shelf.put(bundle(number))).collect();
    let Stash { uri, registry_id: id, tree_hash, .. } = &stashes[3];
    for name in [uri, id, tree_hash, &id[..8].to_uppercase()] {
        assert_eq!(shelf.get(name).unwrap().file("profile.data").unwrap(), b"main;parse 3\n");
    }
    assert!(
        stashes
            .iter()
            .any(|stash| matches!(shelf.get(&stash.registry_id[..1]), Err(Error::Ambiguous { .. })))
    );
    for name in ["000000000000", "00000000", &format!("{id}00000000"), "", "monitor://incidents/../x"] {
        assert!(matches!(shelf.get(name), Err(Error::NotFound { .. })), "{name}");
    }
}

fn a_large_bundle_comes_back_byte_for_byte(shelf: &dyn Shelf) {
    let random = std::iter::successors(Some(1u64), |x| {
        Some(x.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1))
    });
    let noise: Vec<_> = random.map(|x| (x >> 56) as u8).take(5 << 20).collect();
    let stash = shelf.put(NewBundle { files: vec![("profile.data".into(), noise.clone())], ..bundle(0) });
    assert!(shelf.get(&stash.uri).unwrap().file("profile.data").unwrap() == noise);
}

fn a_changed_bundle_is_refused_until_it_is_stored_again(shelf: &dyn Shelf) {
    let [stash, other] = [0, 1].map(|number| shelf.put(bundle(number)));
    let changes: [&dyn Fn(); 2] = [&|| shelf.damage(&stash), &|| shelf.swap(&stash, &other)];
    for change in changes {
        change();
        let error = shelf.get(&stash.uri).unwrap_err().to_string();
        assert!(error.contains("does not verify") && error.contains(&stash.registry_id), "{error}");
        shelf.put(bundle(0));
        assert_eq!(shelf.get(&stash.uri).unwrap().entry().tree_hash, stash.tree_hash);
    }
}

fn only_what_has_expired_is_removed(shelf: &dyn Shelf) {
    let lasting = NewBundle { ttl: Some("never".parse().unwrap()), ..bundle(1) };
    let [early, late, lasting] = [bundle(0), bundle(100), lasting].map(|new| shelf.put(new).registry_id);
    assert!(shelf.prune(at(3_599)).is_empty());
    assert_eq!(shelf.prune(at(3_600)), [&*early]);
    assert!(matches!(shelf.get(&early), Err(Error::NotFound { .. })));
    assert_eq!(shelf.prune(at(999_999_999)), [late]);
    shelf.get(&lasting).unwrap();
}

fn many_writers_of_one_bundle_leave_it_whole(shelf: &dyn Shelf) {
    let stashes: Vec<_> = std::thread::scope(|scope| {
        let writers: Vec<_> = (0..32).map(|_| scope.spawn(|| shelf.put(bundle(0)))).collect();
        writers.into_iter().map(|writer| writer.join().unwrap()).collect()
    });
    assert!(stashes.iter().all(|stash| stash.uri == stashes[0].uri));
    shelf.get(&stashes[0].uri).unwrap();
    assert_eq!(shelf.prune(at(3_600)).len(), 1);
}
