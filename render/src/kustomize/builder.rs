//! Walks the kustomizations of a build, bases first, and then finishes the result.

use std::borrow::Cow;
use std::cell::Cell;

use fleetlab_manifest::yaml;
use serde_json::Value;

use super::fields::{Config, FieldSpec};
use super::kinds::{BUILT_IN_VERSION, Kinds};
use super::kustomization::Kustomization;
use super::layer::Layer;
use super::loader::{Context, Folder, join};
use super::order::SortOptions;
use super::origin::{ORIGIN, TRANSFORMATIONS};
use super::resource::Resource;
use super::vars::Vars;
use super::{Error, Options, Outcome, Problem, Source, generate, references, transform};

/// The value of the label that `managedByLabel` adds.
const MANAGER: &str = "kustomize-v5.8.1";

/// What the kustomizations followed so far have made.
#[derive(Default)]
pub struct Accumulation {
    pub resources: Vec<Resource>,
    /// None until a kustomization has been followed. The built-in one is borrowed.
    config: Option<Cow<'static, Config>>,
    pub vars: Vars,
}

impl Accumulation {
    pub fn merge(&mut self, other: Self) -> Result<(), String> {
        self.resources.extend(other.resources);
        other
            .config
            .map_or(Ok(()), |config| self.configure(config))?;
        self.vars.merge(other.vars)
    }

    /// Adds field specs. Even the first go through a merge, in which a spec for one kind pushes out
    /// the built-in one that has its path for all kinds.
    pub fn configure(&mut self, more: Cow<'static, Config>) -> Result<(), String> {
        match more {
            Cow::Borrowed(_) => drop(self.config.get_or_insert(more)),
            Cow::Owned(more) => self.config.get_or_insert_default().to_mut().merge(more)?,
        }
        Ok(())
    }

    /// The objects, and the field specs in force for them.
    pub fn configured(&mut self) -> (&mut Vec<Resource>, &Config) {
        (
            &mut self.resources,
            self.config.as_deref().unwrap_or(Config::built_in()),
        )
    }
}

pub fn build(source: &dyn Source, path: &str, options: Options) -> Result<Vec<Value>, Error> {
    let context = Context {
        source,
        unrestricted: options.unrestricted,
        kinds: Kinds::default(),
        spent: Cell::new(0),
    };
    let folder = Folder {
        context: &context,
        path: source.resolve(join("", path)),
    };
    let expected = join(&folder.path, "kustomization.yaml");
    let kustomization = Kustomization::find(&folder)
        .and_then(|found| found.ok_or_else(|| Problem::from("there is no such file")))
        .map_err(|problem| problem.at(&expected, None))?;
    let layer = Layer::top(folder, &kustomization);
    let mut made = Accumulation::default();
    (layer.accumulate(&mut made))
        .and_then(|()| finish(made, &kustomization, &context, options))
        .map_err(|problem| problem.at(&kustomization.file, None))
}

/// Reads the `openapi` field.
pub fn choose_schemas(kustomization: &Kustomization, folder: &Folder) -> Outcome {
    let field = |name| kustomization.openapi.value.get(name).map(String::as_str);
    let document = match (field("path"), field("version")) {
        (None, None | Some("")) => return Ok(()),
        (None, Some(BUILT_IN_VERSION)) => None,
        (None, Some(_)) => {
            return Err(format!("the only built-in version is {BUILT_IN_VERSION}").into());
        }
        (Some(_), Some(_)) => return Err("`openapi` takes `path` or `version`, not both".into()),
        (Some(path), None) => {
            let file = folder.read(path)?;
            let document =
                serde_json::from_slice(&file.bytes).or_else(|_| yaml::parse(&file.bytes));
            Some(document.map_err(|error| Problem::syntax(&file.path, error))?)
        }
    };
    folder.context.kinds.choose(document);
    Ok(())
}

/// What happens once, at the top: names become final, and everything that uses them follows.
fn finish(
    made: Accumulation,
    top: &Kustomization,
    context: &Context,
    options: Options,
) -> Outcome<Vec<Value>> {
    let Accumulation {
        mut resources,
        config,
        vars,
    } = made;
    let config = config.as_deref().unwrap_or(Config::built_in());
    generate::add_hashes(&mut resources)?;
    references::fix(&mut resources, &config.name_reference)?;
    vars.resolve(&mut resources, &config.var_reference, context)?;
    resources.retain(|resource| {
        let local =
            resource.tree["metadata"]["annotations"].get("config.kubernetes.io/local-config");
        local.is_none_or(|local| local.text() == "false")
    });
    if let Some(nameless) = resources.iter().find(|resource| !resource.has_identity()) {
        return Err(nameless
            .error("a patch has removed its kind or metadata.name")
            .into());
    }
    match &top.sort_options {
        Some(sort) => top.at(
            sort.line,
            sort.value.apply(&mut resources).map_err(Problem::from),
        )?,
        None if options.printed => SortOptions::legacy().apply(&mut resources)?,
        None => {}
    }

    let wants = |option: &str| top.build_metadata.iter().any(|wanted| wanted == option);
    if wants("managedByLabel") {
        let label = [(
            "app.kubernetes.io/managed-by".to_owned(),
            MANAGER.to_owned(),
        )]
        .into();
        transform::add_pairs(
            &mut resources,
            &label,
            &[FieldSpec::everywhere("metadata/labels")],
        )?;
    }
    let mut unwanted = READER_ANNOTATIONS.to_vec();
    unwanted.extend(Some(ORIGIN).filter(|_| !wants("originAnnotations")));
    unwanted.extend(Some(TRANSFORMATIONS).filter(|_| !wants("transformerAnnotations")));
    let settle = |mut resource: Resource| {
        let annotations = resource.tree.map_at(&["metadata", "annotations"]);
        annotations.retain(|key, _| !unwanted.contains(&key.as_str()));
        resource.stringify("annotations");
        let identity = resource.identity();
        Ok(resource
            .tree
            .into_value(options.printed)
            .map_err(|problem| identity.error(problem))?)
    };
    resources.into_iter().map(settle).collect()
}

/// Bookkeeping that other tools of the family leave in files.
const READER_ANNOTATIONS: [&str; 7] = [
    "config.k8s.io/id",
    "config.kubernetes.io/index",
    "config.kubernetes.io/path",
    "internal.config.kubernetes.io/id",
    "internal.config.kubernetes.io/index",
    "internal.config.kubernetes.io/path",
    "internal.config.kubernetes.io/seqindent",
];
