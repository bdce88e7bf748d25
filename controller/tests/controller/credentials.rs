//! Credentials from Secrets.

use base64::prelude::{BASE64_STANDARD, Engine};
use fleetlab_controller::sources::{Credentials, Result};
use serde_json::{Value, json};

use crate::support::login;

fn read(data: &[(&str, &str)]) -> Result<Credentials> {
    let data: Value = data
        .iter()
        .map(|(key, value)| (*key, BASE64_STANDARD.encode(value)))
        .collect();
    Credentials::from_secret(&json!({"metadata": {"name": "login"}, "data": data}))
}

#[test]
fn a_line_end_after_a_password_is_not_part_of_it() {
    assert_eq!(
        read(&[("username", "ali\n"), ("password", "sesame\r\n")]),
        Ok(login())
    );
}

#[test]
fn fleets_and_fluxs_key_names_mean_the_same() {
    let fleet = read(&[("ssh-privatekey", "key"), ("cacerts", "ca")]).unwrap();
    assert_eq!(
        (fleet.ssh_key.as_deref(), fleet.ca_bundle.as_deref()),
        (Some(&b"key"[..]), Some(&b"ca"[..]))
    );
    assert_eq!(read(&[("identity", "key"), ("ca.crt", "ca")]), Ok(fleet));
}

#[test]
fn a_docker_configuration_gives_logins_by_host() {
    let config = json!({"auths": {
        "https://index.docker.io/v1/": {"auth": "YWxpOnNlc2FtZQ=="},
        "Registry.Example:5000": {"username": "ali", "password": "sesame"},
        "helper.example": {},
    }});
    let credentials = read(&[(".dockerconfigjson", &config.to_string())]).unwrap();
    assert_eq!(
        credentials.registries.keys().collect::<Vec<_>>(),
        ["index.docker.io", "registry.example:5000"]
    );
    assert!(
        credentials
            .registries
            .into_values()
            .all(|each| Some(each) == login().login)
    );
}

#[test]
fn neither_an_error_nor_a_debug_print_shows_a_secret() {
    let error = read(&[(".dockerconfigjson", r#"{"auths": "sesame"}"#)])
        .unwrap_err()
        .to_string();
    assert!(
        error.starts_with("Secret \"login\" has a bad .dockerconfigjson"),
        "{error}"
    );
    assert!(!format!("{error} {:?}", login()).contains("sesame"));
}
