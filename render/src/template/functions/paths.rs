//! Go's `path`: slashes only, and no file system.

use super::prelude::*;

pub(super) static FUNCTIONS: &[Function] = &[
    function("base", &[Str], |_, a| {
        Ok(Value::Str(base_name(a[0].bytes())))
    }),
    function("clean", &[Str], |m, a| m.string(clean_path(a[0].bytes()))),
    function("dir", &[Str], |m, a| {
        let path = a[0].bytes();
        m.string(clean_path(
            &path[..path.rfind_byte(b'/').map_or(0, |slash| slash + 1)],
        ))
    }),
    function("ext", &[Str], |_, a| {
        let path = a[0].bytes();
        Ok(Value::Str(
            path.rfind_byteset("./")
                .filter(|&at| path[at] == b'.')
                .map_or(b"", |dot| &path[dot..]),
        ))
    }),
    function("isAbs", &[Str], |_, a| {
        Ok(Value::Bool(a[0].bytes().starts_with(b"/")))
    }),
];

pub(crate) fn base_name(path: &[u8]) -> &[u8] {
    let nameless: &[u8] = if path.is_empty() { b"." } else { b"/" };
    path.rsplit(|&byte| byte == b'/')
        .find(|name| !name.is_empty())
        .unwrap_or(nameless)
}

/// The shortest path that means the same.
pub(crate) fn clean_path(path: &[u8]) -> Vec<u8> {
    let mut cleaned = Vec::from(if path.starts_with(b"/") { "/" } else { "" });
    let root = cleaned.len();
    // What a later `..` cannot take back.
    let mut fixed = root;
    for name in path.split(|&byte| byte == b'/') {
        match name {
            b"" | b"." => {}
            b".." if cleaned.len() > fixed => {
                cleaned.truncate(cleaned.rfind_byte(b'/').unwrap_or(0).max(root))
            }
            b".." if root > 0 => {}
            _ => {
                cleaned.extend((cleaned.len() > root).then_some(b'/'));
                cleaned.extend_from_slice(name);
                fixed = if name == b".." { cleaned.len() } else { fixed };
            }
        }
    }
    if cleaned.is_empty() {
        b".".into()
    } else {
        cleaned
    }
}
