apiVersion: v1
kind: ConfigMap
metadata:
  name: prices
  labels:
    team: retail
data:
  coffee: "3.00"
  tea: "2.50"
