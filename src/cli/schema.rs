//! `fleetlab schema`.

use std::io::Write;
use std::process::ExitCode;

use fleetlab_plan::spec::FleetYaml;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use crate::project::Project;

/// The command's arguments.
#[derive(clap::Args)]
pub struct Args {
    /// The file to describe
    file: File,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum File {
    /// A bundle's options, with fleetlab's own
    #[value(name = "fleet.yaml")]
    Fleet,
    /// The project file
    #[value(name = "fleetlab.yaml")]
    Fleetlab,
}

/// Runs the command.
pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let schema = match args.file {
        File::Fleet => schema::<FleetYaml>("fleet.yaml", "The options of a Fleet bundle."),
        File::Fleetlab => schema::<Project>(
            "fleetlab.yaml",
            "A fleetlab project. Paths start at this file's folder.",
        ),
    };
    writeln!(std::io::stdout(), "{schema:#}")?;
    Ok(ExitCode::SUCCESS)
}

/// In draft 7, which editors know best.
fn schema<T: JsonSchema>(title: &str, description: &str) -> Value {
    let settings = SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(as_decoded));
    let mut schema = settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value();
    schema["title"] = title.into();
    schema["description"] = description.into();
    // An empty file is a valid one.
    allow_null(&mut schema);
    schema
}

/// Makes a schema take what the decoder takes in silence, and no more.
fn as_decoded(schema: &mut Schema) {
    if schema.remove("x-kubernetes-int-or-string").is_some() {
        schema.insert("type".into(), json!(["integer", "string"]));
    }
    for unwanted in ["x-kubernetes-preserve-unknown-fields", "format", "default"] {
        schema.remove(unwanted);
    }
    if let Some(Value::Object(fields)) = schema.get_mut("properties") {
        fields.values_mut().for_each(allow_null);
        schema.insert("additionalProperties".into(), false.into());
        schema.insert(
            "patternProperties".into(),
            json!({r"^(x-|\.)": {"description": "Ignored, so that it can hold anchors."}}),
        );
    }
}

fn allow_null(schema: &mut Value) {
    for (keyword, nothing) in [("type", "null".into()), ("enum", Value::Null)] {
        match schema.get_mut(keyword) {
            Some(Value::Array(choices)) if choices.contains(&nothing) => {}
            Some(Value::Array(choices)) => choices.push(nothing),
            Some(only) => *only = json!([only.take(), nothing]),
            None => {}
        }
    }
}
