apiVersion: v2
name: service
description: A web service of ten objects, four of which differ from cluster to cluster
version: 1.0.0
