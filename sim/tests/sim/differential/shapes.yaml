# What generated objects look like. Values are few, so that managers meet on the same fields.
#
#   key?: optional    key!: always there in a whole object    {one: [..]}    {some: [..]}: in any order
parts:
  word: &word {one: [a, b]}
  metadata: &metadata
    labels?: {"p?": *word, "example.com/q?": *word}
    annotations?: {"note?": *word}
    finalizers?: {some: [example.com/one, example.com/two, example.com/three]}
  container: &container
    image!: {one: ["app:1", "app:2", app]}
    args?: {some: [-a, -b]}
    env?: {some: [{name: A, "value?": *word}, {name: B, "value?": *word}, {name: C, value: c}]}
    ports?: {some: [{containerPort: 80, "name?": http}, {containerPort: 53, "protocol?": {one: [UDP, TCP]}}]}
    resources?: {"limits?": {"cpu?": {one: [1, 2000m]}, "memory?": 1024Mi}, "requests?": {cpu: {one: [0.5, 100m]}}}
    readinessProbe?: {httpGet: {port: 80, "path?": /ready}, "periodSeconds?": {one: [0, 5]}}

kinds:
  ConfigMap:
    metadata?: *metadata
    data!: {"p?": *word, "q?": *word, "r?": {one: ["", a]}}
    binaryData?: {one: [{raw: AAEC}, {raw: YQ==}, {}]}
  Secret:
    metadata?: *metadata
    data!: {one: [{p: YQ==}, {p: Yg==}, {q: YQ==}, {p: YQ==, q: Yg==}]}
    stringData?: {"p?": *word, "s?": *word}
    type?: {one: [Opaque, Opaque, Opaque, example.com/other]}
  Service:
    metadata?: *metadata
    spec!:
      type?: {one: [ClusterIP, NodePort, LoadBalancer]}
      selector?: {app: *word, "tier?": *word}
      sessionAffinity?: {one: [None, ClientIP]}
      ports!:
        some:
        - {name: http, port: 80, "targetPort?": {one: [8080, web]}}
        - {name: dns, port: 53, "protocol?": {one: [UDP, TCP]}}
        - {name: tls, port: 443, "appProtocol?": https}
    status?: {"conditions?": {some: [&ready {type: Ready, status: {one: ["True", "False"]}, reason: Checked, message: m, lastTransitionTime: "2020-01-01T00:00:00Z"}]}}
  Deployment:
    metadata?: *metadata
    spec!:
      replicas?: {one: [0, 1, 2, 3]}
      paused?: {one: [true, false]}
      selector!: {matchLabels: {app: a}}
      strategy?: {one: [{type: Recreate}, {type: RollingUpdate}, {rollingUpdate: {maxSurge: {one: [1, 50%]}}}]}
      template!:
        metadata!: {labels: {app: a, "tier?": *word}, "annotations?": {"note?": *word}}
        spec!:
          nodeSelector?: {"zone?": *word, "disk?": *word}
          serviceAccountName?: *word
          tolerations?: {some: [{key: a, operator: Exists}, {key: b, operator: Exists}]}
          volumes?: {some: [{one: [{name: v, emptyDir: {}}, {name: v, configMap: {name: *word}}]}, {name: w}]}
          containers!: {some: [{<<: *container, name: main}, {<<: *container, name: side}, {name: third, image: "app:1"}]}
    status?:
      replicas?: {one: [1, 2]}
      conditions?: {some: [{type: Available, status: {one: ["True", "False"]}}, {type: Progressing, status: "True", "reason?": *word}]}
  Widget:
    metadata?: *metadata
    spec!:
      size?: {one: [0, 1, 2]}
      note?: *word
      inner?: {"mode?": *word, "depth?": {one: [1, 2]}}
      keyed?: {some: [{id: a, "value?": {one: [1, 2]}}, {id: b, "value?": 1, "port?": {one: [80, 81]}}, {id: c}]}
      unique?: {some: [a, b, c]}
      plain?: {some: [a, b]}
      whole?: {"p?": *word, "q?": *word}
      byKey?: {"p?": {"value?": *word}, "q?": {"value?": *word}}
      free?: {"p?": {one: [a, 1.5, [1], {}, {"deep?": *word, "list?": [a]}]}, "q?": *word}
    status?: {"size?": {one: [1, 2]}, "conditions?": {some: [*ready]}}

definition:
  apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: widgets.differential.test}
  spec:
    group: differential.test
    scope: Namespaced
    names: {kind: Widget, plural: widgets}
    versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              properties:
                size: {type: integer, minimum: 0, maximum: 99}
                note: {type: string, nullable: true}
                inner: {type: object, properties: {mode: {type: string, default: auto}, depth: {type: integer}}}
                keyed:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [id, port]
                  items: {type: object, required: [id], properties: {id: {type: string}, port: {type: integer, default: 80}, value: {type: integer}}}
                unique: {type: array, x-kubernetes-list-type: set, items: {type: string}}
                plain: {type: array, items: {type: string}}
                whole: {type: object, x-kubernetes-map-type: atomic, additionalProperties: {type: string}}
                byKey: {type: object, additionalProperties: {type: object, properties: {value: {type: string}}}}
                free: {type: object, x-kubernetes-preserve-unknown-fields: true}
            checked:
              type: object
              properties:
                word: {type: string, minLength: 2, maxLength: 4, pattern: "^[a-z]+$"}
                choice: {type: string, enum: [a, b]}
                ratio: {type: number, minimum: 0, exclusiveMinimum: true, multipleOf: 2}
                when: {type: string, format: date-time}
                port: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}
                few: {type: array, minItems: 1, maxItems: 2, items: {type: integer}}
                some: {type: object, minProperties: 1, maxProperties: 2, additionalProperties: {type: string}}
                either: {type: object, properties: {a: {type: string}, b: {type: string}}, oneOf: [{required: [a]}, {required: [b]}]}
                object: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
                range:
                  type: object
                  x-kubernetes-validations:
                  - {rule: "self.low <= self.high", message: low is above high}
                  - {rule: "self.low != 7", reason: FieldValueForbidden, fieldPath: .low}
                  - {rule: "self.high != 9", messageExpression: "'high is ' + 'nine'"}
                  properties:
                    low: {type: integer, default: 0}
                    high: {type: integer, default: 0, x-kubernetes-validations: [{rule: self >= oldSelf}]}
