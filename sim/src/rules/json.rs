//! Lenient access to objects that have already been checked against their schema.

use serde_json::{Map, Value};

/// Reads absent values as Go's zero values, and edits by path.
pub(crate) trait Json {
    fn text(&self) -> &str;
    fn int(&self) -> i64;
    fn items(&self) -> &[Value];
    fn entries(&self) -> impl Iterator<Item = (&String, &Value)>;
    /// The value at a dotted path, or null.
    fn at(&self, path: &str) -> &Value;
    /// The items of the list at a dotted path, without creating anything on the way.
    fn items_mut(&mut self, path: &str) -> &mut [Value];
    /// Sets the value at a dotted path, making the maps that lead to it. Null removes it.
    fn put(&mut self, path: &str, value: impl Into<Value>);
    /// Sets the value at a dotted path unless it has one other than `""`.
    fn or_put(&mut self, path: &str, value: impl Into<Value>);
    /// Removes and returns the value at a dotted path.
    fn cut(&mut self, path: &str) -> Value;
    /// Makes the value at a dotted path what it is in `other`.
    fn copy_from(&mut self, other: &Value, path: &str);
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn int(&self) -> i64 {
        self.as_i64().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }

    fn at(&self, path: &str) -> &Value {
        path.split('.').fold(self, |value, key| &value[key])
    }

    fn items_mut(&mut self, path: &str) -> &mut [Value] {
        let list = path
            .split('.')
            .try_fold(self, |value, key| value.get_mut(key));
        list.and_then(Value::as_array_mut)
            .map_or(&mut [], Vec::as_mut_slice)
    }

    fn put(&mut self, path: &str, value: impl Into<Value>) {
        match value.into() {
            Value::Null => drop(self.cut(path)),
            value => *slot(self, path) = value,
        }
    }

    fn or_put(&mut self, path: &str, value: impl Into<Value>) {
        let current = self.at(path);
        if current.is_null() || current == "" {
            self.put(path, value);
        }
    }

    fn cut(&mut self, path: &str) -> Value {
        let mut keys = path.split('.');
        let last = keys.next_back().unwrap_or_default();
        let parent = keys.try_fold(self, |value, key| value.get_mut(key));
        let removed = parent.and_then(|parent| parent.as_object_mut()?.remove(last));
        removed.unwrap_or_default()
    }

    fn copy_from(&mut self, other: &Value, path: &str) {
        let wanted = other.at(path);
        if self.at(path) != wanted || wanted.is_null() {
            self.put(path, wanted.clone());
        }
    }
}

fn slot<'a>(value: &'a mut Value, path: &str) -> &'a mut Value {
    path.split('.').fold(value, |value, key| {
        if !value.is_object() {
            *value = Map::new().into();
        }
        &mut value[key]
    })
}

/// Whether two maps are equal outside of some keys.
pub(crate) fn same_except(a: &Value, b: &Value, keys: &[&str]) -> bool {
    let counts = |(key, _): &(&String, &Value)| !keys.contains(&key.as_str());
    a.entries().filter(counts).eq(b.entries().filter(counts))
}
