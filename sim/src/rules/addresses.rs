//! Cluster IPs and node ports of Services, on a cluster with IPv4 only.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr};
use std::ops::RangeInclusive;

use serde_json::{Value, json};

use super::json::Json;
use super::validate::{self, At};
use crate::status::Cause;

/// 10.96.0.0/16.
const IPS: Pool = Pool::new(0x0a60_0001..=0x0a60_fffe, 0x0a60_0101);
const NODE_PORTS: Pool = Pool::new(30000..=32767, 30086);

/// The cluster IPs and node ports that a cluster's Services hold.
#[derive(Debug, Clone)]
pub struct Addresses {
    ips: Pool,
    node_ports: Pool,
}

#[derive(Debug, Clone)]
struct Pool {
    range: RangeInclusive<i64>,
    /// Where the search for a free number starts. The lowest are left for those who ask by number.
    next: i64,
    taken: BTreeSet<i64>,
}

impl Pool {
    const fn new(range: RangeInclusive<i64>, next: i64) -> Self {
        Self {
            range,
            next,
            taken: BTreeSet::new(),
        }
    }

    fn free(&self) -> impl Iterator<Item = i64> {
        let in_turn = (self.next..=*self.range.end()).chain(*self.range.start()..self.next);
        in_turn.filter(|number| !self.taken.contains(number))
    }

    fn claim(&mut self, number: i64) {
        if self.free().next() == Some(number) {
            self.next = number + 1;
        }
        self.taken.insert(number);
    }
}

impl Default for Addresses {
    fn default() -> Self {
        Self {
            ips: IPS,
            node_ports: NODE_PORTS,
        }
    }
}

impl Addresses {
    /// Frees what a deleted Service held.
    pub fn release(&mut self, service: &Value) {
        let spec = &service["spec"];
        cluster_ip(spec).map(|ip| self.ips.taken.remove(&ip));
        for port in node_ports(spec) {
            self.node_ports.taken.remove(&port);
        }
    }

    pub(super) fn claim(&mut self, service: &Value) {
        let spec = &service["spec"];
        cluster_ip(spec)
            .into_iter()
            .for_each(|ip| self.ips.claim(ip));
        node_ports(spec)
            .into_iter()
            .for_each(|port| self.node_ports.claim(port));
    }

    /// Gives the Service the addresses that it lacks, without claiming them yet.
    pub(super) fn assign(&self, old: Option<&Value>, new: &mut Value) -> Vec<Cause> {
        let before = old.map_or(&Value::Null, |old| &old["spec"]);
        if new["spec"]["type"] != "LoadBalancer" {
            new.put("status.loadBalancer", json!({}));
        }
        let spec = &mut new["spec"];
        if old.is_some() {
            carry_over(before, spec);
            drop_unneeded(before, spec);
        }
        if spec["type"] != "ExternalName" {
            self.assign_ip(before, spec);
        } else if spec["clusterIP"].is_string() {
            spec.or_put("clusterIPs", json!([spec["clusterIP"]]));
        }
        self.assign_node_ports(&mut new["spec"], old.is_none());
        validate::collect(new, |service| self.check(before, service.get("spec")))
    }

    fn assign_ip(&self, before: &Value, spec: &mut Value) {
        if spec["clusterIP"].is_null() && spec["clusterIPs"].is_null() {
            let free = self.ips.free().next();
            spec.put(
                "clusterIP",
                free.map(|ip| Ipv4Addr::from(ip as u32).to_string()),
            );
        }
        let ips_unchanged =
            spec["clusterIPs"].is_null() || spec["clusterIPs"] == before["clusterIPs"];
        if spec["clusterIP"].is_string() && ips_unchanged {
            spec.put("clusterIPs", json!([spec["clusterIP"]]));
        }
        // A headless Service without a selector has no family of its own.
        let any_family = spec["clusterIP"] == "None" && spec["selector"].is_null();
        spec.or_put("ipFamilyPolicy", before["ipFamilyPolicy"].clone());
        spec.or_put(
            "ipFamilyPolicy",
            if any_family {
                "RequireDualStack"
            } else {
                "SingleStack"
            },
        );
        let families = if any_family && spec["ipFamilyPolicy"] != "SingleStack" {
            2
        } else {
            1
        };
        spec.or_put("ipFamilies", &["IPv4", "IPv6"][..families]);
    }

    fn assign_node_ports(&self, spec: &mut Value, is_new: bool) {
        let stated = node_ports(spec);
        let mut free = self.node_ports.free().filter(|port| !stated.contains(port));
        if allocates_node_ports(spec) {
            // In a new Service, one port shares its node port between protocols.
            let ports = spec["ports"].items().iter();
            let mut by_port: BTreeMap<_, _> = ports
                .filter_map(|port| Some((port["port"].int(), Some(port["nodePort"].as_i64()?))))
                .collect();
            for port in spec
                .items_mut("ports")
                .iter_mut()
                .filter(|port| port["nodePort"].is_null())
            {
                let number = if is_new {
                    *by_port
                        .entry(port["port"].int())
                        .or_insert_with(|| free.next())
                } else {
                    free.next()
                };
                port.put("nodePort", number);
            }
        }
        if has_health_check(spec) && spec["healthCheckNodePort"].is_null() {
            spec.put("healthCheckNodePort", free.next());
        }
    }

    /// Refuses addresses that are not to be had.
    fn check(&self, before: &Value, spec: At) {
        let has_family = spec.value["clusterIP"] != "None" || spec.value["selector"].is_object();
        if has_family && spec.value["type"] != "ExternalName" {
            if spec.value["ipFamilyPolicy"] == "RequireDualStack" {
                let detail = "this cluster is not configured for dual-stack services";
                spec.get("ipFamilyPolicy").invalid(detail);
            }
            let families = spec.get("ipFamilies");
            for family in families.items().filter(|family| family.value == "IPv6") {
                family.invalid("not configured on this cluster");
            }
        }
        if let Some(ip) = cluster_ip(spec.value).filter(|_| before["clusterIP"].is_null()) {
            let text = spec.value["clusterIP"].text();
            let refuse = |why: &str| {
                spec.get("clusterIPs")
                    .invalid(&format!("failed to allocate IP {text}: {why}"));
            };
            if !self.ips.range.contains(&ip) {
                refuse("the provided network does not match the current range");
            } else if self.ips.taken.contains(&ip) {
                refuse("provided IP is already allocated");
            }
        }
        if has_family && spec.value["type"] != "ExternalName" && spec.value["clusterIPs"].is_null()
        {
            spec.get("clusterIPs")
                .required("failed to allocate a serviceIP: range is full");
        }
        let held = node_ports(before);
        let ports = spec.get("ports");
        for port in ports.items().filter(|_| uses_node_ports(spec.value)) {
            let port = port.get("nodePort");
            match port.value.as_i64().filter(|number| !held.contains(number)) {
                Some(number) if !self.node_ports.range.contains(&number) => port.invalid(
                    "provided port is not in the valid range. The range of valid ports is 30000-32767",
                ),
                Some(number) if self.node_ports.taken.contains(&number) => {
                    port.invalid("provided port is already allocated");
                }
                None if !port.is_set() && allocates_node_ports(spec.value) => {
                    port.required("failed to allocate a nodePort: range is full");
                }
                _ => {}
            }
        }
    }
}

/// Keeps the addresses that an update leaves out.
fn carry_over(before: &Value, spec: &mut Value) {
    if spec["type"] != "ExternalName" {
        spec.or_put("clusterIP", before["clusterIP"].clone());
        spec.or_put("clusterIPs", before["clusterIPs"].clone());
    }
    if allocates_node_ports(before) && allocates_node_ports(spec) {
        let stated = node_ports(spec);
        let earlier = before["ports"].items().iter();
        let by_name: BTreeMap<_, _> = earlier
            .map(|port| (port["name"].text(), port["nodePort"].as_i64()))
            .collect();
        for port in spec.items_mut("ports") {
            let number = by_name.get(port["name"].text()).copied().flatten();
            port.or_put("nodePort", number.filter(|number| !stated.contains(number)));
        }
    }
    if has_health_check(before) && has_health_check(spec) {
        spec.or_put("healthCheckNodePort", before["healthCheckNodePort"].clone());
    }
}

/// Drops what only the earlier type of Service needed, unless the update changes it.
fn drop_unneeded(before: &Value, spec: &mut Value) {
    type Need = fn(&Value) -> bool;
    let needs: [(Need, &[&str]); 4] = [
        (
            |spec| spec["type"] != "ExternalName",
            &["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"],
        ),
        (
            |spec| spec["type"] == "LoadBalancer",
            &["allocateLoadBalancerNodePorts", "loadBalancerClass"],
        ),
        (has_health_check, &["healthCheckNodePort"]),
        (is_external, &["externalTrafficPolicy"]),
    ];
    for (needs, fields) in needs {
        if needs(before) && !needs(spec) {
            for field in fields {
                if spec[field] == before[field] {
                    spec.cut(field);
                }
            }
        }
    }
    if spec["type"] == "ExternalName" {
        spec.cut("internalTrafficPolicy");
    }
    if uses_node_ports(before)
        && !uses_node_ports(spec)
        && node_ports(spec).is_subset(&node_ports(before))
    {
        for port in spec.items_mut("ports") {
            port.cut("nodePort");
        }
    }
}

fn cluster_ip(spec: &Value) -> Option<i64> {
    match spec["clusterIP"].text().parse().ok()? {
        IpAddr::V4(ip) => Some(ip.to_bits().into()),
        IpAddr::V6(_) => Some(0),
    }
}

fn node_ports(spec: &Value) -> BTreeSet<i64> {
    let ports = spec["ports"].items().iter().map(|port| &port["nodePort"]);
    ports
        .chain([&spec["healthCheckNodePort"]])
        .filter_map(Value::as_i64)
        .collect()
}

fn uses_node_ports(spec: &Value) -> bool {
    spec["type"] == "NodePort" || spec["type"] == "LoadBalancer"
}

fn allocates_node_ports(spec: &Value) -> bool {
    spec["type"] == "NodePort"
        || uses_node_ports(spec) && spec["allocateLoadBalancerNodePorts"] != false
}

pub(super) fn has_health_check(spec: &Value) -> bool {
    spec["type"] == "LoadBalancer" && spec["externalTrafficPolicy"] == "Local"
}

/// Whether traffic reaches the Service from outside the cluster.
pub(super) fn is_external(spec: &Value) -> bool {
    uses_node_ports(spec) || spec["type"] == "ClusterIP" && spec["externalIPs"].is_array()
}
