//! All that a controller needs from outside, apart from Kubernetes.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use fleetlab_plan::quirk::Profile;
use jiff::Timestamp;

use crate::sources::Sources;

/// Tells the date. Waiting goes through tokio's clock.
pub trait Clock {
    /// The current time.
    fn now(&self) -> Timestamp;
}

impl<F: Fn() -> Timestamp> Clock for F {
    fn now(&self) -> Timestamp {
        self()
    }
}

/// Hears of each reconcile, since some errors show in no status.
pub trait Attempts {
    /// Work on `cause` has begun.
    fn started(&self, cause: &str);
    /// Work on `cause` has ended, and will be retried if there is an error.
    fn finished(&self, cause: &str, error: Option<&str>);
}

impl Attempts for () {
    fn started(&self, _: &str) {}
    fn finished(&self, _: &str, _: Option<&str>) {}
}

/// The flags of the controller on the management cluster.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub struct Settings {
    /// Refuse image automation objects that refer to another namespace
    #[arg(long)]
    pub no_cross_namespace_refs: bool,
    /// Act on Fleet's ImageScan objects and the `imageScans` of fleet.yaml
    #[arg(long, env = "IMAGESCAN_ENABLED")]
    pub image_scans: bool,
    /// Handle only objects whose label fleet.cattle.io/shard-ref has this value
    #[arg(long, value_name = "ID", default_value = "")]
    pub shard_id: String,
}

/// The outside world. Clones share everything but the fields that are then replaced.
#[derive(Clone)]
pub struct Environment {
    /// Which of stock Fleet's quirks to imitate.
    pub profile: Profile,
    pub sources: Sources,
    pub clock: Rc<dyn Clock>,
    pub attempts: Rc<dyn Attempts>,
    pub settings: Settings,
    /// Keys the random template functions, so that what they generate is stable but not predictable.
    pub random_key: [u8; 32],
    shared: Rc<RefCell<BTreeMap<TypeId, Rc<dyn Any>>>>,
}

impl Environment {
    /// An environment with default settings, in which nobody hears of attempts.
    pub fn new(
        profile: Profile,
        sources: Sources,
        clock: impl Clock + 'static,
        random_key: [u8; 32],
    ) -> Self {
        Self {
            profile,
            sources,
            clock: Rc::new(clock),
            attempts: Rc::new(()),
            settings: Settings::default(),
            random_key,
            shared: Rc::default(),
        }
    }

    /// The current time in whole seconds, as Kubernetes stores it.
    pub fn now(&self) -> Timestamp {
        let now = self.clock.now();
        Timestamp::from_second(now.as_second()).unwrap_or(now)
    }

    /// The one `T` that all the controllers in this process share, such as a cache of parsed charts.
    pub fn shared<T: Default + 'static>(&self) -> Rc<T> {
        let mut shared = self.shared.borrow_mut();
        let any = shared
            .entry(TypeId::of::<T>())
            .or_insert_with(|| Rc::new(T::default()));
        any.clone()
            .downcast()
            .expect("values are stored under their own type")
    }
}
