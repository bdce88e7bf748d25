//! The kinds that are questions to the server, and are never stored.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{User, policy::Rule};
use crate::{
    catalog::Kind,
    server::{Server, Target},
    status::{Cause, Status, Subject},
};

impl Server<'_> {
    pub fn review(
        &mut self,
        kind: &Kind,
        target: Target,
        asker: &User,
        mut review: Value,
    ) -> Result<Value, Status> {
        let spec = &review["spec"];
        let texts = |field| Vec::<String>::deserialize(&spec[field]).unwrap_or_default();
        review["status"] = match kind.kind.as_str() {
            "SelfSubjectReview" => json!({"userInfo": asker}),
            "TokenReview" => match self.user_of_token(text(spec, "token"), &texts("audiences")) {
                Some(user) => {
                    json!({"authenticated": true, "user": user, "audiences": texts("audiences")})
                }
                None => json!({"user": {}, "error": "invalid bearer token"}),
            },
            "SelfSubjectRulesReview" => {
                let roles = self.cluster.rules_of_user(asker, text(spec, "namespace"));
                let (resources, paths): (Vec<&Rule>, Vec<_>) = roles
                    .iter()
                    .flat_map(|rules| rules.iter())
                    .partition(|rule| rule.paths.is_empty());
                json!({"resourceRules": resources, "nonResourceRules": paths, "incomplete": false})
            }
            "SelfSubjectAccessReview" => self.review_access(kind, asker, spec, "")?,
            _ => {
                let user = User {
                    name: text(spec, "user").to_owned(),
                    groups: texts("groups"),
                    ..User::default()
                };
                self.review_access(kind, &user, spec, target.namespace)?
            }
        };
        review["apiVersion"] = kind.api_version.as_str().into();
        review["kind"] = kind.kind.as_str().into();
        if review["metadata"].is_null() {
            review["metadata"] = json!({});
        }
        Ok(review)
    }

    fn review_access(
        &mut self,
        kind: &Kind,
        user: &User,
        spec: &Value,
        namespace: &str,
    ) -> Result<Value, Status> {
        let is_allowed = match (&spec["resourceAttributes"], &spec["nonResourceAttributes"]) {
            (asked @ Value::Object(_), Value::Null) => {
                let [verb, group, version, plural, name, subresource] = [
                    "verb",
                    "group",
                    "version",
                    "resource",
                    "name",
                    "subresource",
                ]
                .map(|field| text(asked, field));
                let namespace = if namespace.is_empty() {
                    text(asked, "namespace")
                } else {
                    namespace
                };
                self.allows(
                    user,
                    Target {
                        verb,
                        group,
                        version,
                        namespace,
                        plural,
                        name,
                        subresource,
                    },
                )
            }
            (Value::Null, asked @ Value::Object(_)) => {
                self.allows_path(user, text(asked, "verb"), text(asked, "path"))
            }
            (asked, _) => {
                let cause = Cause::invalid(
                    "spec.resourceAttributes",
                    asked,
                    "exactly one of nonResourceAttributes or resourceAttributes must be specified",
                );
                return Err(Status::invalid(
                    Subject {
                        group: &kind.group,
                        kind: &kind.kind,
                        name: "",
                    },
                    &[cause],
                ));
            }
        };
        Ok(json!({"allowed": is_allowed}))
    }
}

fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    object[field].as_str().unwrap_or_default()
}
