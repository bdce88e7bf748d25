//! What etcd and the watch cache do: keep objects and their recent history, and tell watchers.

mod filter;
mod object;
mod pool;
mod store;
mod subscription;
mod uid;

pub(crate) use filter::Filter;
pub(crate) use object::{Address, Content, Object, key};
pub(crate) use pool::{Pool, Text};
pub(crate) use store::{Revision, Store};
pub(crate) use subscription::{Event, Next, Subscription};
pub(crate) use uid::Uid;
