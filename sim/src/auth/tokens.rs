//! Service account tokens: JSON Web Tokens that only the issuing cluster can check.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::User;
use crate::{
    catalog::{SECRETS, SERVICE_ACCOUNTS},
    server::{Server, Target},
    status::{Cause, Status, Subject},
    storage::{Object, Uid},
};

const ISSUER: &str = "https://kubernetes.default.svc.cluster.local";

#[derive(Serialize, Deserialize)]
struct Claims {
    iss: String,
    sub: String,
    aud: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exp: Option<i64>,
    #[serde(rename = "kubernetes.io")]
    bound: Bound,
}

/// The objects that must still exist for the token to be good.
#[derive(Serialize, Deserialize)]
struct Bound {
    namespace: String,
    serviceaccount: Identity,
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<Identity>,
}

#[derive(Serialize, Deserialize)]
struct Identity {
    name: String,
    uid: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct TokenSpec {
    audiences: Option<Vec<String>>,
    expiration_seconds: Option<i64>,
    bound_object_ref: Option<Value>,
}

impl Claims {
    fn new(account: &Object, secret: Option<&Object>) -> Self {
        let identity = |object: &Object| Identity {
            name: object.name().to_owned(),
            uid: object.uid.to_string(),
        };
        Self {
            iss: ISSUER.to_owned(),
            sub: User::service_account(account.namespace(), account.name()).name,
            aud: vec![ISSUER.to_owned()],
            exp: None,
            bound: Bound {
                namespace: account.namespace().to_owned(),
                serviceaccount: identity(account),
                secret: secret.map(identity),
            },
        }
    }
}

impl Server<'_> {
    /// Answers a TokenRequest.
    pub fn issue_token(&self, target: Target, request: Value) -> Result<Value, Status> {
        let Target {
            namespace, name, ..
        } = target;
        let find = |store, name| {
            self.cluster.find(store, namespace, name).ok_or_else(|| {
                Status::not_found(Subject {
                    group: "",
                    kind: store,
                    name,
                })
            })
        };
        let account = find(SERVICE_ACCOUNTS, name)?;
        let spec = Option::<TokenSpec>::deserialize(&request["spec"])
            .map_err(|error| Status::bad_request(error.to_string()))?
            .unwrap_or_default();
        let secret = match &spec.bound_object_ref {
            None => None,
            Some(bound) if bound["kind"] == "Secret" => {
                Some(find(SECRETS, bound["name"].as_str().unwrap_or_default())?)
            }
            Some(_) => return Err(Status::not_simulated("tokens bound to pods or nodes")),
        };
        let seconds = spec.expiration_seconds.unwrap_or(3600);
        if !(600..=1 << 32).contains(&seconds) {
            let why = if seconds < 600 {
                "may not specify a duration less than 10 minutes"
            } else {
                "may not specify a duration larger than 2^32 seconds"
            };
            let subject = Subject {
                group: "authentication.k8s.io",
                kind: "TokenRequest",
                name: "",
            };
            return Err(Status::invalid(
                subject,
                &[Cause::invalid(
                    "spec.expirationSeconds",
                    &seconds.into(),
                    why,
                )],
            ));
        }
        let mut claims = Claims {
            exp: Some(self.now().as_second() + seconds),
            ..Claims::new(account, secret)
        };
        if let Some(audiences) = spec.audiences.filter(|audiences| !audiences.is_empty()) {
            claims.aud = audiences;
        }
        Ok(json!({
            "kind": "TokenRequest",
            "apiVersion": "authentication.k8s.io/v1",
            "metadata": {"name": name, "namespace": namespace, "creationTimestamp": self.timestamp(0)},
            "spec": {"audiences": claims.aud, "expirationSeconds": seconds, "boundObjectRef": spec.bound_object_ref},
            "status": {"token": self.sign(&claims), "expirationTimestamp": self.timestamp(seconds)},
        }))
    }

    /// A token that is good for as long as `account` and `secret` exist.
    pub fn secret_token(&self, account: &Object, secret: &Object) -> String {
        self.sign(&Claims::new(account, Some(secret)))
    }

    /// Whose token this is, if it is good for one of `audiences`, or else for the server itself.
    pub(super) fn user_of_token(&self, token: &str, audiences: &[String]) -> Option<User> {
        let (signed, signature) = token.rsplit_once('.')?;
        // Digests are compared, so that the time taken says nothing about the right signature.
        if Sha256::digest(signature) != Sha256::digest(self.signature(signed)) {
            return None;
        }
        let claims = BASE64_URL_SAFE_NO_PAD
            .decode(signed.split_once('.')?.1)
            .ok()?;
        let Claims {
            aud, exp, bound, ..
        } = serde_json::from_slice(&claims).ok()?;
        let exists = |store, identity: &Identity| {
            let found = self.cluster.find(store, &bound.namespace, &identity.name);
            found.is_some_and(|object| object.uid == Uid::parse(&identity.uid))
        };
        let is_good = aud.iter().any(|audience| {
            audiences.contains(audience) || (audiences.is_empty() && audience == ISSUER)
        }) && exp.is_none_or(|expiry| self.now().as_second() < expiry)
            && exists(SERVICE_ACCOUNTS, &bound.serviceaccount)
            && bound
                .secret
                .as_ref()
                .is_none_or(|secret| exists(SECRETS, secret));
        let Identity { name, uid } = bound.serviceaccount;
        is_good.then(|| User {
            uid,
            ..User::service_account(&bound.namespace, &name)
        })
    }

    fn sign(&self, claims: &Claims) -> String {
        let parts = [json!({"alg": "HS256", "typ": "JWT"}), json!(claims)];
        let signed = parts
            .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
            .join(".");
        format!("{signed}.{}", self.signature(&signed))
    }

    fn signature(&self, signed: &str) -> String {
        let key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, &self.shared.signing_key);
        BASE64_URL_SAFE_NO_PAD.encode(ring::hmac::sign(&key, signed.as_bytes()))
    }
}
