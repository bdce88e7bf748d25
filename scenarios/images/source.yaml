apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {namespace: apps, name: shop}
spec:
  url: http://git.test/shop
  ref: {branch: master}
  interval: 15s
