# A cluster that bundles are deployed to. It runs an agent.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
networking:
  apiServerAddress: 127.0.0.1
nodes:
  - role: control-plane
    kubeadmConfigPatches:
      # One node has nobody to hand over to, and a busy machine would make it lose its leases.
      - |
        kind: ClusterConfiguration
        controllerManager:
          extraArgs: {leader-elect: "false"}
        scheduler:
          extraArgs: {leader-elect: "false"}
