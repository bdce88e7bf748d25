//! Which objects a list or a watch is about: its namespace, label selector and field selector.

use std::sync::Arc;

use fleetlab_manifest::selector::Selector;
use serde_json::Value;

use super::Object;
use crate::{catalog::Kind, status::Status};

pub(crate) struct Filter {
    pub kind: Arc<Kind>,
    /// The only namespace that can match, or empty.
    pub namespace: String,
    /// The only name that can match, or empty.
    pub name: String,
    labels: Option<Selector>,
    fields: Vec<Term>,
}

struct Term {
    field: String,
    must_equal: bool,
    value: String,
}

impl Filter {
    pub fn parse(
        kind: &Arc<Kind>,
        namespace: &str,
        labels: &str,
        fields: &str,
    ) -> Result<Self, Status> {
        let fields = terms(fields)?;
        if let Some(term) = fields.iter().find(|term| !is_selectable(kind, &term.field)) {
            return Err(Status::bad_request(format!(
                "field label not supported: {}",
                term.field
            )));
        }
        let labels = (!labels.is_empty())
            .then(|| labels.parse::<Selector>())
            .transpose();
        Ok(Self {
            kind: kind.clone(),
            namespace: match namespace {
                "" => required(&fields, "metadata.namespace").to_owned(),
                _ => namespace.to_owned(),
            },
            name: required(&fields, "metadata.name").to_owned(),
            labels: labels.map_err(|error| Status::bad_request(error.to_string()))?,
            fields,
        })
    }

    /// The one name that a field selector allows, which is what RBAC's `resourceNames` look at.
    pub fn name_in(fields: &str) -> String {
        required(&terms(fields).unwrap_or_default(), "metadata.name").to_owned()
    }

    pub fn has_selector(&self) -> bool {
        self.labels.is_some() || !self.fields.is_empty()
    }

    pub fn matches(&self, object: &Object) -> bool {
        (self.namespace.is_empty() || self.namespace == object.namespace())
            && self
                .labels
                .as_ref()
                .is_none_or(|labels| labels.matches(&*object.content))
            && self
                .fields
                .iter()
                .all(|term| self.equals(term, object) == term.must_equal)
    }

    fn equals(&self, term: &Term, object: &Object) -> bool {
        let (path, absent) = match term.field.as_str() {
            "metadata.name" => return object.name() == term.value,
            "metadata.namespace" => return object.namespace() == term.value,
            field if self.kind.is_custom => (field, ""),
            "spec.hostNetwork" | "spec.unschedulable" => (term.field.as_str(), "false"),
            "status.replicas" => ("status.replicas", "0"),
            "status.successful" => ("status.succeeded", "0"),
            "source" => ("source.component", ""),
            field => (field, ""),
        };
        let mut steps = path.split('.');
        let member: Value = self
            .kind
            .present(object)
            .member(steps.next().unwrap_or_default());
        let is_equal = |value: &Value| match value {
            Value::Null => absent == term.value,
            Value::String(text) => *text == term.value,
            other => term
                .value
                .parse::<Value>()
                .is_ok_and(|value| value == *other),
        };
        is_equal(steps.fold(&member, |value, step| &value[step]))
    }
}

fn required<'a>(terms: &'a [Term], field: &str) -> &'a str {
    terms
        .iter()
        .find(|term| term.must_equal && term.field == field)
        .map_or("", |term| &term.value)
}

fn is_selectable(kind: &Kind, field: &str) -> bool {
    const REFERENCE: [&str; 7] = [
        "kind",
        "namespace",
        "name",
        "uid",
        "apiVersion",
        "resourceVersion",
        "fieldPath",
    ];
    let in_reference = |prefix| {
        field
            .strip_prefix(prefix)
            .is_some_and(|rest| REFERENCE.contains(&rest))
    };
    let fields: &[&str] = match (kind.group.as_str(), kind.kind.as_str()) {
        _ if matches!(field, "metadata.name" | "metadata.namespace") => return true,
        _ if kind.is_custom => return kind.selectable_fields.iter().any(|known| known == field),
        ("", "Event") if in_reference("involvedObject.") => return true,
        ("events.k8s.io", "Event") if in_reference("regarding.") => return true,
        ("", "Event") => &["reason", "reportingComponent", "source", "type"],
        ("events.k8s.io", "Event") => &["reason", "reportingController", "type"],
        ("", "Pod") => &[
            "spec.nodeName",
            "spec.restartPolicy",
            "spec.schedulerName",
            "spec.serviceAccountName",
            "spec.hostNetwork",
            "status.phase",
            "status.podIP",
            "status.nominatedNodeName",
        ],
        ("", "Node") => &["spec.unschedulable"],
        ("", "Namespace") => &["status.phase"],
        ("", "Secret") => &["type"],
        ("", "Service") => &["spec.clusterIP", "spec.type"],
        ("", "ReplicationController") => &["status.replicas"],
        ("batch", "Job") => &["status.successful"],
        ("certificates.k8s.io", "CertificateSigningRequest") => &["spec.signerName"],
        ("resource.k8s.io", "ResourceSlice") => &["spec.nodeName", "spec.driver"],
        _ => &[],
    };
    fields.contains(&field)
}

/// Parses `a=b,c!=d`. In a value, a backslash escapes `,`, `=` and itself.
fn terms(selector: &str) -> Result<Vec<Term>, Status> {
    let mut is_escaped = false;
    let ends_term = |letter| {
        let ends = letter == ',' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        ends
    };
    let parse = |term: &str| {
        let (left, right) = term.split_once('=')?;
        let (field, must_equal, value) = match left.strip_suffix('!') {
            Some(field) => (field, false, right),
            None => (left, true, right.strip_prefix('=').unwrap_or(right)),
        };
        Some(Term {
            field: field.to_owned(),
            must_equal,
            value: unescape(value)?,
        })
    };
    let invalid = |term| {
        Status::bad_request(format!(
            "invalid selector: '{selector}'; can't understand '{term}'"
        ))
    };
    let terms = selector.split(ends_term).filter(|term| !term.is_empty());
    terms
        .map(|term| parse(term).ok_or_else(|| invalid(term)))
        .collect()
}

fn unescape(value: &str) -> Option<String> {
    let mut letters = value.chars();
    let mut plain = String::new();
    while let Some(letter) = letters.next() {
        plain.push(match letter {
            '\\' => letters
                .next()
                .filter(|escaped| matches!(escaped, '\\' | ',' | '='))?,
            '=' => return None,
            _ => letter,
        });
    }
    Some(plain)
}
