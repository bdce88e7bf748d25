//! What a run may not exceed. `docs/helm.md` lists these for users.

/// Bytes of strings, lists and maps that a run may make in all.
pub const MEMORY: usize = 96 << 20;
/// Bytes that a run may write, and the length of any one string.
pub const TEXT: usize = 16 << 20;
/// Units of work. An action, a call or a turn of a loop is one; costly functions count for more.
pub const STEPS: usize = 20_000_000;
/// The steps for hashes and keys that a run takes before it is known to keep the limits.
pub const UNREHEARSED_STEPS: usize = STEPS / 10;
/// How deep `include`, `template` and `tpl` may call one another.
pub const CALLS: u32 = 2_000;
/// How deep blocks, parentheses and stages of a pipeline may nest in one template.
pub const NESTING: u32 = 200;
/// How deep they may nest over all the templates that are running.
pub const TOTAL_NESTING: u32 = 20_000;
/// How deep lists and maps may nest in a value that is printed, copied, merged or compared.
pub const VALUE_DEPTH: usize = 200;
/// How many templates one file may define, and how many variables may be in scope at once.
pub const NAMES: usize = 5_000;
