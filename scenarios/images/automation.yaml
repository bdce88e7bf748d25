apiVersion: image.toolkit.fluxcd.io/v1
kind: ImageUpdateAutomation
metadata: {namespace: apps, name: shop}
spec:
  sourceRef: {kind: GitRepository, name: shop}
  interval: 15s
  git:
    commit:
      author: {name: Image bot, email: bot@example.com}
