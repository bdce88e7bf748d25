//! Links the command at a fixed address on Linux with glibc.
//!
//! Otherwise the loader patches 90,000 pointers at each start, a large part of a small render's
//! time. Libraries, the heap and the stack are still placed at random, and the deployable controller
//! is another package, which this leaves alone.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = |name| env::var(format!("CARGO_CFG_TARGET_{name}")).unwrap_or_default();
    let is_static = target("FEATURE").contains("crt-static");
    if target("OS") == "linux" && target("ENV") == "gnu" && !is_static {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
