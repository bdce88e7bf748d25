//! What each cluster should get from a Fleet repository, as pure functions.
