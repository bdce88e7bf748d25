//! Who a request is from, and whether they may make it.

mod escalation;
mod policy;
mod reviews;
mod tokens;

use std::borrow::Cow;

use http::header;
pub(crate) use policy::Policy;

use crate::{
    catalog::{NAMESPACES, SERVICE_ACCOUNTS},
    server::{Request, Server, Target},
    status::{Status, Subject},
    storage::Filter,
};

const MASTERS: &str = "system:masters";
const AUTHENTICATED: &str = "system:authenticated";
const ACCOUNT_PREFIX: &str = "system:serviceaccount:";

#[derive(Clone, Default, serde::Serialize)]
pub(crate) struct User {
    #[serde(rename = "username")]
    name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    uid: String,
    groups: Vec<String>,
}

impl User {
    pub fn admin() -> Self {
        Self {
            name: "admin".into(),
            uid: String::new(),
            groups: vec![MASTERS.into(), AUTHENTICATED.into()],
        }
    }

    pub fn service_account(namespace: &str, name: &str) -> Self {
        let groups = vec![
            "system:serviceaccounts".into(),
            format!("system:serviceaccounts:{namespace}"),
            AUTHENTICATED.into(),
        ];
        Self {
            name: format!("{ACCOUNT_PREFIX}{namespace}:{name}"),
            uid: String::new(),
            groups,
        }
    }

    pub fn is_master(&self) -> bool {
        self.groups.iter().any(|group| group == MASTERS)
    }
}

impl Server<'_> {
    /// The user that a request acts as: its token's or else its link's, or one they impersonate.
    pub fn authenticate<'u>(
        &mut self,
        linked: Option<&'u User>,
        request: &Request,
    ) -> Result<Cow<'u, User>, Status> {
        let user = match request.header(header::AUTHORIZATION).split_once(' ') {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("Bearer") => {
                self.user_of_token(token.trim(), &[]).map(Cow::Owned)
            }
            _ => linked.map(Cow::Borrowed),
        };
        let user = user.ok_or_else(|| Status::new(401, "Unauthorized"))?;
        match request.header("impersonate-user") {
            "" if request.headers.contains_key("impersonate-group") => Err(Status::bad_request(
                "requested a group without impersonating a user",
            )),
            "" => Ok(user),
            name => self.impersonate(&user, name, request).map(Cow::Owned),
        }
    }

    fn impersonate(&mut self, user: &User, name: &str, request: &Request) -> Result<User, Status> {
        let mut check = |group, plural, namespace, name| {
            self.authorize(
                user,
                Target {
                    verb: "impersonate",
                    group,
                    plural,
                    namespace,
                    name,
                    ..Target::default()
                },
            )
        };
        let mut other = match name
            .strip_prefix(ACCOUNT_PREFIX)
            .and_then(|account| account.split_once(':'))
        {
            Some((namespace, name)) => check("", SERVICE_ACCOUNTS, namespace, name)
                .map(|()| User::service_account(namespace, name))?,
            None => check("", "users", "", name).map(|()| User {
                name: name.to_owned(),
                ..User::default()
            })?,
        };
        let groups: Vec<_> = request
            .headers
            .get_all("impersonate-group")
            .iter()
            .filter_map(|group| group.to_str().ok())
            .collect();
        for group in &groups {
            check("", "groups", "", group)?;
        }
        if !groups.is_empty() {
            other.groups = groups.into_iter().map(str::to_owned).collect();
        }
        let implied = if name == "system:anonymous" {
            "system:unauthenticated"
        } else {
            AUTHENTICATED
        };
        if !other
            .groups
            .iter()
            .any(|group| group == implied || group == "system:unauthenticated")
        {
            other.groups.push(implied.to_owned());
        }
        let uid = request.header("impersonate-uid");
        if !uid.is_empty() {
            check("authentication.k8s.io", "uids", "", uid)?;
            other.uid = uid.to_owned();
        }
        Ok(other)
    }

    pub fn authorize_request(&mut self, user: &User, request: &Request) -> Result<(), Status> {
        if user.is_master() {
            return Ok(());
        }
        let Some(mut target) = request.target else {
            let verb = request.method.as_str().to_ascii_lowercase();
            if self.allows_path(user, &verb, request.path) {
                return Ok(());
            }
            let why = format!("User {:?} cannot {verb} path {:?}", user.name, request.path);
            return Err(Status::forbidden(
                Subject {
                    group: "",
                    kind: "",
                    name: "",
                },
                &why,
            ));
        };
        if target.group.is_empty() && target.plural == NAMESPACES {
            target.namespace = target.name;
        }
        let selected_name = Filter::name_in(request.option("fieldSelector").unwrap_or_default());
        if target.name.is_empty() && matches!(target.verb, "list" | "watch") {
            target.name = &selected_name;
        }
        self.authorize(user, target)
    }

    pub fn authorize(&mut self, user: &User, target: Target) -> Result<(), Status> {
        if self.allows(user, target) {
            return Ok(());
        }
        let Target {
            verb,
            group,
            namespace,
            plural,
            name,
            ..
        } = target;
        let place = if namespace.is_empty() {
            "at the cluster scope".to_owned()
        } else {
            format!("in the namespace {namespace:?}")
        };
        let why = format!(
            "User {:?} cannot {verb} resource {:?} in API group {group:?} {place}",
            user.name,
            policy::resource(target)
        );
        Err(Status::forbidden(
            Subject {
                group,
                kind: plural,
                name,
            },
            &why,
        ))
    }
}
