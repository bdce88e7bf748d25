//! What a simulated cluster is given so that bundles fail there only as they would for real.

use std::collections::{BTreeMap, BTreeSet};

use fleetlab_controller::api;
use fleetlab_manifest::{object, schema};
use fleetlab_plan::release::{self, ValuesSource};
use serde_json::{Value, json};

use crate::preview::fleet::{Deployed, Fleet, Member, defines};

const CRD: &str = "CustomResourceDefinition";

/// The objects that a cluster has before any of these deployments.
#[derive(Default)]
pub struct Groundwork {
    /// Definitions first.
    pub objects: Vec<Value>,
    /// The `Kind.group`s that are assumed to be installed, though the project does not say so.
    pub assumed_kinds: BTreeSet<String>,
    /// The namespaces that are assumed to exist.
    pub assumed_namespaces: BTreeSet<String>,
}

impl Groundwork {
    pub fn new(fleet: &Fleet, member: &Member, deployments: &[&Deployed]) -> Self {
        let deployed: Vec<&Value> = deployments
            .iter()
            .flat_map(|deployed| deployed.all_objects())
            .collect();
        let given: Vec<&Value> = member.objects().map(|object| &**object).collect();
        let all = || deployed.iter().chain(&given).copied();
        let mut groundwork = Self::default();

        let own_crds: Vec<&Value> = all().filter(|object| object::kind(object) == CRD).collect();
        let mut lacking: BTreeMap<(&str, &str), BTreeSet<&str>> = BTreeMap::new();
        for object in all() {
            let ((group, version), kind) = (
                object::split_api_version(object::api_version(object)),
                object::kind(object),
            );
            let is_built_in = !group.contains('.')
                || schema::resources()
                    .iter()
                    .any(|resource| resource.group == group);
            if !is_built_in && !own_crds.iter().any(|crd| defines(crd, group, kind)) {
                lacking.entry((group, kind)).or_default().insert(version);
            }
        }
        let fleets = if lacking
            .keys()
            .any(|(group, _)| member.is_local() && *group == "fleet.cattle.io")
        {
            api::crds()
        } else {
            Vec::new()
        };
        for ((group, kind), versions) in lacking {
            let supplied = fleet.supplied_crds(member).values().map(|(_, crd)| &**crd);
            let known = supplied
                .chain(&fleets)
                .find(|crd| defines(crd, group, kind))
                .cloned();
            if known.is_none() && !member.has_kind(group, kind) {
                groundwork.assumed_kinds.insert(format!("{kind}.{group}"));
            }
            let namespaced = fleet.is_namespaced(member, &format!("{group}/v1"), kind);
            groundwork
                .objects
                .push(known.unwrap_or_else(|| schemaless(group, kind, &versions, namespaced)));
        }

        let creates = |deployed: &&&Deployed| deployed.options.create_namespace != Some(false);
        let declared = all()
            .filter(|object| object::kind(object) == "Namespace")
            .map(object::name);
        let mut present: BTreeSet<&str> = deployments
            .iter()
            .filter(creates)
            .map(|deployed| deployed.release.namespace.as_str())
            .collect();
        present.extend(declared.chain([
            "",
            "default",
            "kube-system",
            "kube-public",
            "kube-node-lease",
        ]));
        let needed = deployed.iter().copied().map(object::namespace).chain(
            deployments
                .iter()
                .map(|deployed| deployed.release.namespace.as_str()),
        );
        let absent = needed.filter(|name| {
            !present.contains(name)
                && fleetlab_plan::names::is_subdomain(name)
                && !name.contains('.')
                && name.len() < 64
        });
        groundwork.assumed_namespaces = absent.map(str::to_owned).collect();
        let namespaces = groundwork.assumed_namespaces.iter().map(
            |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
        );
        groundwork.objects.extend(namespaces);

        groundwork
            .objects
            .extend(given.into_iter().map(without_server_fields));
        groundwork
            .objects
            .sort_by_key(|object| object::kind(object) != CRD);
        groundwork
    }
}

impl Fleet {
    /// All that a cluster needs before the fleet's own GitRepos can deploy to it.
    pub fn groundwork(&self, member: &Member) -> Vec<Value> {
        let deployed = self
            .bundles
            .iter()
            .filter_map(|planned| self.deployed(planned, member));
        let deployed: Vec<Deployed> = deployed.collect();
        let mut objects =
            Groundwork::new(self, member, &deployed.iter().collect::<Vec<_>>()).objects;
        let mut stand_ins = BTreeMap::new();
        for deployed in &deployed {
            let sources = release::values_sources(&deployed.options, &self.profile).into_iter();
            for ValuesSource { object, key, .. } in
                sources.filter(|source| !source.copied && deployed.missing.contains(&source.object))
            {
                let field = if object.kind == "Secret" {
                    "stringData"
                } else {
                    "data"
                };
                let empty = json!({"apiVersion": "v1", "kind": object.kind, "metadata": {"namespace": object.namespace, "name": object.name}});
                stand_ins.entry(object).or_insert(empty)[field][key] = "{}".into();
            }
        }
        objects.extend(stand_ins.into_values());
        objects
    }
}

/// An exported object as it can be created again.
pub fn without_server_fields(object: &Value) -> Value {
    let mut object = object.clone();
    object::map_at(&mut object, &[]).remove("status");
    object::map_at(&mut object, &["metadata"])
        .retain(|key, _| ["name", "namespace", "labels", "annotations"].contains(&key.as_str()));
    object
}

fn schemaless(group: &str, kind: &str, versions: &BTreeSet<&str>, namespaced: bool) -> Value {
    let mut crd = crate::world::schemaless_crd(group, "", kind, namespaced);
    let model = crd["spec"]["versions"][0].take();
    let versions = versions.iter().enumerate().map(|(index, name)| {
        let mut version = model.clone();
        (version["name"], version["storage"]) = ((*name).into(), (index == 0).into());
        version
    });
    crd["spec"]["versions"] = versions.collect();
    crd
}
