//! Checks on Services, Ingresses, network policies and webhooks.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{At, metadata, names, pod};
use crate::rules::addresses::{has_health_check, is_external};
use crate::rules::json::Json;

pub fn service(service: At) {
    let spec = service.get("spec");
    let kind = spec.value["type"].text();
    let ips = spec.get("clusterIPs");
    let headless = spec.value["clusterIP"] == "None";
    if kind == "ExternalName" {
        for key in ["clusterIPs", "ipFamilies", "ipFamilyPolicy"] {
            spec.get(key)
                .forbid("may not be set for ExternalName services");
        }
        let name = spec.get("externalName");
        if name.require("") {
            name.check_text(name.text().trim_end_matches('.'), names::dns_subdomain);
        }
    } else if !headless {
        spec.get("ports").require("");
        ips.items().for_each(|ip| ip.conforms(names::ip_address));
        if spec.value["clusterIP"].is_null() {
            ips.invalid("must be empty when `clusterIP` is not specified");
        } else if ips.value[0] != spec.value["clusterIP"] {
            ips.invalid("first value must match `clusterIP`");
        }
    } else if kind != "ClusterIP" {
        ips.index(0)
            .invalid(&format!("may not be set to 'None' for {kind} services"));
    }
    ports(spec);
    metadata::labels(spec.get("selector"));
    spec.each("externalIPs", |ip| ip.conforms(names::ip_address));
    let ranges = spec.field(
        "LoadBalancerSourceRanges",
        &spec.value["loadBalancerSourceRanges"],
    );
    ranges.items().for_each(|range| range.conforms(names::cidr));
    if kind != "LoadBalancer" {
        for place in [
            ranges,
            spec.get("allocateLoadBalancerNodePorts"),
            spec.get("loadBalancerClass"),
        ] {
            place.forbid("may only be used when `type` is 'LoadBalancer'");
        }
    }
    let policy = spec.get("externalTrafficPolicy");
    if policy.is_set() && !is_external(spec.value) {
        policy.invalid("may only be set for externally-accessible services");
    }
    let health = spec.get("healthCheckNodePort");
    if health.is_set() && !has_health_check(spec.value) {
        health.invalid(
            "may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'",
        );
    }
}

fn ports(spec: At) {
    let list = spec.get("ports");
    let (mut numbers, mut node_ports) = (BTreeSet::new(), BTreeSet::new());
    spec.unique("ports", "name");
    for port in list.items() {
        if list.value.items().len() > 1 {
            port.get("name").require("");
        }
        port.get("name").conforms(names::dns_label);
        port.get("port").between(1, 65535);
        pod::port(port.get("targetPort"));
        port.get("appProtocol").conforms(names::qualified);
        let (protocol, node_port) = (port.value["protocol"].text(), port.get("nodePort"));
        if spec.value["type"] == "ClusterIP" {
            node_port.forbid("may not be used when `type` is 'ClusterIP'");
        }
        if node_port.is_set() && !node_ports.insert((protocol, node_port.value.int())) {
            node_port.duplicate();
        }
        if !numbers.insert((protocol, port.value["port"].int())) {
            port.duplicate();
        }
    }
}

pub fn service_update(old: &Value, new: At) {
    let (before, spec) = (&old["spec"], new.get("spec"));
    let ips = spec.get("clusterIPs");
    if before["clusterIP"].is_string() && ips.is_set() && ips.value[0] != before["clusterIP"] {
        ips.index(0)
            .with(ips.value)
            .invalid("may not change once set");
    }
    let class = spec.get("loadBalancerClass");
    if before["type"] == "LoadBalancer"
        && spec.value["type"] == "LoadBalancer"
        && *class.value != before["loadBalancerClass"]
    {
        class.invalid("may not change once set");
    }
}

pub fn by_type(at: At, name: &str) {
    match name {
        "IngressSpec" => {
            if at.value["rules"].is_null() && at.value["defaultBackend"].is_null() {
                at.with(&Value::Null)
                    .invalid("either `defaultBackend` or `rules` must be specified");
            }
            if at.value["defaultBackend"].is_object() {
                backend(at.get("defaultBackend"));
            }
            at.get("ingressClassName").conforms(names::dns_subdomain);
        }
        "IngressRule" => host(at.get("host")),
        "IngressTLS" => at.each("hosts", host),
        "HTTPIngressRuleValue" => {
            at.get("paths").require("");
        }
        "HTTPIngressPath" if at.get("pathType").require("pathType must be specified") => {
            let path = at.get("path");
            let free_form = at.value["pathType"] == "ImplementationSpecific" && !path.is_set();
            if !free_form && !path.text().starts_with('/') {
                path.with(&path.text().into())
                    .invalid("must be an absolute path");
            }
            backend(at.get("backend"));
        }
        "NetworkPolicySpec" => at.each("policyTypes", |each| each.one_of(&["Ingress", "Egress"])),
        "NetworkPolicyPort" if at.value["port"].is_number() || at.value["port"].is_string() => {
            pod::port(at.get("port"))
        }
        "NetworkPolicyPeer" if at.value.entries().next().is_none() => {
            at.required("must specify a peer")
        }
        "IPBlock" => at.get("cidr").conforms(names::cidr),
        _ => {}
    }
}

fn host(at: At) {
    if names::ip_address(at.text()).is_empty() {
        at.invalid("must be a DNS name, not an IP address");
    }
    at.conforms(|host| names::dns_subdomain(host.strip_prefix("*.").unwrap_or(host)));
}

fn backend(at: At) {
    let service = at.get("service");
    let empty = Value::from("");
    match (service.is_set(), at.value["resource"].is_object()) {
        (true, true) => at
            .with(&empty)
            .invalid("cannot set both resource and service backends"),
        (false, false) => at
            .with(&empty)
            .invalid("resource or service backend is required"),
        (false, true) => {}
        (true, false) => {
            service.get("name").conforms(names::dns_1035_label);
            let (name, number) = (service.get("port.name"), service.get("port.number"));
            name.conforms(names::port_name);
            number.between(1, 65535);
            match (name.is_set(), number.is_set()) {
                (true, true) => at
                    .with(&empty)
                    .invalid("cannot set both port name & port number"),
                (false, false) => at.required("port name or number is required"),
                _ => {}
            }
        }
    }
}

pub fn webhooks(at: At, name: &str) {
    match name {
        "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration" => {
            at.unique("webhooks", "name")
        }
        "ValidatingWebhook" | "MutatingWebhook" => {
            let name = at.get("name");
            name.conforms(names::dns_subdomain);
            if name.require("") && name.text().split('.').count() < 3 {
                name.invalid("should be a domain with at least three segments separated by dots");
            }
            if at
                .get("sideEffects")
                .require("must specify one of None, NoneOnDryRun")
            {
                at.get("sideEffects").one_of(&["None", "NoneOnDryRun"]);
            }
            at.get("admissionReviewVersions")
                .require("must specify one of v1, v1beta1");
            if !(1..=30).contains(&at.value["timeoutSeconds"].int()) {
                at.get("timeoutSeconds")
                    .invalid("the timeout value must be between 1 and 30 seconds");
            }
        }
        "WebhookClientConfig" if at.value["url"].is_null() == at.value["service"].is_null() => {
            at.required("exactly one of url or service is required");
        }
        _ => {}
    }
}
