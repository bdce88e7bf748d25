//! Small pieces of prose.

/// How many names a list spells out.
pub const NAMES_SHOWN: usize = 4;

/// As `1 bundle` or `2 bundles`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// As `a, b, c, d and 7 more`.
pub fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<String> = names
        .by_ref()
        .take(NAMES_SHOWN)
        .map(|name| name.as_ref().to_owned())
        .collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Text as a name that any object or label may have.
pub fn slug(text: &str) -> String {
    let text = text.to_lowercase();
    let words: Vec<&str> = text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let mut slug = words.join("-");
    slug.truncate(56);
    slug.trim_end_matches('-').to_owned()
}

/// At most so many bytes of a text, with a mark if there were more.
pub fn cut(text: &str, most: usize) -> String {
    match text.len() > most {
        true => format!("{}…", &text[..text.floor_char_boundary(most)]),
        false => text.to_owned(),
    }
}

/// `namespace/name` without Fleet's default workspace.
pub fn short(key: &str) -> &str {
    key.strip_prefix("fleet-default/").unwrap_or(key)
}

/// Text with nothing in it that a terminal would act on.
pub fn printable(text: &str) -> String {
    text.replace(
        |c: char| c.is_control() && !matches!(c, '\n' | '\t'),
        "\u{fffd}",
    )
}

/// Text with nothing in it that a terminal or a CI runner would act on. GitHub's runner takes a line
/// that starts with `::` for a command, and `##[` anywhere; Azure's takes `##vso[`.
pub fn inert(text: &str) -> String {
    let text = printable(text)
        .replace("##[", "## [")
        .replace("##vso[", "##vso [");
    let lines = text.split_inclusive('\n');
    let guarded = lines.flat_map(|line| match line.trim_start().starts_with("::") {
        true => ["  | ", line],
        false => ["", line],
    });
    guarded.collect()
}
