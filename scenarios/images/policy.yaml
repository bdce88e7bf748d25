apiVersion: image.toolkit.fluxcd.io/v1
kind: ImageRepository
metadata: {namespace: apps, name: web}
spec:
  image: registry.test/web
  interval: 15s
---
apiVersion: image.toolkit.fluxcd.io/v1
kind: ImagePolicy
metadata: {namespace: apps, name: web}
spec:
  imageRepositoryRef: {name: web}
  policy:
    semver: {range: 1.x}
