//! The paths and queries of the Kubernetes API.

use std::fmt::Write;

use url::form_urlencoded::byte_serialize;

use super::Resource;

/// Which objects of a kind a list or a watch covers. An empty field sets no limit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    pub namespace: String,
    pub labels: String,
    pub fields: String,
}

impl Scope {
    /// Every object, in every namespace.
    pub fn all() -> Self {
        Self::default()
    }

    /// Every object in one namespace.
    pub fn namespace(namespace: impl Into<String>) -> Self {
        Self {
            namespace: namespace.into(),
            ..Self::default()
        }
    }

    /// Only the objects that match a label selector.
    pub fn with_labels(self, selector: impl Into<String>) -> Self {
        Self {
            labels: selector.into(),
            ..self
        }
    }

    /// Only the objects that match a field selector.
    pub fn with_fields(self, selector: impl Into<String>) -> Self {
        Self {
            fields: selector.into(),
            ..self
        }
    }

    pub(super) fn uri(&self, resource: &Resource, query: &[(&str, &str)]) -> String {
        let selectors = [
            ("labelSelector", &*self.labels),
            ("fieldSelector", &*self.fields),
        ];
        with_query(
            collection(resource, &self.namespace),
            selectors.iter().chain(query),
        )
    }
}

pub(super) fn collection(resource: &Resource, namespace: &str) -> String {
    let (group, version) = resource.group_and_version();
    let mut path = String::with_capacity(192);
    path.push_str(if group.is_empty() { "/api" } else { "/apis/" });
    push_escaped(&mut path, group);
    path.push('/');
    push_escaped(&mut path, version);
    if resource.namespaced && !namespace.is_empty() {
        path.push_str("/namespaces/");
        push_escaped(&mut path, namespace);
    }
    path.push('/');
    push_escaped(&mut path, &resource.plural);
    path
}

/// Appends the parameters that have a value.
pub(super) fn with_query<'a>(
    mut uri: String,
    query: impl Iterator<Item = &'a (&'a str, &'a str)>,
) -> String {
    for (index, (name, value)) in query.filter(|(_, value)| !value.is_empty()).enumerate() {
        let _ = write!(uri, "{}{name}=", if index == 0 { '?' } else { '&' });
        push_escaped(&mut uri, value);
    }
    uri
}

pub(super) fn push_escaped(uri: &mut String, text: &str) {
    // A form writes a space as `+`, which in a path stands for itself.
    uri.extend(byte_serialize(text.as_bytes()).map(|part| if part == "+" { "%20" } else { part }));
}
