//! Charts as `.tgz` files.

use std::io::{self, Read};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use fleetlab_manifest::Files;

use super::{Error, Metadata};
use crate::template::functions::clean_path;

/// The most bytes that a chart may unpack to, with the archives inside it. Helm's own limit.
pub const MAX_CHART_BYTES: u64 = 100 << 20;
/// The most bytes in one file of a chart. Helm's own limit.
pub const MAX_FILE_BYTES: u64 = 5 << 20;

/// The files of a `.tgz`, without its top folder.
pub fn unpack(archive: &[u8]) -> Result<Files, Error> {
    unpack_within(archive, &mut { MAX_CHART_BYTES })
}

/// Unpacks, and takes the size from `allowance`.
pub(super) fn unpack_within(archive: &[u8], allowance: &mut u64) -> Result<Files, Error> {
    if !archive.starts_with(&[0x1f, 0x8b]) {
        return Err(Error::Other(
            "the chart does not appear to be a gzipped archive".into(),
        ));
    }
    let mut stream = GzDecoder::new(archive).take(*allowance);
    let files = read_entries(&mut tar::Archive::new(&mut stream));
    *allowance = stream.limit();
    match files {
        _ if *allowance == 0 => Err(Error::Other(format!(
            "decompressed chart is larger than the limit of {} MiB",
            MAX_CHART_BYTES >> 20
        ))),
        Ok(files) if files.is_empty() => Err(Error::Other("no files in chart archive".into())),
        files => files.map_err(|error| Error::Other(format!("cannot unpack the chart: {error}"))),
    }
}

fn read_entries(archive: &mut tar::Archive<impl Read>) -> io::Result<Files> {
    /// No file system takes a longer one.
    const LONGEST_PATH: usize = 4096;
    let mut files = Files::new();
    for entry in archive.entries()? {
        let mut entry = entry?;
        let kind = entry.header().entry_type();
        if kind.is_dir() || kind.is_pax_global_extensions() {
            continue;
        }
        if entry.path_bytes().len() > LONGEST_PATH {
            return Err(io::Error::other(format!(
                "a path is longer than the limit of {LONGEST_PATH} bytes"
            )));
        }
        let written = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
        let below_top = written.split_once('/').map_or("", |(_, path)| path);
        let path = String::from_utf8_lossy(&clean_path(below_top.as_bytes())).into_owned();
        let problem = match path.as_bytes() {
            [b'.'] | [b'/', ..] | [b'.', b'.', ..] | [_, b':', b'/', ..] => {
                "is outside the chart's folder".into()
            }
            _ if kind.is_gnu_sparse() => "is a sparse file".into(),
            _ if entry.size() > MAX_FILE_BYTES => {
                format!("is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)
            }
            _ => {
                let mut content = Vec::with_capacity(entry.size() as usize);
                entry.read_to_end(&mut content)?;
                files.insert(path, content.into());
                continue;
            }
        };
        return Err(io::Error::other(format!("{written:?} {problem}")));
    }
    Ok(files)
}

/// Makes the `.tgz` of a chart's files. The same files give the same bytes.
pub fn package(files: &Files) -> Result<Vec<u8>, Error> {
    let name = Metadata::read(files)?.name;
    let write = || {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (path, content) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(0o644);
            header.set_mtime(0);
            archive.append_data(&mut header, format!("{name}/{path}"), &content[..])?;
        }
        archive.into_inner()?.finish()
    };
    write().map_err(|error| Error::Other(format!("cannot package the chart: {error}")))
}
