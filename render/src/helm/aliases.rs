//! Bounds what YAML aliases add over many documents, each of which is within the parser's own limit.

use fleetlab_manifest::yaml::MAX_ALIASED_NODES;
use serde_json::Value;

/// The nodes that aliases have added so far.
#[derive(Default)]
pub(super) struct Aliases(usize);

impl Aliases {
    /// How many more nodes `value` has than its text has bytes, which takes aliases.
    pub fn added(text: &[u8], value: &Value) -> usize {
        let has = |byte| memchr::memchr(byte, text).is_some();
        if has(b'*') && has(b'&') {
            nodes(value).saturating_sub(text.len())
        } else {
            0
        }
    }

    pub fn count(&mut self, added: usize) -> Result<(), String> {
        self.0 += added;
        if self.0 > MAX_ALIASED_NODES {
            return Err(format!(
                "YAML aliases add more than the limit of {MAX_ALIASED_NODES} nodes in all"
            ));
        }
        Ok(())
    }
}

/// As in the parser, every 64 bytes of text count as a node.
fn nodes(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / 64,
        Value::Array(items) => items.iter().map(nodes).sum(),
        Value::Object(map) => map
            .iter()
            .map(|(key, value)| 1 + key.len() / 64 + nodes(value))
            .sum(),
        _ => 0,
    }
}
