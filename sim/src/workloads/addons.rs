//! What clusters usually have beside Kubernetes itself: load balancers, metrics and cert-manager.

use base64::prelude::{BASE64_STANDARD, Engine};
use fleetlab_manifest::object::{self, ObjectId};
use serde_json::{Value, json};

use super::DELAY;
use super::status;
use crate::builtin::Context;
use crate::conditions::{Condition, stamp};
use crate::rules::json::Json;
use crate::server::CONTROLLER_MANAGER;

pub(super) fn load_balancer(context: &mut Context, service: Value) {
    let spec = &service["spec"];
    if spec["type"] == "LoadBalancer"
        && spec["loadBalancerClass"].is_null()
        && service.at("status.loadBalancer.ingress").is_null()
    {
        let ip = spec["loadBalancerIP"]
            .as_str()
            .map_or_else(|| context.state().address([198, 18]), str::to_owned);
        let mut status = service["status"].clone();
        status.put("loadBalancer.ingress", json!([{"ip": ip, "ipMode": "VIP"}]));
        status::write(context, service, status);
    }
}

fn target(autoscaler: &Value) -> ObjectId {
    let target = &autoscaler["spec"]["scaleTargetRef"];
    ObjectId::new(
        object::group(target),
        object::kind(target),
        object::namespace(autoscaler),
        target["name"].text(),
    )
}

pub(super) fn wake_autoscalers(context: &mut Context, workload: &ObjectId) {
    let autoscalers = context.list(
        "autoscaling",
        "HorizontalPodAutoscaler",
        Some(&workload.namespace),
    );
    for autoscaler in autoscalers.iter().filter(|each| target(each) == *workload) {
        context.wake_after(DELAY, &ObjectId::of(autoscaler));
    }
}

/// No pod has any load, so an autoscaler holds its target at `minReplicas`, unless that is at zero.
pub(super) fn autoscale(context: &mut Context, autoscaler: Value) {
    let (id, now) = (target(&autoscaler), context.now());
    let mut status = autoscaler["status"].clone();
    let mut able = Condition {
        name: "AbleToScale",
        status: "True",
        reason: "ReadyForNewScale",
        message: "recommended size matches current size",
    };
    if let Some(workload) = context.get(&id) {
        let current = workload["spec"]["replicas"].as_i64();
        let desired = if current == Some(0) {
            0
        } else {
            autoscaler["spec"]["minReplicas"].int()
        };
        if current != Some(desired)
            && context
                .merge_patch(&id, "scale", json!({"spec": {"replicas": desired}}))
                .is_ok()
        {
            status.put("lastScaleTime", stamp(now));
            context.wake_after(DELAY, &id);
        }
        status.put("currentReplicas", desired);
        status.put("desiredReplicas", desired);
    } else {
        (able.status, able.reason) = ("False", "FailedGetScale");
        able.message = "the HPA controller was unable to get the target's current scale";
    }
    if autoscaler["apiVersion"] != "autoscaling/v1" {
        able.set(&mut status, None, now);
    }
    status::write(context, autoscaler, status);
}

/// Fills in `caBundle` where cert-manager's annotations ask for it.
pub(super) fn inject_ca(context: &mut Context, mut holder: Value) {
    let annotations = [
        "cert-manager.io/inject-ca-from",
        "cert-manager.io/inject-ca-from-secret",
    ];
    let Some(source) = annotations
        .iter()
        .find_map(|key| object::annotation(&holder, key))
    else {
        return;
    };
    let (namespace, name) = source.split_once('/').unwrap_or(("", source));
    let secret = context
        .get(&ObjectId::new("", "Secret", namespace, name))
        .unwrap_or_default();
    let bundle = secret["data"]["ca.crt"].as_str().map_or_else(
        || BASE64_STANDARD.encode(format!("CA of {source}\n")),
        str::to_owned,
    );
    for webhook in holder.items_mut("webhooks") {
        webhook.put("clientConfig.caBundle", bundle.as_str());
    }
    if holder.at("spec.conversion.strategy") == "Webhook" {
        holder.put("spec.conversion.webhook.clientConfig.caBundle", bundle);
    } else if holder["kind"] == "APIService" {
        holder.put("spec.caBundle", bundle);
    }
    context.act_as("cert-manager-cainjector");
    let _ = context.update(holder);
    context.act_as(CONTROLLER_MANAGER);
}
