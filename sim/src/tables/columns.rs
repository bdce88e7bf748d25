//! The columns of each built-in kind.

use serde_json::{Value, json};

/// A column, written `Name[*][:type][=path[?fallback]]`. A star means `-o wide` only.
///
/// Without a path, the cell is worked out from the column's name.
pub(super) struct Column {
    pub name: &'static str,
    pub kind: &'static str,
    pub path: &'static str,
    pub fallback: &'static str,
    wide: bool,
}

impl Column {
    fn parse(text: &'static str) -> Self {
        let (head, source) = text.split_once('=').unwrap_or((text, ""));
        let (path, fallback) = source.split_once('?').unwrap_or((source, ""));
        let (name, kind) = head.split_once(':').unwrap_or((head, "string"));
        Self {
            name: name.trim_end_matches('*'),
            kind,
            path,
            fallback,
            wide: name.ends_with('*'),
        }
    }

    pub fn definition(&self) -> Value {
        json!({
            "name": self.name,
            "type": self.kind,
            "format": if self.name == "Name" { "name" } else { "" },
            "description": "",
            "priority": u8::from(self.wide),
        })
    }
}

pub(super) fn of(kind: &str) -> Vec<Column> {
    let columns = match kind {
        "ClusterRoleBinding" | "RoleBinding" => "Name|Role|Age|Users*|Groups*|ServiceAccounts*",
        "ConfigMap" => "Name|Data|Age",
        "ControllerRevision" => "Name|Controller|Revision=revision|Age",
        "CronJob" => {
            "Name|Schedule=spec.schedule|Timezone=spec.timeZone?<none>|Suspend:boolean\
             |Active:integer|Last Schedule|Age|Containers*|Images*|Selector*"
        }
        "DaemonSet" => {
            "Name|Desired:integer=status.desiredNumberScheduled|Current:integer=status.currentNumberScheduled\
             |Ready:integer=status.numberReady|Up-to-date:integer=status.updatedNumberScheduled\
             |Available:integer=status.numberAvailable|Node Selector|Age|Containers*|Images*|Selector*"
        }
        "Deployment" => "Name|Ready|Up-to-date|Available|Age|Containers*|Images*|Selector*",
        "Endpoints" => "Name|Endpoints|Age",
        "Event" => {
            "Last Seen|Type=type|Reason=reason|Object|Subobject*|Source*|Message|First Seen*|Count*|Name*"
        }
        "HorizontalPodAutoscaler" => {
            "Name|Reference|Targets|MinPods|MaxPods=spec.maxReplicas|Replicas|Age"
        }
        "Ingress" => "Name|Class=spec.ingressClassName?<none>|Hosts|Address|Ports|Age",
        "IngressClass" => {
            "Name|Controller=spec.controller|Parameters=spec.parameters.name?<none>|Age"
        }
        "Job" => "Name|Status|Completions|Duration|Age|Containers*|Images*|Selector*",
        "Lease" => "Name|Holder=spec.holderIdentity|Age",
        "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => {
            "Name|Webhooks:integer|Age"
        }
        "Namespace" => "Name|Status=status.phase|Age",
        "NetworkPolicy" => "Name|Pod-Selector|Age",
        "Node" => "Name|Status|Roles|Age|Version=status.nodeInfo.kubeletVersion",
        "PersistentVolume" => {
            "Name|Capacity=spec.capacity.storage|Access Modes|Reclaim Policy=spec.persistentVolumeReclaimPolicy\
             |Status|Claim|StorageClass=spec.storageClassName\
             |VolumeAttributesClass=spec.volumeAttributesClassName?<unset>|Reason=status.reason|Age\
             |VolumeMode*=spec.volumeMode"
        }
        "PersistentVolumeClaim" => {
            "Name|Status|Volume=spec.volumeName|Capacity=status.capacity.storage|Access Modes\
             |StorageClass=spec.storageClassName|VolumeAttributesClass=spec.volumeAttributesClassName?<unset>\
             |Age|VolumeMode*=spec.volumeMode"
        }
        "Pod" => {
            "Name|Ready|Status|Restarts|Age|IP*=status.podIP?<none>|Node*=spec.nodeName?<none>\
             |Nominated Node*=status.nominatedNodeName?<none>|Readiness Gates*"
        }
        "PodDisruptionBudget" => {
            "Name|Min Available|Max Unavailable|Allowed Disruptions:integer=status.disruptionsAllowed|Age"
        }
        "PriorityClass" => {
            "Name|Value:integer=value|Global-Default:boolean=globalDefault|Age|PreemptionPolicy=preemptionPolicy"
        }
        "ReplicaSet" | "ReplicationController" => {
            "Name|Desired:integer=spec.replicas|Current:integer=status.replicas\
             |Ready:integer=status.readyReplicas|Age|Containers*|Images*|Selector*"
        }
        "RuntimeClass" => "Name|Handler=handler|Age",
        "Secret" => "Name|Type=type|Data|Age",
        "Service" => {
            "Name|Type=spec.type|Cluster-IP=spec.clusterIP?<none>|External-IP|Port(s)|Age|Selector*"
        }
        "ServiceAccount" => "Name|Secrets|Age",
        "StatefulSet" => "Name|Ready|Age|Containers*|Images*",
        "StorageClass" => {
            "Name|Provisioner=provisioner|ReclaimPolicy=reclaimPolicy|VolumeBindingMode=volumeBindingMode\
             |AllowVolumeExpansion|Age"
        }
        "ClusterRole"
        | "Role"
        | "CustomResourceDefinition"
        | "LimitRange"
        | "CSIStorageCapacity" => "Name|Created At:date=metadata.creationTimestamp",
        _ => "Name|Age",
    };
    columns.split('|').map(Column::parse).collect()
}
