//! The syntaxes of names. Each function gives the problems of a text, in Kubernetes' words.

const LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const QUALIFIED: &str = "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]";
const QUALIFIED_RULE: &str = "consist of alphanumeric characters, '-', '_' or '.', and must start \
    and end with an alphanumeric character";

fn explain(rule: &str, pattern: &str, examples: &[&str]) -> String {
    let examples: Vec<_> = examples
        .iter()
        .map(|example| format!("'{example}', "))
        .collect();
    format!(
        "{rule} (e.g. {}regex used for validation is '{pattern}')",
        examples.join(" or ")
    )
}

fn at_most(text: &str, limit: usize) -> Vec<String> {
    let problem = || format!("must be no more than {limit} characters");
    (text.len() > limit).then(problem).into_iter().collect()
}

/// Whether the text has only `outer` and `inner` bytes, and starts and ends with an `outer` one.
fn is_word(text: &str, outer: fn(&u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(outer)
        && bytes.last().is_some_and(outer)
        && bytes.iter().all(|byte| outer(byte) || inner.contains(byte))
}

fn is_label(text: &str) -> bool {
    is_word(
        text,
        |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit(),
        b"-",
    )
}

fn is_qualified(text: &str) -> bool {
    is_word(text, u8::is_ascii_alphanumeric, b"-_.")
}

pub fn dns_label(text: &str) -> Vec<String> {
    let mut problems = at_most(text, 63);
    if !is_label(text) {
        let rule = "a lowercase RFC 1123 label must consist of lower case alphanumeric characters \
            or '-', and must start and end with an alphanumeric character";
        problems.push(if text.split('.').all(is_label) {
            "must not contain dots".to_owned()
        } else {
            explain(rule, LABEL, &["my-name", "123-abc"])
        });
    }
    problems
}

pub fn dns_subdomain(text: &str) -> Vec<String> {
    let mut problems = at_most(text, 253);
    if !text.split('.').all(is_label) {
        let rule = "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric \
            characters, '-' or '.', and must start and end with an alphanumeric character";
        problems.push(explain(
            rule,
            &format!("{LABEL}(\\.{LABEL})*"),
            &["example.com"],
        ));
    }
    problems
}

/// A DNS label that starts with a letter.
pub fn dns_1035_label(text: &str) -> Vec<String> {
    let mut problems = at_most(text, 63);
    if !is_label(text) || text.starts_with(|first: char| first.is_ascii_digit()) {
        let rule = "a DNS-1035 label must consist of lower case alphanumeric characters or '-', \
            start with an alphabetic character, and end with an alphanumeric character";
        problems.push(explain(
            rule,
            "[a-z]([-a-z0-9]*[a-z0-9])?",
            &["my-name", "abc-123"],
        ));
    }
    problems
}

/// Anything that can stand in a URL's path.
pub fn path_segment(text: &str) -> Vec<String> {
    if text == "." || text == ".." {
        return vec![format!("may not be '{text}'")];
    }
    let found = ['/', '%']
        .into_iter()
        .filter(|&illegal| text.contains(illegal));
    found
        .map(|illegal| format!("may not contain '{illegal}'"))
        .collect()
}

/// The key of a label, such as `example.com/tier`.
pub fn qualified(text: &str) -> Vec<String> {
    let rule = || {
        explain(
            &format!("must {QUALIFIED_RULE}"),
            QUALIFIED,
            &["MyName", "my.name", "123-abc"],
        )
    };
    let (mut problems, name) = match text.split_once('/') {
        Some((_, name)) if name.contains('/') => {
            return vec![format!(
                "a qualified name {} with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')",
                rule()
            )];
        }
        Some(("", name)) => (vec!["must be non-empty".to_owned()], name),
        Some((prefix, name)) => (dns_subdomain(prefix), name),
        None => (Vec::new(), text),
    };
    problems
        .iter_mut()
        .for_each(|problem| problem.insert_str(0, "prefix part "));
    let mut of_name = at_most(name, 63);
    of_name.extend(name.is_empty().then(|| "must be non-empty".to_owned()));
    of_name.extend((!is_qualified(name)).then(rule));
    problems.extend(of_name.iter().map(|problem| format!("name part {problem}")));
    problems
}

pub fn label_value(text: &str) -> Vec<String> {
    let mut problems = at_most(text, 63);
    if !text.is_empty() && !is_qualified(text) {
        let rule = format!("a valid label must be an empty string or {QUALIFIED_RULE}");
        problems.push(explain(
            &rule,
            &format!("({QUALIFIED})?"),
            &["MyValue", "my_value", "12345"],
        ));
    }
    problems
}

/// A key of a ConfigMap or Secret.
pub fn data_key(text: &str) -> Vec<String> {
    let mut problems = at_most(text, 253);
    if !is_word(
        text,
        |byte| byte.is_ascii_alphanumeric() || b"-._".contains(byte),
        b"",
    ) {
        let rule = "a valid config key must consist of alphanumeric characters, '-', '_' or '.'";
        problems.push(explain(
            rule,
            "[-._a-zA-Z0-9]+",
            &["key.name", "KEY_NAME", "key-name"],
        ));
    }
    if text == "." || text == ".." {
        problems.push(format!("must not be '{text}'"));
    } else if text.starts_with("..") {
        problems.push("must not start with '..'".to_owned());
    }
    problems
}

pub fn port_name(text: &str) -> Vec<String> {
    let mut problems = at_most(text, 15);
    for (broken, rule) in [
        (
            !is_word(
                text,
                |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'),
                b"",
            ),
            "must contain only alpha-numeric characters (a-z, 0-9), and hyphens (-)",
        ),
        (
            !text.contains(|c: char| c.is_ascii_lowercase()),
            "must contain at least one letter (a-z)",
        ),
        (text.contains("--"), "must not contain consecutive hyphens"),
        (
            text.starts_with('-') || text.ends_with('-'),
            "must not begin or end with a hyphen",
        ),
    ] {
        problems.extend(broken.then(|| rule.to_owned()));
    }
    problems
}

pub fn variable(text: &str) -> Vec<String> {
    let rule = "a valid environment variable name must consist only of printable ASCII characters other than '='";
    let broken = text
        .bytes()
        .any(|byte| byte == b'=' || !(b' '..=b'~').contains(&byte));
    broken.then(|| rule.to_owned()).into_iter().collect()
}

pub fn percent(text: &str) -> Vec<String> {
    let valid = text
        .strip_suffix('%')
        .is_some_and(|digits| is_word(digits, u8::is_ascii_digit, b""));
    let rule = "a valid percent string must be a numeric string followed by an ending '%'";
    (!valid)
        .then(|| explain(rule, "[0-9]+%", &["1%", "93%"]))
        .into_iter()
        .collect()
}

pub fn ip_address(text: &str) -> Vec<String> {
    let rule = "must be a valid IP address, (e.g. 10.9.8.7 or 2001:db8::ffff)";
    text.parse::<std::net::IpAddr>()
        .map_or_else(|_| vec![rule.to_owned()], |_| Vec::new())
}

pub fn cidr(text: &str) -> Vec<String> {
    let valid = text.trim().split_once('/').is_some_and(|(ip, bits)| {
        let most = if ip.contains(':') { 128 } else { 32 };
        ip_address(ip).is_empty() && bits.parse().is_ok_and(|bits: u8| bits <= most)
    });
    let rule = "must be a valid CIDR value, (e.g. 10.9.8.0/24 or 2001:db8::/64)";
    (!valid).then(|| rule.to_owned()).into_iter().collect()
}

/// A path that stays below its folder.
pub fn relative_path(text: &str) -> Vec<String> {
    let problems = [
        (text.starts_with('/'), "must be a relative path"),
        (
            text.split('/').any(|part| part == ".."),
            "must not contain '..'",
        ),
    ];
    problems
        .into_iter()
        .filter(|(broken, _)| *broken)
        .map(|(_, rule)| rule.to_owned())
        .collect()
}
