//! Previews of what a repository deploys.
