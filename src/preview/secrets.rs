//! Keeps what Secrets hold out of previews, wherever it lands.

use base64::prelude::*;
use fleetlab_manifest::object;
use fleetlab_plan::Diagnostic;
use fleetlab_plan::spec::Values;
use serde_json::{Map, Value};

use super::fleet::Deployed;
use crate::report::{MASKED, Mask};

/// A shorter value may be part of a Secret by chance.
const SHORTEST_PART: usize = 6;

/// The secrets of some deployments.
#[derive(Default)]
pub struct Secrets {
    /// All of them.
    all: Option<Mask>,
    /// Those that were read from the cluster.
    read: Option<Mask>,
    /// The Helm values that came from those.
    values: Values,
    /// What was written into Secrets.
    written: Vec<String>,
    are_shown: bool,
}

impl Secrets {
    /// What these deployments read from Secrets and write into them.
    pub fn of<'a>(
        deployments: impl IntoIterator<Item = &'a Deployed> + Clone,
        are_shown: bool,
    ) -> Self {
        if are_shown {
            return Self {
                are_shown,
                ..Self::default()
            };
        }
        let read = deployments
            .clone()
            .into_iter()
            .flat_map(|deployed| &deployed.secrets_read);
        let written = deployments.clone().into_iter().flat_map(|deployed| {
            let hooks = deployed
                .release
                .hooks
                .iter()
                .map(|hook| &*hook.document.object);
            deployed
                .release
                .objects
                .iter()
                .map(|object| &*object.value)
                .chain(hooks)
        });
        let logins: Vec<Vec<u8>> = (deployments.clone().into_iter())
            .map(|deployed| deployed.options.helm())
            .flat_map(|helm| [&helm.repo, &helm.chart])
            .flat_map(|url| credentials_in(url))
            .collect();
        let mut values = Values::default();
        let sources = deployments
            .into_iter()
            .flat_map(|deployed| &deployed.values_from);
        for (_, secret) in sources.filter(|(object, _)| object.kind == "Secret") {
            fleetlab_plan::values::merge(values.to_mut(), secret);
        }
        let (read, written) = (data(read), data(written.filter(|object| is_secret(object))));
        Self {
            all: mask(read.iter().chain(&written).chain(&logins)),
            read: mask(read.iter()),
            written: (written.iter())
                .map(|bytes| String::from_utf8_lossy(bytes).into_owned())
                .collect(),
            values,
            are_shown,
        }
    }

    /// What these Secrets, or lists of them, hold.
    pub fn read(secrets: &[Value], are_shown: bool) -> Self {
        let all = mask(data(secrets.iter()).iter()).filter(|_| !are_shown);
        Self {
            all,
            are_shown,
            ..Self::default()
        }
    }

    pub fn text(&self, text: &str) -> String {
        self.all
            .as_ref()
            .map_or_else(|| text.to_owned(), |mask| mask.apply(text))
    }

    /// An object's or a field's name, which is a secret only if it was read from one.
    pub fn name(&self, name: &str) -> String {
        self.read
            .as_ref()
            .map_or_else(|| name.to_owned(), |mask| mask.apply(name))
    }

    pub fn are_shown(&self) -> bool {
        self.are_shown
    }

    pub fn diagnostic(&self, diagnostic: Diagnostic) -> Diagnostic {
        let hint = diagnostic.hint.as_deref().map(|hint| self.text(hint));
        Diagnostic {
            message: self.text(&diagnostic.message),
            hint,
            ..diagnostic
        }
    }

    /// An object stays recognisable: its kind is kept, and so is a name that git holds anyway.
    pub fn object(&self, object: &mut Value) {
        if is_secret(object) && !self.are_shown {
            for field in ["data", "stringData"] {
                object.get_mut(field).into_iter().for_each(hide_all);
            }
        }
        let (Some(all), Some(fields)) = (&self.all, object.as_object_mut()) else {
            return;
        };
        for (field, value) in fields
            .iter_mut()
            .filter(|(field, _)| !["apiVersion", "kind"].contains(&field.as_str()))
        {
            match value.as_object_mut().filter(|_| field == "metadata") {
                Some(metadata) => metadata
                    .iter_mut()
                    .for_each(|(key, value)| match key.as_str() {
                        "name" | "namespace" => self.read.iter().for_each(|read| hide(value, read)),
                        _ => hide(value, all),
                    }),
                None => hide(value, all),
            }
            self.read.iter().for_each(|read| hide_keys(value, read));
        }
    }

    /// Any other data.
    pub fn value(&self, value: &mut Value) {
        self.all.iter().for_each(|all| hide(value, all));
    }

    /// The values that are supplied to Helm.
    pub fn values(&self, values: &Values) -> Value {
        let mut values = (**values).clone();
        hide_same_keys(&mut values, &self.values);
        let mut values = Value::Object(values);
        self.helm_value(&mut values);
        values
    }

    /// One Helm value, whether it is supplied or a default of the chart.
    pub fn helm_value(&self, value: &mut Value) {
        self.value(value);
        self.hide_parts(value);
    }

    /// Hides each value that a template has put inside a Secret's, as a password inside a URL.
    fn hide_parts(&self, value: &mut Value) {
        let is_part = |text: &str| {
            text.len() >= SHORTEST_PART && self.written.iter().any(|whole| whole.contains(text))
        };
        match value {
            Value::Object(fields) => fields.values_mut().for_each(|field| self.hide_parts(field)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_parts(item)),
            Value::String(text) if is_part(text) => *value = MASKED.into(),
            _ => {}
        }
    }
}

fn is_secret(object: &Value) -> bool {
    object::kind(object) == "Secret" && object::api_version(object) == "v1"
}

fn data<'a>(secrets: impl Iterator<Item = &'a Value>) -> Vec<Vec<u8>> {
    let mut found = Vec::new();
    for secret in secrets.flat_map(|one| {
        one["items"]
            .as_array()
            .map_or(std::slice::from_ref(one), Vec::as_slice)
    }) {
        for (field, is_encoded) in [("data", true), ("stringData", false)] {
            let values = match &secret[field] {
                Value::Object(entries) => entries.values().collect(),
                malformed => vec![malformed],
            };
            for value in values.into_iter().filter(|value| !value.is_null()) {
                let text = value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned);
                let decoded = is_encoded
                    .then(|| BASE64_STANDARD.decode(text.replace(['\n', '\r'], "")).ok())
                    .flatten();
                found.push(decoded.unwrap_or_else(|| text.into_bytes()));
            }
        }
    }
    found
}

/// What the address of a chart holds of a password or a key, as it is written.
fn credentials_in(url: &str) -> impl Iterator<Item = Vec<u8>> {
    let (location, query) = url.split_once('?').unwrap_or((url, ""));
    let password = location.split_once("://").and_then(|(scheme, rest)| {
        let login = rest.split('/').next()?.rsplit_once('@')?.0;
        let token = scheme.contains("http").then_some(login);
        login
            .split_once(':')
            .map(|(_, password)| password)
            .or(token)
    });
    let options = query.split('&').filter_map(|pair| pair.split_once('='));
    let keys = options.filter(|(name, _)| !["ref", "depth", "checksum", "archive"].contains(name));
    (password.into_iter().chain(keys.map(|(_, value)| value))).map(Vec::from)
}

fn mask<'a>(secrets: impl Iterator<Item = &'a Vec<u8>>) -> Option<Mask> {
    let mut secrets = secrets.map(Vec::as_slice).peekable();
    secrets.peek().is_some().then(|| Mask::of(secrets))
}

fn hide(value: &mut Value, mask: &Mask) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|field| hide(field, mask)),
        Value::Array(items) => items.iter_mut().for_each(|item| hide(item, mask)),
        Value::String(_) | Value::Number(_) => {
            let written = value.to_string();
            let masked = mask.apply(&written);
            if masked != written {
                *value = serde_json::from_str::<String>(&masked)
                    .unwrap_or_else(|_| MASKED.to_owned())
                    .into();
            }
        }
        Value::Bool(_) | Value::Null => {}
    }
}

fn hide_keys(value: &mut Value, mask: &Mask) {
    match value {
        Value::Object(fields) => {
            for (key, mut field) in std::mem::take(fields) {
                hide_keys(&mut field, mask);
                let mut key = mask.apply(&key);
                while fields.contains_key(&key) {
                    key.push('*');
                }
                fields.insert(key, field);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| hide_keys(item, mask)),
        _ => {}
    }
}

fn hide_all(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(hide_all),
        Value::Null => {}
        _ => *value = MASKED.into(),
    }
}

fn hide_same_keys(values: &mut Map<String, Value>, secret: &Map<String, Value>) {
    for (key, secret) in secret {
        match (values.get_mut(key), secret) {
            (Some(Value::Object(values)), Value::Object(secret)) => hide_same_keys(values, secret),
            (Some(value), _) => hide_all(value),
            (None, _) => {}
        }
    }
}
