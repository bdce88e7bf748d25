# Sequences of [request, body], as player.rs reads them. After a change, record the answers again.
parts:
  main: &main {name: main, image: "app:1"}
  template: &template {metadata: {labels: {app: a}}, spec: {containers: [*main]}}
  runs: &runs {selector: {matchLabels: {app: a}}, template: *template}
  once: &once {template: {spec: {restartPolicy: Never, containers: [*main]}}}
  claim: &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  http: &http [{port: 80}]
  scales: &scales {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 3}
  hook: &hook {name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: a}}}
  crd: &crd {group: example.test, scope: Namespaced, names: {kind: Thing, plural: things}}

cases:
  defaults-of-workloads:
  - [try Pod/a, {spec: {containers: [{<<: *main, resources: {limits: {cpu: 1, memory: 1Gi}}}]}}]
  - [try Pod/a, {spec: {automountServiceAccountToken: false, hostNetwork: true, containers: [{name: a, image: "host:5000/app", ports: [{containerPort: 80}]}, {name: b, image: "app@sha256:0000000000000000000000000000000000000000000000000000000000000000"}]}}]
  - [try DaemonSet/a, {spec: *runs}]
  - [try ReplicaSet/a, {spec: *runs}]
  - [try ReplicationController/a, {spec: {template: *template}}]
  - [try StatefulSet/a, {spec: {<<: *runs, updateStrategy: {type: RollingUpdate}, volumeClaimTemplates: [{metadata: {name: data}, spec: *claim}]}}]
  - [try Job/a, {metadata: {labels: {mine: a}}, spec: {<<: *once, parallelism: 2}}]
  - [try CronJob/a, {spec: {schedule: "@daily", jobTemplate: {spec: *once}}}]
  - [try PodTemplate/a, {template: {spec: {containers: [{<<: *main, livenessProbe: {grpc: {port: 1}}, env: [{name: A, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}], resources: {requests: {cpu: "0.0001"}}}], volumes: [{name: a, hostPath: {path: /a}}, {name: b, projected: {sources: [{serviceAccountToken: {path: t}}]}}, {name: c, ephemeral: {volumeClaimTemplate: {spec: *claim}}}]}}}]
  - [try HorizontalPodAutoscaler/a, {spec: {<<: *scales, behavior: {scaleDown: {stabilizationWindowSeconds: 60}}}}]
  - [try PodDisruptionBudget/a, {spec: {minAvailable: 50%}}]
  defaults-of-other-kinds:
  - [try PersistentVolumeClaim/a, {spec: *claim}]
  - [try PersistentVolume/a, {spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}}}]
  - [try StorageClass/a, {provisioner: example.com/a}]
  - [try CSIDriver/a, {spec: {}}]
  - [try LimitRange/a, {spec: {limits: [{type: Container, max: {cpu: 2}, min: {memory: 1Mi}}]}}]
  - [try ResourceQuota/a, {spec: {hard: {pods: 1}}}]
  - [try NetworkPolicy/a, {spec: {egress: [{ports: [{port: 53}]}]}}]
  - [try IngressClass/a, {spec: {controller: example.com/a, parameters: {kind: A, name: a}}}]
  - [try Endpoints/a, {subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]}]
  - [try EndpointSlice/a, {addressType: IPv4, ports: [{port: 80}]}]
  - [try PriorityClass/a, {value: 0}]
  - [try RuntimeClass/a, {handler: a}]
  - [try ServiceAccount/a, {secrets: [{name: a, kind: Secret}]}]
  - [try ClusterRole/a, {rules: []}]
  - [try MutatingWebhookConfiguration/a, {webhooks: [{<<: *hook, rules: [{operations: [CREATE], apiGroups: [a], apiVersions: [v1], resources: [as]}]}]}]
  - [try APIService/v1.example.test, {spec: {group: example.test, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: a, name: a}}}]
  - [try Node/a, {status: {capacity: {cpu: 1}}}]
  services:
  - [create Service/a, {spec: {clusterIP: None}}]
  - [create Service/b, {spec: {type: ExternalName, externalName: a.example.com}}]
  - [create Service/c, {spec: {type: LoadBalancer, externalTrafficPolicy: Local, ports: *http}}]
  - [merge Service/c, {spec: {type: ClusterIP}}]
  - [merge Service/c, {spec: {type: ExternalName, externalName: a.example.com}}]
  - [merge Service/c, {spec: {type: ClusterIP}}]
  - [create Service/d, {spec: {type: NodePort, ports: [{port: 80, nodePort: 80}]}}]
  - [create Service/d, {spec: {clusterIP: 192.0.2.1, ports: *http}}]
  - [create Service/d, {spec: {type: NodePort, clusterIP: None, ports: *http}}]
  - [create Service/d, {spec: {ipFamilyPolicy: RequireDualStack, ports: *http}}]
  - [create Service/d, {spec: {type: Other, externalTrafficPolicy: Local, ports: [{port: 0, protocol: tcp, targetPort: a_b}]}}]
  - [create Service/d, {spec: {loadBalancerSourceRanges: [a], ports: [{name: a, port: 1, nodePort: 30001}, {name: a, port: 1}]}}]
  - [create Service/d, {spec: {type: ExternalName}}]
  invalid-metadata:
  - [try ConfigMap/a, {metadata: {labels: {"": a, /a: "-", A/b: b}, finalizers: [plain, orphan, foregroundDeletion]}}]
  - [try ConfigMap/a, {metadata: {ownerReferences: [{}]}}]
  - [try ConfigMap/a, {metadata: {generateName: A-}, data: {..a: a, "a b": a}}]
  - [try Role/a:b, {}]
  - [try Namespace/a.b, {}]
  - [try Lease/a, {metadata: {finalizers: [plain]}}]
  - [try Ingress/a, {metadata: {finalizers: [plain]}, spec: {defaultBackend: {service: {name: a, port: {number: 1}}}}}]
  invalid-pods:
  - [try PodTemplate/a, {template: {spec: {containers: [*main, *main], initContainers: [*main], restartPolicy: Sometimes, dnsPolicy: None}}}]
  - [try PodTemplate/a, {template: {spec: {containers: [{<<: *main, imagePullPolicy: always, ports: [{name: much-too-long-a-name, containerPort: 70000, protocol: tcp}, {}]}]}}}]
  - [try PodTemplate/a, {template: {spec: {containers: [{<<: *main, env: [{}, {name: a=b}, {name: A, value: a, valueFrom: {secretKeyRef: {name: a, key: a}}}, {name: B, valueFrom: {secretKeyRef: {}}}, {name: C, valueFrom: {fieldRef: {fieldPath: a}}}], envFrom: [{configMapRef: {}}]}]}}}]
  - [try PodTemplate/a, {template: {spec: {containers: [{<<: *main, volumeMounts: [{name: none, mountPath: /a}, {name: a, mountPath: /a, subPath: ../a}]}], volumes: [{name: a}, {name: a}, {name: b, secret: {}}, {name: c, persistentVolumeClaim: {}}]}}}]
  - [try PodTemplate/a, {template: {spec: {containers: [{<<: *main, resources: {limits: {cpu: 1, gpu: 1}, requests: {cpu: 2}}, livenessProbe: {successThreshold: 2}, readinessProbe: {exec: {command: [a]}, tcpSocket: {port: 1}}, startupProbe: {httpGet: {}}}]}}}]
  - [try PodTemplate/a, {template: {metadata: {labels: {a: "?"}}, spec: {containers: [{<<: *main, securityContext: {runAsUser: -1}}], serviceAccountName: A, nodeSelector: {a: "?"}, tolerations: [{value: a}, {key: a, effect: Never}]}}}]
  - [try PodTemplate/a, {template: {spec: {containers: [*main], affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: {topologyKey: a}}]}}, topologySpreadConstraints: [{maxSkew: 0, topologyKey: a, whenUnsatisfiable: DoNotSchedule}]}}}]
  invalid-workloads:
  - [try Deployment/a, {spec: {template: *template}}]
  - [try Deployment/a, {spec: {<<: *runs, selector: {}, minReadySeconds: 600, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 0}}}}]
  - [try Deployment/a, {spec: {<<: *runs, selector: {matchExpressions: [{key: app, operator: In}]}, strategy: {type: Other}}}]
  - [try Deployment/a, {spec: {<<: *runs, template: {metadata: {labels: {app: a}}, spec: {restartPolicy: Never, containers: [*main]}}}}]
  - [try DaemonSet/a, {spec: {template: *template}}]
  - [try StatefulSet/a.b, {spec: {<<: *runs, serviceName: A}}]
  - [try Job/a, {spec: {template: *template, backoffLimit: -1}}]
  - [try Job/a, {spec: {<<: *once, completionMode: Indexed, parallelism: 1}}]
  - [try CronJob/a, {spec: {schedule: "* * *", concurrencyPolicy: Never, jobTemplate: {spec: *once}}}]
  - [try CronJob/a, {spec: {schedule: "61 * * * *", jobTemplate: {spec: *once}}}]
  - [try HorizontalPodAutoscaler/a, {spec: {<<: *scales, minReplicas: 4}}]
  - [try PodDisruptionBudget/a, {spec: {minAvailable: 1, maxUnavailable: 101%}}]
  invalid-other-kinds:
  - [try PersistentVolumeClaim/a, {spec: {accessModes: [Other]}}]
  - [try PersistentVolume/a, {spec: {}}]
  - [try StorageClass/a, {}]
  - [try Secret/a, {type: kubernetes.io/basic-auth}]
  - [try Secret/a, {type: kubernetes.io/dockerconfigjson}]
  - [try Ingress/a, {spec: {rules: [{host: 192.0.2.1}, {host: A, http: {paths: [{path: a, pathType: Prefix, backend: {service: {name: a}}}, {backend: {}}]}}]}}]
  - [try Role/a, {rules: [{}, {verbs: [get], nonResourceURLs: [/a]}]}]
  - [try ClusterRoleBinding/a, {roleRef: {kind: Role}, subjects: [{kind: ServiceAccount, name: a}, {kind: Other}]}]
  - [try ValidatingWebhookConfiguration/a, {webhooks: [{name: a, clientConfig: {}, timeoutSeconds: 31}]}]
  - [try NetworkPolicy/a, {spec: {policyTypes: [Other], ingress: [{from: [{}], ports: [{port: 0}]}]}}]
  wrong-types:
  - [try ConfigMap/a, {data: []}]
  - [try Secret/a, {data: {a: "!"}}]
  - [try Service/a, {spec: {ports: [{port: "80"}]}}]
  - [try Deployment/a, {spec: {<<: *runs, replicas: 3000000000}}]
  - [try Lease/a, {spec: {renewTime: yesterday}}]
  - [apply ConfigMap/a, {data: {a: 1}}]
  immutable-fields:
  - [create StatefulSet/a, {spec: *runs}]
  - [merge StatefulSet/a, {spec: {serviceName: b}}]
  - [create DaemonSet/b, {spec: *runs}]
  - [merge DaemonSet/b, {spec: {template: {metadata: {labels: {more: a}}}}}]
  - [merge DaemonSet/b, {spec: {selector: {matchLabels: {more: a}}}}]
  - [create PersistentVolumeClaim/c, {spec: *claim}]
  - [merge PersistentVolumeClaim/c, {spec: {accessModes: [ReadWriteMany]}}]
  - [create RoleBinding/d, {roleRef: {kind: Role, name: a}}]
  - [merge RoleBinding/d, {roleRef: {name: b}}]
  - [create Job/e, {metadata: {labels: {mine: a}}, spec: *once}]
  - [merge Job/e, {spec: {completions: 2}}]
  - [merge Job/e, {metadata: {uid: other}}]
  autoscaler-versions:
  - [apply HorizontalPodAutoscaler.v1/a, {spec: {<<: *scales, targetCPUUtilizationPercentage: 50}}]
  - [get HorizontalPodAutoscaler.v2/a, null]
  - [apply HorizontalPodAutoscaler.v2/b, {spec: {<<: *scales, metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}]}}]
  - [get HorizontalPodAutoscaler.v1/b, null]
  custom-checks:
  - [try Widget/a, {checked: {word: a, choice: c, ratio: 0, when: today, port: 1.5, few: [], some: {}}}]
  - [try Widget/a, {checked: {word: abcde, ratio: 0.3, few: [1, 2, a], some: {a: a, b: b, c: 1}}}]
  - [try Widget/a, {checked: {either: {a: a, b: b}}}]
  - [try Widget/a, {checked: {either: {}}}]
  - [try Widget/a, {checked: {object: {metadata: {name: a}}}}]
  - [try Widget/a, {spec: {keyed: [{id: a}, {id: a, port: 80}], unique: [a, a]}}]
  - [try Widget/a, {checked: {word: ab, ratio: 2.0, port: a, object: {apiVersion: v1, kind: A, metadata: {name: a, odd: 1}, any: null}}}]
  custom-rules:
  - [create Widget/a, {checked: {range: {low: 7}}}]
  - [create Widget/a, {checked: {range: {high: 9}}}]
  - [create Widget/a, {checked: {range: {high: a}}}]
  - [create Widget/a, {checked: {range: {high: 2}}}]
  - [merge Widget/a, {checked: {range: {high: 1}}}]
  invalid-definitions:
  - [try CustomResourceDefinition/things.example.test, {spec: {<<: *crd, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {a: {type: array}, b: {type: text}, c: {type: string, pattern: "a", default: b}}}}}]}}]
  - [try CustomResourceDefinition/things.example.test, {spec: {<<: *crd, versions: [{name: v1, served: true, storage: true}]}}]
  - [try CustomResourceDefinition/things.example.test, {spec: {<<: *crd, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}, additionalPrinterColumns: [{name: A, type: text, jsonPath: a}], subresources: {scale: {specReplicasPath: .a, statusReplicasPath: .status.a}}}]}}]
  - [try CustomResourceDefinition/things.example.test, {spec: {<<: *crd, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {a: {type: array, items: {type: string, nullable: false, odd: 1}, minItems: 1}}}}}]}}]

  # Differences that generated sequences found.
  an-apply-keeps-nulls-in-a-custom-kind:
  - [apply Widget/a, {spec: {whole: {p: null}, plain: null}}]
  - [apply Widget/a, {spec: {byKey: {p: {value: a}}, inner: {mode: null}}}]
  - [apply Widget/a, {spec: {byKey: {}}}]
  replicas-may-not-be-null:
  - [apply Widget/a, {spec: {size: null}}]
  - [apply Widget/a, {spec: {size: 1}}]
  - [apply Widget/a/status, {status: {size: null}}]
  a-null-status-is-no-status:
  - [apply Widget/a, {spec: {}}]
  - [apply Widget/a/status, {status: null}]
  an-added-port-gets-a-node-port-of-its-own:
  - [create Service/a, {spec: {type: NodePort, ports: [{name: a, port: 53}]}}]
  - [json Service/a, [{op: add, path: /spec/ports/1, value: {name: b, port: 53}}]]
  null-bytes-are-empty:
  - [create ConfigMap/a, {binaryData: {raw: null}}]
  the-second-source-of-a-volume-is-the-refused-one:
  - [try PodTemplate/a, {template: {spec: {containers: [*main], volumes: [{name: a, emptyDir: {}, configMap: {name: a}}]}}}]
  a-json-patch-finds-null-at-a-missing-key:
  - [create ConfigMap/a, {}]
  - [json ConfigMap/a, [{op: test, path: /data, value: null}]]
  - [json ConfigMap/a, [{op: replace, path: /data, value: {p: a}}]]
  the-scale-of-a-custom-object-without-replicas:
  - [create Widget/a, {spec: {}}]
  - [apply Widget/a/scale, {spec: {replicas: 1}}]
  - [merge Widget/a/scale, {}]
  - [merge Widget/a/scale, {spec: {replicas: 1}}]
  - [get Widget/a, null]
  - [force Widget/a/scale, {spec: {replicas: 2}}]

  # Differences that public charts showed.
  a-stateful-set-mounts-its-claims:
  - [try StatefulSet/a, {spec: {<<: *runs, volumeClaimTemplates: [{metadata: {name: data}, spec: *claim}], template: {metadata: {labels: {app: a}}, spec: {containers: [{<<: *main, volumeMounts: [{name: data, mountPath: /a}]}]}}}}]
  a-list-key-may-default-to-nothing:
  - [try CustomResourceDefinition/things.example.test, {spec: {<<: *crd, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {a: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name], items: {type: object, properties: {name: {type: string, default: ""}}}}}}}}]}}]
