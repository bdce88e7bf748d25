# The OCI registry behind registry.test. Each scenario gets an empty one.
version: 0.1
log: {level: warn}
storage:
  inmemory: {}
  delete: {enabled: true}
http:
  addr: ":8080"
  relativeurls: true
