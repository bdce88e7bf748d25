//! The forms in which a client can ask for objects.

use http::header;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Request, list::Page};
use crate::{
    catalog::{self, Kind},
    status::Status,
    storage::Object,
    tables,
};

const METADATA_TYPE: &str = r#""kind":"PartialObjectMetadata","apiVersion":"meta.k8s.io/v1","#;
const METADATA_LIST_TYPE: &str =
    r#""kind":"PartialObjectMetadataList","apiVersion":"meta.k8s.io/v1","#;
const TABLE_TYPE: &str = r#""kind":"Table","apiVersion":"meta.k8s.io/v1","#;

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Whole,
    Metadata,
    Table(RowObject),
}

#[derive(Clone, Copy)]
pub(super) enum RowObject {
    Whole,
    Metadata,
    None,
}

pub(super) struct Accept {
    pub shape: Shape,
    pub is_yaml: bool,
}

impl Accept {
    /// The first offer that can be met. Replies are never protobuf, which clients only prefer.
    pub fn negotiate(request: &Request) -> Result<Self, Status> {
        let row_object = match request.option("includeObject").unwrap_or_default() {
            "" | "Metadata" => RowObject::Metadata,
            "Object" => RowObject::Whole,
            "None" => RowObject::None,
            other => {
                return Err(Status::bad_request(format!(
                    "unrecognized includeObject value: {other:?}"
                )));
            }
        };
        let meet = |offer: &str| {
            let mut parts = offer.split(';').map(str::trim);
            let is_yaml = match parts.next()? {
                "" | "*/*" | "application/*" | "application/json" => false,
                "application/yaml" => true,
                _ => return None,
            };
            let parameter = |name| parts.clone().find_map(|part| part.strip_prefix(name));
            let shape = match (parameter("as="), parameter("v=")) {
                (None, _) => Shape::Whole,
                (Some("Table"), Some("v1")) => Shape::Table(row_object),
                (Some("PartialObjectMetadata" | "PartialObjectMetadataList"), Some("v1")) => {
                    Shape::Metadata
                }
                _ => return None,
            };
            Some(Self { shape, is_yaml })
        };
        let refusal = || {
            Status::new(
                406,
                "only the following media types are accepted: application/json, application/yaml",
            )
        };
        request
            .header(header::ACCEPT)
            .split(',')
            .find_map(meet)
            .ok_or_else(refusal)
    }
}

impl Shape {
    pub fn type_members(self, kind: &Kind) -> &str {
        match self {
            Self::Whole => &kind.type_members,
            Self::Metadata => METADATA_TYPE,
            Self::Table(_) => TABLE_TYPE,
        }
    }

    pub fn write_object(self, object: &Object, now: impl FnOnce() -> Timestamp, out: &mut Vec<u8>) {
        match self {
            Self::Whole => {
                out.reserve(object.size());
                object.write(&object.kind().type_members, out);
            }
            Self::Metadata => object.write_metadata(METADATA_TYPE, out),
            Self::Table(_) => {
                let page = Page {
                    objects: vec![object.clone()],
                    metadata: format!("{{\"resourceVersion\":\"{}\"}}", object.version),
                };
                out.extend(self.list(object.kind(), &page, now()));
            }
        }
    }

    pub fn list(self, kind: &Kind, page: &Page, now: Timestamp) -> Vec<u8> {
        let list_type = match self {
            Self::Whole => &catalog::type_members(&kind.list_kind, &kind.api_version),
            Self::Metadata => METADATA_LIST_TYPE,
            Self::Table(row_object) => return table(kind, page, row_object, now),
        };
        let mut out =
            format!("{{{list_type}\"metadata\":{},\"items\":[", page.metadata).into_bytes();
        for (index, object) in page.objects.iter().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            match self {
                // Only a list of custom resources repeats the type in its items.
                Self::Whole if !kind.is_custom => object.write("", &mut out),
                _ => self.write_object(object, || now, &mut out),
            }
        }
        out.extend(b"]}");
        out
    }
}

fn table(kind: &Kind, page: &Page, row_object: RowObject, now: Timestamp) -> Vec<u8> {
    let objects: Vec<_> = page.objects.iter().map(Object::to_value).collect();
    let tables::Table { columns, rows } = tables::table(&kind.rules, &objects, now);
    let rows = rows.into_iter().zip(objects).map(|(cells, object)| {
        let object = match row_object {
            RowObject::Whole => object,
            RowObject::Metadata => json!({"kind": "PartialObjectMetadata", "apiVersion": "meta.k8s.io/v1", "metadata": object["metadata"]}),
            RowObject::None => Value::Null,
        };
        json!({"cells": cells, "object": object})
    });
    let (metadata, columns, rows) = (&page.metadata, json!(columns), Value::from_iter(rows));
    format!(
        "{{{TABLE_TYPE}\"metadata\":{metadata},\"columnDefinitions\":{columns},\"rows\":{rows}}}"
    )
    .into_bytes()
}
