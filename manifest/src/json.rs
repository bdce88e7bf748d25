//! Writes JSON as `serde_json` does, but copies a text that needs no escapes in one go.
//!
//! Most of a cluster's bytes are base64, which `serde_json` looks at one byte at a time.

use serde_json::Value;

/// The compact JSON of a value.
pub fn to_vec(value: &Value) -> Vec<u8> {
    let mut json = Vec::with_capacity(1024);
    write(&mut json, value);
    json
}

/// Appends the compact JSON of a value.
pub fn write(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::String(text) => write_text(out, text),
        Value::Array(items) => {
            out.push(b'[');
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    out.push(b',');
                }
                write(out, item);
            }
            out.push(b']');
        }
        Value::Object(members) => {
            out.push(b'{');
            write_members(out, members.iter().map(|(name, value)| (&**name, value)));
            out.push(b'}');
        }
        scalar => serde_json::to_writer(out, scalar).expect("a Vec takes any write"),
    }
}

/// Appends the members of an object, without its braces.
pub fn write_members<'a>(out: &mut Vec<u8>, members: impl Iterator<Item = (&'a str, &'a Value)>) {
    for (index, (name, value)) in members.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write_text(out, name);
        out.push(b':');
        write(out, value);
    }
}

/// Appends a text, with its quotes.
pub(crate) fn write_text(out: &mut Vec<u8>, text: &str) {
    // With no early exit, this compiles to vector instructions.
    let needs_escapes = text.bytes().fold(false, |found, byte| {
        found | (byte < b' ') | (byte == b'"') | (byte == b'\\')
    });
    if needs_escapes {
        return serde_json::to_writer(out, text).expect("a Vec takes any write");
    }
    out.reserve(text.len() + 2);
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn writes_what_serde_json_writes() {
        let letters: Vec<_> = ('\0'..='\u{100}').map(|one| format!("a{one}")).collect();
        let value = json!({"": [], "a\"b": {}, "c": [null, true, -1, 1.5e300, {"d": letters}]});
        assert_eq!(super::to_vec(&value), value.to_string().as_bytes());
    }
}
