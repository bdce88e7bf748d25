//! How Fleet turns paths into names, and which names Kubernetes accepts.

use md5::Md5;
use sha2::{Digest, Sha256};

/// The longest name that Helm allows a release.
pub const MAX_RELEASE_NAME: usize = 53;

/// Makes a bundle or release name of any text. Whatever is changed or cut is replaced by a hash.
pub fn release_name(text: &str) -> String {
    let mut flat = text.replace('/', "-");
    if !flat.chars().all(|c| c == '-' || is_lower_alphanumeric(c)) {
        flat = format!("{flat}-{}", md5_hex(&flat, 8)).to_lowercase();
    }
    let words = flat.split(|c| !is_lower_alphanumeric(c));
    let name = words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-");
    if name.is_empty() {
        return md5_hex(text, 24);
    }
    if name.len() <= MAX_RELEASE_NAME {
        return name;
    }
    let start = name[..MAX_RELEASE_NAME - 6].trim_end_matches('-');
    format!("{start}-{}", md5_hex(&name, 5))
}

/// Joins parts with dashes, cutting the result to a label's length and ending it with a hash.
pub fn concatenate(parts: &[&str]) -> String {
    let name = parts.join("-");
    if name.len() < 64 {
        return name;
    }
    let hash = hex::encode(Sha256::digest(&name));
    let kept = if is_lower_alphanumeric(name.as_bytes()[56].into()) {
        57
    } else {
        56
    };
    format!(
        "{}-{}",
        &name[..name.floor_char_boundary(kept)],
        &hash[..62 - kept]
    )
}

/// Whether most kinds may have this name: lower-case words, joined by dashes and dots.
pub fn is_subdomain(name: &str) -> bool {
    name.len() <= 253
        && name.split('.').all(|part| {
            part.starts_with(is_lower_alphanumeric)
                && part.ends_with(is_lower_alphanumeric)
                && part.chars().all(|c| c == '-' || is_lower_alphanumeric(c))
        })
}

/// Whether Helm allows a release this name.
pub fn is_release_name(name: &str) -> bool {
    name.len() <= MAX_RELEASE_NAME && is_subdomain(name)
}

fn is_lower_alphanumeric(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit()
}

fn md5_hex(text: &str, digits: usize) -> String {
    hex::encode(Md5::digest(text))[..digits].to_owned()
}

/// A URL without the user name and password that it may hold, for messages.
pub fn without_login(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else {
        return url.to_owned();
    };
    let authority = rest
        .split_once('/')
        .map_or(rest, |(authority, _)| authority);
    // What is no port is the start of a password with a `/` that was not escaped.
    let is_cut_short = !authority.contains(['@', '['])
        && authority
            .split_once(':')
            .is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let login = if is_cut_short { rest } else { authority };
    format!(
        "{scheme}://{}",
        &rest[login.rfind('@').map_or(0, |at| at + 1)..]
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_name_gets_a_hash() {
        assert_eq!(release_name("repo/apps/web"), "repo-apps-web");
        assert_eq!(release_name("repo/My_App"), "repo-my-app-cbd268eb");
    }

    #[test]
    fn long_names_stay_distinct_within_the_limit() {
        let long = "a".repeat(70);
        let (one, two) = (format!("{long}1"), format!("{long}2"));
        assert_eq!(release_name(&one).len(), MAX_RELEASE_NAME);
        assert_ne!(release_name(&one), release_name(&two));
        assert_eq!(concatenate(&["default", &one]).len(), 63);
        assert_ne!(concatenate(&[&one]), concatenate(&[&two]));
    }
}
