//! Reads a bundle's folder, trusting nothing in it.

use std::fs;
use std::io::{ErrorKind, Read};
use std::path::Path;

use crate::bundle::read_manifest;
use crate::error::failed;
use crate::limits::Budget;
use crate::manifest::{Contents, MANIFEST};
use crate::{Bundle, Error, Flaw, disk};

pub(crate) fn read(folder: &Path) -> Result<Bundle, Error> {
    let mut budget = Budget::default();
    let sealed = read_file(folder, MANIFEST, &mut budget)?;
    let manifest = read_manifest(&sealed).map_err(|rejection| rejection.in_folder(folder))?;
    let mut contents = Contents::from([(MANIFEST.to_owned(), sealed)]);
    for item in fs::read_dir(folder).map_err(failed("read", folder))? {
        let name = item.map_err(failed("read", folder))?.file_name().to_string_lossy().into_owned();
        if !manifest.files.contains(&name) {
            return Err(Error::Damaged { path: folder.to_owned(), flaw: Flaw::Undeclared { file: name } });
        }
        if name != MANIFEST {
            let bytes = read_file(folder, &name, &mut budget)?;
            contents.insert(name, bytes);
        }
    }
    Bundle::verify(contents, folder).map_err(|rejection| rejection.in_folder(folder))
}

fn read_file(folder: &Path, name: &str, budget: &mut Budget) -> Result<Vec<u8>, Error> {
    let damaged = |flaw| Error::Damaged { path: folder.to_owned(), flaw };
    let (path, file) = (folder.join(name), name.to_owned());
    let size = match path.symlink_metadata() {
        Ok(found) if found.is_symlink() => return Err(damaged(Flaw::Link { file })),
        Ok(found) if !found.is_file() => return Err(damaged(Flaw::NotAFile { file })),
        Ok(found) => found.len(),
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Err(damaged(Flaw::Missing { file })),
        Err(cause) => return Err(failed("read", &path)(cause)),
    };
    budget.admit(name, size).map_err(damaged)?;
    let mut bytes = Vec::with_capacity(size as usize);
    // One byte more shows a file that has grown meanwhile.
    disk::open_regular(&path)
        .and_then(|opened| opened.take(size + 1).read_to_end(&mut bytes))
        .map_err(failed("read", &path))?;
    Ok(bytes)
}
