image:
  repository: registry.example.com/shop/service
  tag: 1.4.2
replicas: 1
port: 8080
cluster: unnamed
region: nowhere
release: first
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 256Mi}
features:
  search: true
  recommendations: false
  checkout: true
