//! How two deployments of one bundle on one cluster differ.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use fleetlab_manifest::object::ObjectId;
use fleetlab_manifest::yaml;
use fleetlab_plan::release;
use serde_json::{Value, json};
use similar::TextDiff;

use super::{ObjectChange, Verb};
use crate::preview::fleet::{Deployed, Fleet, Member};
use crate::preview::secrets::Secrets;
use crate::preview::shape::{self, Shape};

/// These two stand beside a deployment's objects, as if they were kinds.
const OPTIONS: &str = "options";
const VALUES: &str = "values";

/// A deployment, with the side that it is of.
#[derive(Clone, Copy)]
pub struct Version<'a> {
    pub fleet: &'a Fleet,
    pub member: &'a Member,
    pub deployed: &'a Deployed,
}

/// The objects that differ.
pub struct Delta<'a> {
    pub verb: Verb,
    versions: [Option<Version<'a>>; 2],
    pairs: BTreeMap<ObjectId, [Option<Cow<'a, Value>>; 2]>,
}

impl<'a> Delta<'a> {
    /// Nothing if they are the same.
    pub fn new(old: Option<Version<'a>>, new: Option<Version<'a>>) -> Option<Self> {
        let mut pairs: BTreeMap<ObjectId, [Option<Cow<'a, Value>>; 2]> = BTreeMap::new();
        for (
            side,
            Version {
                fleet,
                member,
                deployed,
            },
        ) in [old, new]
            .into_iter()
            .enumerate()
            .filter_map(|(side, version)| Some((side, version?)))
        {
            for object in deployed.all_objects() {
                pairs
                    .entry(fleet.id(member, &deployed.release, object))
                    .or_default()[side] = Some(Cow::Borrowed(object));
            }
        }
        pairs.retain(|_, [old, new]| old != new);
        if let Some((old, new)) = old.zip(new) {
            let pseudo = |kind| ObjectId::new("", kind, "", "");
            let (old_values, new_values) =
                (&old.deployed.release.values, &new.deployed.release.values);
            // Values that show in the objects need no second telling.
            if pairs.is_empty() && old_values != new_values {
                pairs.insert(
                    pseudo(VALUES),
                    [old_values, new_values]
                        .map(|values| Some(Cow::Owned((**values).clone().into()))),
                );
            }
            let options = [old, new].map(|version| Some(Cow::Owned(options(version))));
            if options[0] != options[1] {
                pairs.insert(pseudo(OPTIONS), options);
            }
        }
        let verb = verb(&[old, new]);
        (verb != Verb::Changed || !pairs.is_empty()).then_some(Self {
            verb,
            versions: [old, new],
            pairs,
        })
    }

    pub fn shape(&self, member: &Member) -> Shape {
        let outline = self
            .pairs
            .iter()
            .map(|(id, pair)| (shape::anonymous(id, member), verb(pair), fields(pair)));
        let details = self.pairs.iter().map(|(id, pair)| match pair {
            [Some(old), Some(new)] => shape::hash((id, differences(old, new))),
            _ => shape::hash((
                id,
                pair.each_ref()
                    .map(Option::as_deref)
                    .map(|object| object.filter(|_| self.verb == Verb::Changed)),
            )),
        });
        Shape {
            outline: shape::hash((self.verb, outline.collect::<Vec<_>>())),
            exact: shape::hash(details.collect::<Vec<_>>()),
        }
    }

    /// Each container's old and new image, where they differ.
    pub fn images(&self) -> BTreeSet<(String, String)> {
        let mut changed = BTreeSet::new();
        for (_, pair) in self.pairs.iter().filter(|(id, _)| !id.name.is_empty()) {
            let [Some(old), Some(new)] = pair else {
                continue;
            };
            let (mut before, mut after) = (BTreeMap::new(), BTreeMap::new());
            images(old, &mut before);
            images(new, &mut after);
            let both = before
                .iter()
                .filter_map(|(container, from)| Some((*from, *after.get(container)?)));
            changed.extend(both.filter(|(from, to)| from != to));
        }
        let secrets = if changed.is_empty() {
            Secrets::default()
        } else {
            self.secrets()
        };
        changed
            .into_iter()
            .map(|(from, to)| (secrets.text(from), secrets.text(to)))
            .collect()
    }

    /// The differences, for showing.
    pub fn objects(&self) -> Vec<ObjectChange> {
        let secrets = self.secrets();
        let changes = self.pairs.iter().map(|(id, pair)| ObjectChange {
            object: secrets.name(&title(id)),
            change: verb(pair),
            fields: fields(pair)
                .iter()
                .map(|field| secrets.name(field))
                .collect(),
            diff: if self.verb == Verb::Changed {
                unified(id, pair, &secrets)
            } else {
                String::new()
            },
        });
        changes.collect()
    }

    fn secrets(&self) -> Secrets {
        let versions = self.versions.iter().flatten();
        Secrets::of(
            versions.clone().map(|version| version.deployed),
            versions
                .into_iter()
                .all(|version| version.fleet.show_secrets),
        )
    }
}

/// As `Deployment shop/web`.
pub fn title(id: &ObjectId) -> String {
    format!(
        "{} {}",
        id.kind,
        fleetlab_plan::path::join(&id.namespace, &id.name)
    )
    .trim_end()
    .to_owned()
}

fn verb<T>(pair: &[Option<T>; 2]) -> Verb {
    match pair {
        [None, _] => Verb::Added,
        [_, None] => Verb::Removed,
        _ => Verb::Changed,
    }
}

/// The options as the agent acts on them. Those that only feed the values are left out.
fn options(
    Version {
        fleet, deployed, ..
    }: Version<'_>,
) -> Value {
    let mut options = deployed.options.clone();
    options.namespace_labels = release::namespace_labels(&options, &fleet.profile);
    let helm = options.helm.get_or_insert_default();
    (helm.values, helm.values_files, helm.template_values) = Default::default();
    helm.release_name.clone_from(&deployed.release.name);
    json!(options)
}

fn fields(pair: &[Option<Cow<'_, Value>>; 2]) -> Vec<String> {
    let [Some(old), Some(new)] = pair else {
        return Vec::new();
    };
    differences(old, new)
        .into_iter()
        .map(|(path, ..)| path)
        .collect()
}

/// The deepest paths at which two values differ, with both values.
fn differences<'a>(old: &'a Value, new: &'a Value) -> Vec<(String, &'a Value, &'a Value)> {
    let below = |step: String, old, new| {
        differences(old, new)
            .into_iter()
            .map(move |(path, old, new)| {
                let dot = if path.is_empty() || path.starts_with('[') {
                    ""
                } else {
                    "."
                };
                (format!("{step}{dot}{path}"), old, new)
            })
    };
    match (old, new) {
        _ if old == new => Vec::new(),
        (Value::Object(before), Value::Object(after)) => {
            let keys: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
            keys.into_iter()
                .filter(|key| old[key] != new[key])
                .flat_map(|key| below(key.clone(), &old[key], &new[key]))
                .collect()
        }
        (Value::Array(before), Value::Array(after)) if before.len() == after.len() => before
            .iter()
            .zip(after)
            .enumerate()
            .flat_map(|(index, (old, new))| below(format!("[{index}]"), old, new))
            .collect(),
        _ => vec![(String::new(), old, new)],
    }
}

/// Finds the images, by the name beside each.
fn images<'a>(value: &'a Value, found: &mut BTreeMap<&'a str, &'a str>) {
    match value {
        Value::Object(fields) if value["kind"] != "Secret" => {
            found.extend(
                value["image"]
                    .as_str()
                    .map(|image| (value["name"].as_str().unwrap_or_default(), image)),
            );
            fields.values().for_each(|field| images(field, found));
        }
        Value::Array(items) => items.iter().for_each(|item| images(item, found)),
        _ => {}
    }
}

fn unified(id: &ObjectId, pair: &[Option<Cow<'_, Value>>; 2], secrets: &Secrets) -> String {
    let mut shown = pair.each_ref().map(|object| {
        let mut object = object.as_deref()?.clone();
        match id.kind.as_str() {
            OPTIONS => secrets.value(&mut object),
            VALUES => {
                object = secrets.values(&object.as_object().cloned().unwrap_or_default().into())
            }
            _ => secrets.object(&mut object),
        }
        Some(object)
    });
    if let ([Some(old), Some(new)], [Some(old_shown), Some(new_shown)]) = (pair, &mut shown) {
        mark_hidden_changes([old, new], [old_shown, new_shown]);
    }
    let [old, new] = shown.map(|object| object.as_ref().map(yaml::to_string).unwrap_or_default());
    TextDiff::from_lines(&old, &new)
        .unified_diff()
        .context_radius(2)
        .to_string()
}

/// Keeps two secrets apart that look alike once they are masked.
fn mark_hidden_changes([old, new]: [&Value; 2], [old_shown, new_shown]: [&mut Value; 2]) {
    match (old_shown, new_shown) {
        _ if old == new => {}
        (Value::Object(before), Value::Object(after)) => {
            for (key, before) in before {
                after
                    .get_mut(key)
                    .into_iter()
                    .for_each(|after| mark_hidden_changes([&old[key], &new[key]], [before, after]));
            }
        }
        (Value::Array(before), Value::Array(after)) => {
            for (index, (before, after)) in before.iter_mut().zip(after).enumerate() {
                mark_hidden_changes([&old[index], &new[index]], [before, after]);
            }
        }
        (Value::String(before), Value::String(after)) if before == after => {
            before.push_str(" (old)");
            after.push_str(" (new)");
        }
        _ => {}
    }
}
