/// A built-in controller, which [`Cluster::set_enabled`](crate::Cluster::set_enabled) switches.
/// All but the last two are on from the start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Builtin {
    /// Deletes objects whose owners are gone, and carries out foreground and orphaning deletions.
    GarbageCollector,
    /// Empties a namespace that is being deleted.
    Namespaces,
    /// Keeps a `default` service account in each namespace, and fills in token Secrets.
    ServiceAccounts,
    /// Collects the rules of aggregated ClusterRoles, such as `edit`.
    RoleAggregation,
    /// Rolls out Deployments.
    Deployments,
    /// Gives ReplicaSets their pods.
    ReplicaSets,
    /// Rolls out StatefulSets.
    StatefulSets,
    /// Rolls out DaemonSets.
    DaemonSets,
    /// Runs Jobs, and deletes them after their time to live.
    Jobs,
    /// Starts the Jobs of CronJobs.
    CronJobs,
    /// Starts and stops pods, as the scheduler and the kubelet do.
    Pods,
    /// Binds PersistentVolumeClaims.
    Claims,
    /// Gives load balancers an address.
    LoadBalancers,
    /// Scales the targets of HorizontalPodAutoscalers.
    Autoscaler,
    /// Writes CA bundles where cert-manager's annotations ask for them.
    CaInjector,
}

impl Builtin {
    /// Each controller, with its name on a command line.
    pub const NAMED: &[(&str, Self)] = &[
        ("garbage-collector", Self::GarbageCollector),
        ("namespaces", Self::Namespaces),
        ("service-accounts", Self::ServiceAccounts),
        ("role-aggregation", Self::RoleAggregation),
        ("deployments", Self::Deployments),
        ("replica-sets", Self::ReplicaSets),
        ("stateful-sets", Self::StatefulSets),
        ("daemon-sets", Self::DaemonSets),
        ("jobs", Self::Jobs),
        ("cron-jobs", Self::CronJobs),
        ("pods", Self::Pods),
        ("claims", Self::Claims),
        ("load-balancers", Self::LoadBalancers),
        ("autoscaler", Self::Autoscaler),
        ("ca-injector", Self::CaInjector),
    ];
}

/// The controllers that are off, a bit for each.
pub(crate) struct Switches(u32);

impl Default for Switches {
    fn default() -> Self {
        Self(1 << Builtin::Autoscaler as u32 | 1 << Builtin::CaInjector as u32)
    }
}

impl Switches {
    pub fn is_on(&self, controller: Builtin) -> bool {
        self.0 & 1 << controller as u32 == 0
    }

    pub fn set(&mut self, controller: Builtin, is_on: bool) {
        self.0 = self.0 & !(1 << controller as u32) | u32::from(!is_on) << controller as u32;
    }
}
