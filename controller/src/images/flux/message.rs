//! The message of an automated commit.

use std::collections::{BTreeMap, BTreeSet};

use fleetlab_manifest::yaml::{self, Node};
use fleetlab_plan::path;
use fleetlab_render::template::{Data, Entropy, Functions, Options, Template};

use super::api::CommitSpec;
use super::outcome::Failure;
use crate::images::DEFAULT_MESSAGE;
use crate::images::markers::{Edit, Marked};
use crate::runtime::Key;

/// The fields that Flux has dropped, and what took their place.
const REMOVED_FIELDS: [(&str, &str, &str); 2] = [
    ("Updated", ".Updated", ".Changed"),
    (
        "ImageResult",
        ".Changed.ImageResult",
        ".Changed.FileChanges or .Changed.Objects",
    ),
];

/// An object's apiVersion, kind, namespace and name.
type Identity = [String; 4];
type ByObject<'a> = BTreeMap<Identity, Vec<&'a Edit<'a>>>;

/// What a template is told of a commit.
pub(super) struct Subject<'a> {
    pub automation: &'a Key,
    /// The folder that file names are relative to.
    pub root: &'a str,
    pub marked: &'a Marked,
    pub edits: &'a [Edit<'a>],
}

pub(super) fn render(
    spec: &CommitSpec,
    subject: &Subject,
    entropy: &Entropy,
) -> Result<String, Failure> {
    if spec.message_template.is_empty() {
        return Ok(DEFAULT_MESSAGE.into());
    }
    let Key { namespace, name } = subject.automation;
    let automation = Data::Struct {
        name: "types.NamespacedName",
        fields: vec![
            ("Namespace", text(namespace)),
            ("Name", text(name)),
            ("String", text(&subject.automation.to_string())),
        ],
        text: Some(subject.automation.to_string()),
    };
    let values = spec
        .message_template_values
        .iter()
        .map(|(key, value)| (key.clone(), value.as_str()));
    let data = record(
        "source.TemplateData",
        vec![
            ("AutomationObject", automation),
            ("Changed", changed(subject)),
            ("Values", Data::Json(values.collect())),
        ],
    );
    let options = Options {
        functions: Functions::Hermetic,
        ..Options::default()
    };
    let output = Template::parse("commit message", &spec.message_template, options)
        .and_then(|template| template.execute_data(&data, entropy));
    output.map(|output| output.text).map_err(|error| {
        match REMOVED_FIELDS.iter().find(|(field, ..)| {
            error
                .message
                .contains(&format!("can't evaluate field {field} "))
        }) {
            Some((_, old, new)) => Failure::stalled(
                "RemovedTemplateField",
                format_args!("template uses removed '{old}' field; use {new} instead"),
            ),
            None => Failure::stalled(
                "InvalidMessageTemplate",
                format_args!("git.commit.messageTemplate: {error}"),
            ),
        }
    })
}

fn changed(subject: &Subject) -> Data {
    let root = path::join("", subject.root);
    let (mut files, mut objects) = (Vec::new(), ByObject::new());
    for edits in subject.edits.chunk_by(|one, other| one.path == other.path) {
        let file = edits[0].path;
        let documents = yaml::parse_nodes(&subject.marked.files[file].text).unwrap_or_default();
        let mut own = ByObject::new();
        for edit in edits {
            let document = documents.partition_point(|document| document.line <= edit.marker.line);
            let identity = documents[..document]
                .last()
                .map(identity)
                .unwrap_or_default();
            own.entry(identity.clone()).or_default().push(edit);
            objects.entry(identity).or_default().push(edit);
        }
        files.push((
            text(path::strip_folder(file, &root).unwrap_or(path::split(file).1)),
            by_object(&own),
        ));
    }
    let mut seen = BTreeSet::new();
    let distinct = subject
        .edits
        .iter()
        .filter(|edit| seen.insert((&edit.marker.value, &edit.value, &edit.marker.setter)));
    let changes = Data::List(distinct.map(change).collect());
    record(
        "update.Result",
        vec![
            ("FileChanges", Data::Map(files)),
            ("Objects", by_object(&objects)),
            ("Changes", changes),
        ],
    )
}

fn identity(document: &Node) -> Identity {
    let metadata = |field| {
        document
            .get("metadata")
            .and_then(|metadata| metadata.get(field))
    };
    let fields = [
        document.get("apiVersion"),
        document.get("kind"),
        metadata("namespace"),
        metadata("name"),
    ];
    fields.map(|field| field.and_then(Node::text).unwrap_or_default().to_owned())
}

fn by_object(objects: &ByObject) -> Data {
    let entries = objects.iter().map(|(identity, edits)| {
        let fields = ["APIVersion", "Kind", "Namespace", "Name"]
            .into_iter()
            .zip(identity.iter().map(|part| text(part)));
        (
            record("update.ObjectIdentifier", fields.collect()),
            Data::List(edits.iter().copied().map(change).collect()),
        )
    });
    Data::Map(entries.collect())
}

fn change(edit: &Edit) -> Data {
    record(
        "update.Change",
        vec![
            ("OldValue", text(&edit.marker.value)),
            ("NewValue", text(&edit.value)),
            ("Setter", text(&edit.marker.setter)),
        ],
    )
}

fn record(name: &'static str, fields: Vec<(&'static str, Data)>) -> Data {
    Data::Struct {
        name,
        fields,
        text: None,
    }
}

fn text(text: &str) -> Data {
    Data::Json(text.into())
}
