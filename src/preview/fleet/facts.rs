//! What a cluster already has: what the project says, and what other bundles put there.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock, OnceLock};

use base64::prelude::*;
use fleetlab_manifest::object::{self, ObjectId};
use fleetlab_manifest::schema::{self, NEWEST_MINOR};
use fleetlab_plan::release::{Content, Downloads, Release};
use fleetlab_plan::spec::BundleDeploymentOptions;
use fleetlab_render::helm::Lookup;
use regex::bytes::Regex;
use serde_json::{Value, json};

use super::{Deployed, Fleet, Member, Planned};

const CRD: &str = "CustomResourceDefinition";

/// Objects that bundles put on a cluster, each with its bundle's key.
pub type Supplied = BTreeMap<ObjectId, (String, Arc<Value>)>;

/// What a bundle's files speak of. Whatever they do not, the bundle neither supplies nor reads.
#[derive(Default)]
pub struct Mentions {
    pub crds: bool,
    pub fleet: bool,
    pub lookups: bool,
    pub api_versions: bool,
    pub host_names: bool,
}

/// Whether a render may see what other bundles supply. The renders that supply it may not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sight {
    Alone,
    WithOthers,
}

impl Mentions {
    pub fn of(content: &Content, downloads: &Downloads) -> Self {
        static WORDS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"CustomResourceDefinition|fleet\.cattle\.io/v1|lookup |\.APIVersions|getHostByName")
                .expect("the pattern is valid")
        });
        let files = content.files();
        let is_opaque = files.keys().any(|file| file.ends_with(".tgz"));
        let found: BTreeSet<u8> = files
            .values()
            .chain(downloads.values().flatten())
            .flat_map(|text| WORDS.find_iter(text))
            .map(|word| word.as_bytes()[0])
            .collect();
        let has = |initial| is_opaque || found.contains(&initial);
        Self {
            crds: has(b'C'),
            fleet: has(b'f'),
            lookups: has(b'l'),
            api_versions: has(b'.'),
            host_names: found.contains(&b'g'),
        }
    }
}

impl Fleet {
    /// The CRDs that bundles put on a cluster.
    pub fn supplied_crds<'a>(&self, member: &'a Member) -> &'a Supplied {
        member
            .supplied_crds
            .get_or_init(|| self.supplied(member, |planned| planned.mentions().crds, &[CRD]))
    }

    fn supplied_data<'a>(&self, member: &'a Member) -> &'a Supplied {
        member
            .supplied_data
            .get_or_init(|| self.supplied(member, |_| true, &["ConfigMap", "Secret"]))
    }

    fn supplied(
        &self,
        member: &Member,
        may_supply: fn(&Planned) -> bool,
        kinds: &[&str],
    ) -> Supplied {
        let mut supplied = Supplied::new();
        for planned in self
            .bundles
            .iter()
            .filter(|planned| planned.reaches(member) && may_supply(planned))
        {
            let Some(Ok(deployment)) = self.target(planned, member) else {
                continue;
            };
            let Ok(deployed) = self.render(planned, member, deployment, Sight::Alone) else {
                continue;
            };
            let release = &deployed.release;
            for object in release
                .crds
                .iter()
                .chain(&release.objects)
                .filter(|object| kinds.contains(&object::kind(&object.value)))
            {
                let value = match object::kind(&object.value) {
                    CRD => object.value.clone(),
                    _ => Arc::new(self.stated(member, release, &object.value)),
                };
                supplied.insert(ObjectId::of(&value), (planned.key.clone(), value));
            }
        }
        supplied
    }

    /// The CRDs that a cluster has, from the project and from bundles.
    fn crds<'a>(
        &self,
        member: &'a Member,
        sight: Sight,
    ) -> impl Iterator<Item = &'a Value> + use<'a> {
        let supplied = (sight == Sight::WithOthers)
            .then(|| self.supplied_crds(member).values())
            .into_iter()
            .flatten();
        let given = member
            .objects()
            .filter(|object| object::kind(object) == CRD);
        given.chain(supplied.map(|(_, crd)| crd)).map(|crd| &**crd)
    }

    /// Whether a kind is namespaced. Of one that nothing defines, its name is all there is to go by.
    pub fn is_namespaced(&self, member: &Member, api_version: &str, kind: &str) -> bool {
        self.scope(member, api_version, kind, Sight::WithOthers)
    }

    pub(super) fn scope(
        &self,
        member: &Member,
        api_version: &str,
        kind: &str,
        sight: Sight,
    ) -> bool {
        let defined = || {
            let group = object::split_api_version(api_version).0;
            let crd = self
                .crds(member, sight)
                .find(|crd| defines(crd, group, kind))?;
            Some(crd["spec"]["scope"] == "Namespaced")
        };
        let built_in = schema::resource(api_version, kind).map(|resource| resource.namespaced);
        let is_fleets = api_version
            .starts_with("fleet.cattle.io/")
            .then_some(kind != "Content");
        built_in
            .or(is_fleets)
            .or_else(defined)
            .unwrap_or(kind == "Cluster" || !kind.starts_with("Cluster"))
    }

    /// The ID that an object of a release has on the cluster.
    pub fn id(&self, member: &Member, release: &Release, object: &Value) -> ObjectId {
        let mut id = ObjectId::of(object);
        if !self.is_namespaced(member, object::api_version(object), &id.kind) {
            id.namespace.clear();
        } else if id.namespace.is_empty() {
            id.namespace.clone_from(&release.namespace);
        }
        id
    }

    /// The IDs of all of a deployment's objects.
    pub fn ids<'a>(
        &'a self,
        member: &'a Member,
        deployed: &'a Deployed,
    ) -> impl Iterator<Item = ObjectId> + 'a {
        deployed
            .all_objects()
            .map(|object| self.id(member, &deployed.release, object))
    }

    /// An object of a release, with its namespace stated if it has one.
    pub fn stated(&self, member: &Member, release: &Release, object: &Value) -> Value {
        let mut stated = object.clone();
        if object::namespace(object).is_empty()
            && self.is_namespaced(member, object::api_version(object), object::kind(object))
        {
            object::set_namespace(&mut stated, &release.namespace);
        }
        stated
    }

    /// What the cluster's discovery lists.
    pub(super) fn api_versions(
        &self,
        planned: &Planned,
        member: &Member,
        sight: Sight,
    ) -> Arc<BTreeSet<String>> {
        let mut all = built_in_api_versions(member.minor());
        for spec in self.crds(member, sight).map(|crd| &crd["spec"]) {
            let text = |field: &Value| field.as_str().unwrap_or_default().to_owned();
            for version in spec["versions"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|version| version["served"] != false)
            {
                let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
                Arc::make_mut(&mut all).extend([
                    format!("{api_version}/{}", text(&spec["names"]["kind"])),
                    api_version,
                ]);
            }
        }
        if member.kinds().next().is_some() {
            Arc::make_mut(&mut all).extend(installed_among_named(planned, member));
        }
        all
    }

    /// An object or a list, as a bundle finds it before it is first installed. Null if there is none.
    pub(super) fn look_up(
        &self,
        planned: &Planned,
        member: &Member,
        options: &BundleDeploymentOptions,
        lookup: &Lookup,
        sight: Sight,
    ) -> Value {
        let Lookup {
            api_version,
            kind,
            namespace,
            name,
        } = lookup;
        let group = object::split_api_version(api_version).0;
        let is_copied = (options.downstream_resources.iter())
            .any(|copy| copy.name == *name && copy.kind.eq_ignore_ascii_case(kind));
        if is_copied && namespace == options.release_namespace() {
            let local = self.members.iter().find(|member| member.is_local());
            let original = ObjectId::new(group, kind, &planned.bundle.namespace, name);
            return local
                .and_then(|local| self.objects(planned, local, &original, sight).next())
                .unwrap_or_default();
        }
        let wanted = ObjectId::new(group, kind, namespace, name);
        let mut found = self.objects(planned, member, &wanted, sight);
        match name.as_str() {
            "" => {
                json!({"apiVersion": api_version, "kind": format!("{kind}List"), "items": found.collect::<Vec<_>>()})
            }
            _ => found.next().unwrap_or_default(),
        }
    }

    /// The objects that fit an ID in which an empty name or namespace stands for any.
    fn objects<'a>(
        &'a self,
        asking: &'a Planned,
        member: &'a Member,
        wanted: &'a ObjectId,
        sight: Sight,
    ) -> impl Iterator<Item = Value> + 'a {
        let supplied = match (sight, wanted.kind.as_str()) {
            (Sight::WithOthers, CRD) => Some(self.supplied_crds(member)),
            (Sight::WithOthers, "ConfigMap" | "Secret") => Some(self.supplied_data(member)),
            _ => None,
        };
        let by_others = supplied
            .into_iter()
            .flat_map(BTreeMap::values)
            .filter(|(bundle, _)| *bundle != asking.key);
        let managed = member
            .is_local()
            .then(|| self.management.all())
            .into_iter()
            .flatten();
        let all = by_others
            .map(|(_, object)| object)
            .chain(member.objects())
            .chain(managed.map(|document| &document.value));
        let fits = |part: &str, wanted: &str| wanted.is_empty() || part == wanted;
        let fitting = all.filter(move |object| {
            (object::kind(object), object::group(object)) == (&wanted.kind, &wanted.group)
                && fits(object::namespace(object), &wanted.namespace)
                && fits(object::name(object), &wanted.name)
        });
        fitting.map(|object| as_stored(object))
    }
}

/// Whether a CRD defines this kind.
pub fn defines(crd: &Value, group: &str, kind: &str) -> bool {
    crd["spec"]["group"] == group && crd["spec"]["names"]["kind"] == kind
}

/// A Secret's `stringData` becomes `data`.
pub fn as_stored(object: &Value) -> Value {
    let mut stored = object.clone();
    let plain = stored
        .as_object_mut()
        .filter(|_| object::kind(object) == "Secret")
        .and_then(|fields| fields.remove("stringData"));
    for (key, text) in plain.iter().filter_map(Value::as_object).flatten() {
        let encoded = BASE64_STANDARD.encode(text.as_str().unwrap_or_default());
        object::map_at(&mut stored, &["data"]).insert(key.clone(), encoded.into());
    }
    stored
}

fn built_in_api_versions(minor: u32) -> Arc<BTreeSet<String>> {
    static BY_MINOR: [OnceLock<Arc<BTreeSet<String>>>; NEWEST_MINOR as usize + 1] =
        [const { OnceLock::new() }; _];
    let minor = minor.min(NEWEST_MINOR);
    let list = || {
        let served = schema::resources()
            .iter()
            .filter(|resource| resource.served_in(minor));
        Arc::new(
            served
                .flat_map(|resource| {
                    [
                        resource.api_version.to_owned(),
                        format!("{}/{}", resource.api_version, resource.kind),
                    ]
                })
                .collect(),
        )
    };
    BY_MINOR[minor as usize].get_or_init(list).clone()
}

/// Globs cannot be listed, so this is what they match of the API versions that the bundle names.
fn installed_among_named(planned: &Planned, member: &Member) -> Vec<String> {
    static NAMED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?-u)"([a-z0-9.-]+\.[a-z]+)/v[0-9][a-z0-9]*(?:/([A-Za-z0-9]+))?""#)
            .expect("the pattern is valid")
    });
    let files = planned
        .content()
        .into_iter()
        .flat_map(|content| content.files().values());
    let named = files
        .flat_map(|text| NAMED.captures_iter(text))
        .filter_map(|found| {
            let part = |index| str::from_utf8(found.get(index)?.as_bytes()).ok();
            let (whole, group) = (part(0)?.trim_matches('"'), part(1)?);
            let in_group = |pattern: &str| {
                member.has_kind(group, pattern.split('.').next().unwrap_or_default())
            };
            part(2)
                .map_or_else(
                    || member.kinds().any(in_group),
                    |kind| member.has_kind(group, kind),
                )
                .then(|| whole.to_owned())
        });
    named.collect()
}
