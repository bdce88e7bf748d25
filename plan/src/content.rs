//! A bundle's files as they travel: as resources of a Bundle, and packed into a Content.

use std::io::{Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use fleetlab_manifest::Files;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Diagnostic;
use crate::spec::BundleResource;

/// The most that one bundle's files may hold, unpacked.
pub(crate) const MAX_SIZE: usize = 256 << 20;

const COMPRESSED: &str = "base64+gz";

/// The resources of a bundle, in the form whose hash names them.
#[derive(Clone, Debug)]
pub struct Packed {
    /// The name of the Content object, and the first half of each deployment ID.
    pub name: String,
    /// The hash in full, as hex.
    pub sha256: String,
    json: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Manifest<R> {
    #[serde(default)]
    resources: R,
}

impl Packed {
    /// Serializes and hashes the resources.
    pub fn new(resources: &[BundleResource]) -> Self {
        let json = match resources {
            [] => "{}".to_owned(),
            _ => serde_json::to_string(&Manifest { resources }).expect("strings serialize"),
        };
        let json = escaped_as_go_does(&json) + "\n";
        let sha256 = hex::encode(Sha256::digest(&json));
        Self {
            name: format!("s-{}", &sha256[..61]),
            sha256,
            json: json.into_bytes(),
        }
    }

    /// The `content` of the Content object, before base64.
    pub fn gzip(&self) -> Vec<u8> {
        gzip(&self.json, Compression::fast())
    }
}

fn escaped_as_go_does(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len() + json.len() / 16);
    let mut copied = 0;
    for (at, found) in json.match_indices(['<', '>', '&', '\u{2028}', '\u{2029}']) {
        escaped.push_str(&json[copied..at]);
        escaped.extend(found.encode_utf16().map(|unit| format!("\\u{unit:04x}")));
        copied = at + found.len();
    }
    escaped + &json[copied..]
}

/// The resources in a Content object's `content`.
pub fn unpack(gzipped: &[u8]) -> Result<Vec<BundleResource>, Diagnostic> {
    let json = gunzip(gzipped, MAX_SIZE).map_err(|error| unreadable("the content", error))?;
    let manifest: Manifest<Vec<BundleResource>> =
        serde_json::from_slice(&json).map_err(|error| unreadable("the content", error))?;
    Ok(manifest.resources)
}

/// A file as a resource. What is not text is always compressed.
pub(crate) fn resource(name: &str, content: &[u8], compress: bool) -> BundleResource {
    let (content, encoding) = match str::from_utf8(content) {
        Ok(text) if !compress => (text.to_owned(), ""),
        _ => (
            STANDARD.encode(gzip(content, Compression::default())),
            COMPRESSED,
        ),
    };
    BundleResource {
        name: name.to_owned(),
        content,
        encoding: encoding.to_owned(),
    }
}

/// The files that the resources hold. One without a name is a manifest.
pub fn files(resources: &[BundleResource]) -> Result<Files, Diagnostic> {
    let mut files = Files::new();
    let mut room = MAX_SIZE;
    for (index, resource) in resources.iter().enumerate() {
        let name = match resource.name.as_str() {
            "" => format!("manifests/file{index:03}.yaml"),
            name => name.to_owned(),
        };
        let mut content = match resource.encoding.starts_with("base64") {
            true => STANDARD
                .decode(&resource.content)
                .map_err(|error| unreadable(&name, error))?,
            false => resource.content.clone().into_bytes(),
        };
        if resource.encoding.ends_with("gz") {
            content = gunzip(&content, room).map_err(|error| unreadable(&name, error))?;
        }
        room = room.saturating_sub(content.len());
        files.insert(name, Bytes::from(content));
    }
    Ok(files)
}

fn gzip(bytes: &[u8], level: Compression) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), level);
    encoder
        .write_all(bytes)
        .and_then(|()| encoder.finish())
        .expect("a Vec takes any write")
}

fn gunzip(bytes: &[u8], limit: usize) -> std::io::Result<Vec<u8>> {
    let mut plain = Vec::new();
    GzDecoder::new(bytes)
        .take(limit as u64 + 1)
        .read_to_end(&mut plain)?;
    if plain.len() > limit {
        let message = format!("the bundle unpacks to more than {} MiB", MAX_SIZE >> 20);
        return Err(std::io::Error::other(message));
    }
    Ok(plain)
}

fn unreadable(what: &str, error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(
        "unreadable-content",
        format!("cannot decode {what}: {error}"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_and_binary_files_survive_the_journey() {
        let sent = [
            resource("a", b"x <&> y", false),
            resource("b", &[0xff, 0], false),
        ];
        let received = files(&unpack(&Packed::new(&sent).gzip()).unwrap()).unwrap();
        assert_eq!(received["a"], &b"x <&> y"[..]);
        assert_eq!(received["b"], &[0xff, 0][..]);
    }

    #[test]
    fn the_hash_is_over_json_as_go_writes_it() {
        let packed = Packed::new(&[resource("a", b"<", false)]);
        assert_eq!(
            packed.json,
            b"{\"resources\":[{\"name\":\"a\",\"content\":\"\\u003c\"}]}\n"
        );
    }
}
