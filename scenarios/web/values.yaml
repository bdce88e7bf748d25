title: Shop
replicas: 1
image: registry.test/web:1.0.0
