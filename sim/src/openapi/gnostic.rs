//! Encodes a Swagger 2 document by the field numbers of gnostic's `OpenAPIv2.proto`.

use serde_json::Value;

use crate::protobuf::field;
use crate::rules::json::Json;

pub(super) fn document(swagger: &Value) -> Vec<u8> {
    let info = texts(&swagger["info"], &[(1, "title"), (2, "version")]);
    [
        texts(swagger, &[(1, "swagger")]),
        field(2, info),
        field(8, named(2, &swagger["paths"], path_item)),
        field(9, named(1, &swagger["definitions"], schema)),
    ]
    .concat()
}

fn path_item(item: &Value) -> Vec<u8> {
    let methods = [
        (2, "get"),
        (3, "put"),
        (4, "post"),
        (5, "delete"),
        (8, "patch"),
    ];
    let present = methods
        .into_iter()
        .filter(|(_, method)| item[method].is_object());
    present
        .flat_map(|(number, method)| field(number, operation(&item[method])))
        .collect()
}

fn operation(operation: &Value) -> Vec<u8> {
    let mut out = texts(operation, &[(7, "consumes")]);
    for parameter in operation["parameters"].items() {
        let query = texts(parameter, &[(2, "in"), (4, "name"), (6, "type")]);
        out.extend(field(8, field(1, field(2, field(3, query)))));
    }
    out.extend(extensions(13, operation));
    out
}

fn schema(node: &Value) -> Vec<u8> {
    let mut out = texts(
        node,
        &[
            (1, "$ref"),
            (2, "format"),
            (4, "description"),
            (19, "required"),
        ],
    );
    for (number, key) in [(21, "additionalProperties"), (23, "items")] {
        if node[key].is_object() {
            out.extend(field(number, field(1, schema(&node[key]))));
        }
    }
    if node["type"].is_string() {
        out.extend(field(22, texts(node, &[(1, "type")])));
    }
    if node["properties"].is_object() {
        out.extend(field(25, named(1, &node["properties"], schema)));
    }
    out.extend(extensions(31, node));
    out
}

/// The strings, and lists of strings, at some keys.
fn texts(node: &Value, keys: &[(usize, &str)]) -> Vec<u8> {
    let encode = |&(number, key): &(usize, &str)| {
        let values = node[key].items().iter().chain([&node[key]]);
        values
            .filter_map(Value::as_str)
            .flat_map(move |text| field(number, text))
    };
    keys.iter().flat_map(encode).collect()
}

fn named(number: usize, map: &Value, encode: fn(&Value) -> Vec<u8>) -> Vec<u8> {
    map.entries()
        .flat_map(|(name, value)| pair(number, name, &encode(value)))
        .collect()
}

/// The `x-` keys, whose values are carried as YAML text.
fn extensions(number: usize, node: &Value) -> Vec<u8> {
    let entries = node.entries().filter(|(name, _)| name.starts_with("x-"));
    entries
        .flat_map(|(name, value)| pair(number, name, &field(2, value.to_string())))
        .collect()
}

fn pair(number: usize, name: &str, value: &[u8]) -> Vec<u8> {
    field(number, [field(1, name), field(2, value)].concat())
}
