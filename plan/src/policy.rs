//! Holds GitRepos, HelmOps and Bundles to the Policies and GitRepoRestrictions of their namespace.

use fleetlab_manifest::go_regex;

use crate::Diagnostic;
use crate::spec::{BundleSpec, GitRepoRestriction, GitRepoSpec, HelmOpSpec, LabelSelector, Policy};

/// The rules of one namespace. Lists unite, and the first default wins.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    policies: Vec<Policy>,
    restrictions: Vec<GitRepoRestriction>,
}

impl Rules {
    /// Takes each sort of object in the order of their names.
    pub fn new(
        policies: impl IntoIterator<Item = Policy>,
        restrictions: impl IntoIterator<Item = GitRepoRestriction>,
    ) -> Self {
        Self {
            policies: policies.into_iter().collect(),
            restrictions: restrictions.into_iter().collect(),
        }
    }

    /// Checks a GitRepo, and fills in its defaults.
    pub fn admit_git_repo(&self, spec: &mut GitRepoSpec) -> Result<(), Diagnostic> {
        let old = self.restrictions.iter();
        let new = self
            .policies
            .iter()
            .filter_map(|policy| policy.git_repo.as_ref());

        let namespaces = old.clone().flat_map(|rule| &rule.allowed_target_namespaces);
        let demands = [
            (
                "allowedTargetNamespaces",
                namespaces.clone().next().is_some(),
            ),
            (
                "allowedTargetNamespaceSelector",
                self.namespace_selector().is_some(),
            ),
        ];
        if spec.target_namespace.is_empty()
            && let Some((field, _)) = demands.iter().find(|(_, present)| *present)
        {
            return Err(refusal(format!(
                "empty targetNamespace denied, because {field} restriction is present"
            )));
        }
        listed("targetNamespace", &spec.target_namespace, namespaces)?;

        let accounts = old.clone().flat_map(|rule| &rule.allowed_service_accounts);
        listed(
            "serviceAccount",
            &spec.service_account,
            accounts.chain(self.accounts()),
        )?;

        let parts = old.clone().flat_map(|rule| &rule.allowed_repo_patterns);
        let wholes = new.clone().flat_map(|rule| &rule.allowed_repo_patterns);
        matched(
            "repo",
            &spec.repo,
            parts.map(Pattern::Part).chain(wholes.map(Pattern::Whole)),
        )?;

        let secrets = old
            .clone()
            .flat_map(|rule| &rule.allowed_client_secret_names);
        let secrets = secrets.chain(
            new.clone()
                .flat_map(|rule| &rule.allowed_client_secret_names),
        );
        listed("clientSecretName", &spec.client_secret_name, secrets)?;

        fill(
            &mut spec.service_account,
            old.clone().map(|rule| &rule.default_service_account),
        );
        fill(
            &mut spec.service_account,
            new.clone().map(|rule| &rule.default_service_account),
        );
        fill(
            &mut spec.client_secret_name,
            old.map(|rule| &rule.default_client_secret_name),
        );
        fill(
            &mut spec.client_secret_name,
            new.map(|rule| &rule.default_client_secret_name),
        );
        self.require_account(&spec.service_account, "")
    }

    /// Fills in a HelmOp's defaults, and checks it.
    pub fn admit_helm_op(&self, spec: &mut HelmOpSpec) -> Result<(), Diagnostic> {
        let rules = self
            .policies
            .iter()
            .filter_map(|policy| policy.helm_op.as_ref());
        let options = &mut spec.bundle.options;
        fill(
            &mut options.service_account,
            rules.clone().map(|rule| &rule.default_service_account),
        );
        fill(
            &mut spec.helm_secret_name,
            rules.clone().map(|rule| &rule.default_helm_secret_name),
        );
        self.require_account(&options.service_account, "")?;
        listed("serviceAccount", &options.service_account, self.accounts())?;
        let secrets = rules
            .clone()
            .flat_map(|rule| &rule.allowed_helm_secret_names);
        listed("helmSecretName", &spec.helm_secret_name, secrets)?;
        let repos = rules
            .clone()
            .flat_map(|rule| &rule.allowed_helm_repo_patterns);
        matched("helm repo", &options.helm().repo, repos.map(Pattern::Whole))?;
        let charts = rules.flat_map(|rule| &rule.allowed_chart_patterns);
        matched(
            "helm chart",
            &options.helm().chart,
            charts.map(Pattern::Whole),
        )
    }

    /// Checks the service accounts of a Bundle and of its targets.
    pub fn admit_bundle(&self, spec: &BundleSpec) -> Result<(), Diagnostic> {
        self.require_account(&spec.options.service_account, " on the Bundle")?;
        listed(
            "serviceAccount",
            &spec.options.service_account,
            self.accounts(),
        )?;
        for target in &spec.targets {
            let account = &target.options.service_account;
            if let Some(reason) = unlisted(account, self.accounts()) {
                let target = &target.name;
                return Err(refusal(format!(
                    "disallowed serviceAccount {account} in target {target}: {reason}"
                )));
            }
        }
        Ok(())
    }

    /// Whether agents are kept from creating namespaces.
    pub(crate) fn forbid_new_namespaces(&self) -> bool {
        self.needs_account()
            && !self
                .policies
                .iter()
                .any(|policy| policy.allow_namespace_creation)
    }

    /// The labels that the release namespace of a GitRepo's bundle must have.
    pub(crate) fn namespace_selector(&self) -> Option<LabelSelector> {
        let selectors = self.restrictions.iter();
        let selectors = selectors.filter_map(|rule| rule.allowed_target_namespace_selector.clone());
        selectors.reduce(|mut all, more| {
            all.match_labels.extend(more.match_labels);
            all.match_expressions.extend(more.match_expressions);
            all
        })
    }

    fn accounts(&self) -> impl Iterator<Item = &String> {
        self.policies
            .iter()
            .flat_map(|policy| &policy.allowed_service_accounts)
    }

    fn needs_account(&self) -> bool {
        self.policies
            .iter()
            .any(|policy| policy.require_service_account)
    }

    fn require_account(&self, account: &str, place: &str) -> Result<(), Diagnostic> {
        if account.is_empty() && self.needs_account() {
            let message = format!("serviceAccount is required by Policy but is not set{place}");
            return Err(refusal(message));
        }
        Ok(())
    }
}

enum Pattern<'a> {
    Part(&'a String),
    Whole(&'a String),
}

fn refusal(message: String) -> Diagnostic {
    Diagnostic::error("policy", message)
}

fn fill<'a>(field: &mut String, mut defaults: impl Iterator<Item = &'a String>) {
    if field.is_empty()
        && let Some(default) = defaults.find(|default| !default.is_empty())
    {
        field.clone_from(default);
    }
}

fn unlisted<'a>(value: &str, allowed: impl Iterator<Item = &'a String>) -> Option<String> {
    let allowed: Vec<&str> = allowed.map(String::as_str).collect();
    let passes = value.is_empty() || allowed.is_empty() || allowed.contains(&value);
    (!passes).then(|| format!("{value} not in allowed set [{}]", allowed.join(" ")))
}

fn listed<'a>(
    field: &str,
    value: &str,
    allowed: impl Iterator<Item = &'a String>,
) -> Result<(), Diagnostic> {
    match unlisted(value, allowed) {
        Some(reason) => Err(refusal(format!("disallowed {field} {value}: {reason}"))),
        None => Ok(()),
    }
}

fn matched<'a>(
    field: &str,
    value: &str,
    patterns: impl Iterator<Item = Pattern<'a>>,
) -> Result<(), Diagnostic> {
    let (mut tried, shown) = (Vec::new(), crate::names::without_login(value));
    for pattern in patterns {
        let (text, regex) = match pattern {
            Pattern::Part(text) => (text, text.clone()),
            Pattern::Whole(text) => (text, format!("^(?:{text})$")),
        };
        let broken = |error| {
            refusal(format!(
                "disallowed {field} {shown}: failed to compile regex {text:?}: {error}"
            ))
        };
        if value.is_empty()
            || value == text
            || go_regex::compile(&regex).map_err(broken)?.is_match(value)
        {
            return Ok(());
        }
        tried.push(text);
    }
    listed(field, value, tried.into_iter())
        .map_err(|refused| refusal(refused.message.replace(value, &shown)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_url_is_shown_without_its_login() {
        let allowed = "https://git.corp/.*".to_owned();
        let patterns = [Pattern::Whole(&allowed)].into_iter();
        let refusal = matched("repo", "http://kim:swordfish@git.test/shop", patterns).unwrap_err();
        assert!(refusal.message.contains("repo http://git.test/shop"));
        assert!(!refusal.message.contains("swordfish"));
    }
}
