//! A bundle as one `.tar.gz`. An import is unpacked in memory: no path in it ever reaches the disk.

use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;
use tar::{EntryType, Header};

use crate::limits::{Budget, MAX_FILES};
use crate::manifest::Contents;
use crate::{Bundle, Error, Flaw, MAX_BUNDLE_BYTES};

/// A full bundle, with room for the headers and padding of tar and gzip.
pub(crate) const MAX_STREAM_BYTES: u64 = MAX_BUNDLE_BYTES + (1 << 20);
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

impl Bundle {
    /// Writes the bundle as a `.tar.gz` of one folder. The same bundle always gives the same bytes.
    pub fn export(&self, writer: impl Write) -> Result<(), Error> {
        self.pack(writer).map_err(|cause| Error::Export { cause })
    }

    fn pack(&self, writer: impl Write) -> io::Result<()> {
        let mut archive = tar::Builder::new(GzEncoder::new(writer, Compression::default()));
        let mut append = |path: String, kind, mode, bytes: &[u8]| {
            let mut header = Header::new_ustar();
            header.set_entry_type(kind);
            header.set_mode(mode);
            header.set_uid(0);
            header.set_gid(0);
            header.set_size(bytes.len() as u64);
            header.set_mtime(u64::try_from(self.entry.created_at.as_second()).unwrap_or(0));
            archive.append_data(&mut header, path, bytes)
        };
        let folder = &self.entry.name;
        append(format!("{folder}/"), EntryType::Directory, 0o700, &[])?;
        for (name, bytes) in &self.contents {
            append(format!("{folder}/{name}"), EntryType::Regular, 0o600, bytes)?;
        }
        archive.into_inner()?.finish()?.flush()
    }
}

/// Whether a regular file is a tar archive, gzipped or not. No profile is.
pub(crate) fn is_export(path: &Path) -> bool {
    let starts_as_tar = |reader: &mut dyn Read| {
        let mut header = [0; 262];
        reader.read_exact(&mut header).is_ok() && header.ends_with(b"ustar") && header[99] == 0
    };
    let open = || std::fs::File::open(path).map(BufReader::new);
    path.is_file()
        && (open().is_ok_and(|mut it| starts_as_tar(&mut it))
            || open().is_ok_and(|it| starts_as_tar(&mut MultiGzDecoder::new(it))))
}

pub(crate) fn unpack(reader: impl Read) -> Result<Bundle, Error> {
    let contents = read_stream(reader).map_err(Error::BadImport)?;
    Bundle::verify(contents, Path::new("")).map_err(|rejection| rejection.in_import())
}

fn read_stream(mut reader: impl Read) -> Result<Contents, Flaw> {
    let mut start = [0; 2];
    reader.read_exact(&mut start).map_err(broken)?;
    let mut packed = start.as_slice().chain(reader).take(MAX_STREAM_BYTES);
    // Some browsers unzip what they download.
    let contents = if start == GZIP_MAGIC {
        read_capped_tar(MultiGzDecoder::new(BufReader::new(&mut packed)))
    } else {
        read_capped_tar(&mut packed)
    };
    if packed.limit() == 0 { Err(Flaw::TooLarge) } else { contents }
}

fn read_capped_tar(reader: impl Read) -> Result<Contents, Flaw> {
    let mut unpacked = reader.take(MAX_STREAM_BYTES);
    let contents = read_tar(&mut unpacked).and_then(|contents| {
        // gzip's own checksum comes after the end of the tar.
        io::copy(&mut unpacked, &mut io::sink()).map_err(broken)?;
        Ok(contents)
    });
    if unpacked.limit() == 0 { Err(Flaw::TooLarge) } else { contents }
}

fn read_tar(reader: impl Read) -> Result<Contents, Flaw> {
    let (mut contents, mut budget) = (Contents::new(), Budget::default());
    let mut home: Option<String> = None;
    for (index, member) in tar::Archive::new(reader).entries().map_err(broken)?.enumerate() {
        if index > 2 * MAX_FILES {
            return Err(Flaw::TooManyFiles);
        }
        let mut member = member.map_err(broken)?;
        let file = String::from_utf8_lossy(&member.path_bytes()).into_owned();
        let parts: Vec<_> = file.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        if file.starts_with('/') || parts.contains(&"..") {
            return Err(Flaw::Outside { file });
        }
        let (folder, name) = match (member.header().entry_type(), parts.as_slice()) {
            (EntryType::Symlink | EntryType::Link, _) => return Err(Flaw::Link { file }),
            (EntryType::Directory, [] | [_]) | (EntryType::XGlobalHeader, _) => continue,
            (EntryType::Regular, [name]) => ("", *name),
            (EntryType::Regular, [folder, name]) => (*folder, *name),
            (EntryType::Regular, _) => return Err(Flaw::Outside { file }),
            _ => return Err(Flaw::NotAFile { file }),
        };
        if home.get_or_insert_with(|| folder.to_owned()) != folder {
            return Err(Flaw::Outside { file });
        }
        budget.admit(name, member.size())?;
        let mut bytes = Vec::new();
        member.read_to_end(&mut bytes).map_err(broken)?;
        contents.insert(name.to_owned(), bytes);
    }
    Ok(contents)
}

fn broken(cause: io::Error) -> Flaw {
    Flaw::NotAnArchive { cause: cause.to_string() }
}
