//! Expected values are those of the Go libraries that each module follows.

mod go_regex;
mod object;
mod quantity;
mod selector;
mod version;
mod yaml_reading;
mod yaml_writing;
