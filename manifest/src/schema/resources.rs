//! Reads `resources.txt`, which has a line for each version of each built-in kind.

use std::sync::LazyLock;

use super::Schema;
use crate::object::split_api_version;

/// The oldest Kubernetes 1.x whose APIs are known.
pub const OLDEST_MINOR: u32 = 16;
/// The Kubernetes 1.x from which the tables were generated.
pub const NEWEST_MINOR: u32 = 34;

/// One version of a built-in kind, as discovery describes it.
#[derive(Debug)]
pub struct Resource {
    pub api_version: &'static str,
    pub group: &'static str,
    pub version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    pub singular: &'static str,
    pub namespaced: bool,
    pub short_names: Vec<&'static str>,
    pub categories: Vec<&'static str>,
    pub verbs: Vec<&'static str>,
    pub subresources: Vec<Subresource>,
    /// The first minor version of Kubernetes that serves it.
    pub since: u32,
    /// The first minor version that no longer does.
    pub until: Option<u32>,
    type_name: &'static str,
}

/// A path below an object, such as `status`.
#[derive(Debug)]
pub struct Subresource {
    pub name: &'static str,
    /// The group and version of `kind`, where they are not the parent's.
    pub api_version: Option<&'static str>,
    pub kind: &'static str,
    pub verbs: Vec<&'static str>,
}

static RESOURCES: LazyLock<Vec<Resource>> = LazyLock::new(|| {
    let lines = include_str!("resources.txt").lines().skip(1);
    lines.filter_map(Resource::parse).collect()
});

/// Every built-in kind of every known Kubernetes.
///
/// Those of the newest come first, in the order of its discovery, which puts each group's
/// preferred version first. Removed APIs follow.
pub fn resources() -> &'static [Resource] {
    &RESOURCES
}

/// The built-in kind of that name, in whichever Kubernetes has it.
pub fn resource(api_version: &str, kind: &str) -> Option<&'static Resource> {
    let mut all = resources().iter();
    all.find(|resource| resource.kind == kind && resource.api_version == api_version)
}

impl Resource {
    /// The `Scale` kind, which is only served as a subresource of others.
    pub fn scale() -> &'static Self {
        static SCALE: LazyLock<Option<Resource>> = LazyLock::new(|| {
            Resource::parse(
                "autoscaling/v1 Scale scale scale namespaced autoscaling.v1.Scale 0 - - - -",
            )
        });
        SCALE.as_ref().expect("a well-formed line")
    }

    /// Whether Kubernetes 1.`minor` serves this by default.
    pub fn served_in(&self, minor: u32) -> bool {
        self.since <= minor && self.until.is_none_or(|until| minor < until)
    }

    /// The subresource of that name.
    pub fn subresource(&self, name: &str) -> Option<&Subresource> {
        self.subresources.iter().find(|each| each.name == name)
    }

    /// The structure of its objects.
    pub fn schema(&self) -> &'static Schema {
        Schema::named(self.type_name).unwrap_or_else(Schema::unstructured)
    }

    fn parse(line: &'static str) -> Option<Self> {
        let mut words = line.split(' ');
        let api_version = words.next()?;
        let (group, version) = split_api_version(api_version);
        Some(Self {
            api_version,
            group,
            version,
            kind: words.next()?,
            plural: words.next()?,
            singular: words.next()?,
            namespaced: words.next()? == "namespaced",
            type_name: words.next()?,
            since: words.next()?.parse().ok()?,
            until: words.next()?.parse().ok(),
            short_names: names(words.next()?),
            categories: names(words.next()?),
            verbs: names(words.next()?),
            subresources: words.filter_map(Subresource::parse).collect(),
        })
    }
}

impl Subresource {
    fn parse(word: &'static str) -> Option<Self> {
        let mut parts = word.split(':');
        Some(Self {
            name: parts.next()?,
            api_version: parts.next().filter(|version| !version.is_empty()),
            kind: parts.next()?,
            verbs: names(parts.next()?),
        })
    }
}

fn names(word: &'static str) -> Vec<&'static str> {
    word.split(',').filter(|name| *name != "-").collect()
}
