//! Fake Kubernetes clusters behind a real kube::Client, with virtual time.
