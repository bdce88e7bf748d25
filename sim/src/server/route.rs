//! Takes a request through authentication and authorization to what serves it.

use std::sync::Arc;

use fleetlab_manifest::yaml;
use http::{HeaderValue, Response, header};
use serde_json::{Value, json};

use super::{
    Body, Deletion, MAX_BODY_BYTES, Request, Server, Target, Write, body,
    delete::Deleted,
    list::ListOptions,
    media::{Accept, Shape},
    precedent::Question,
    request::{Decoded, unsupported_media},
    write::Written,
};
use crate::{
    Cluster,
    auth::User,
    builtin,
    catalog::{CRDS, Kind},
    rules::Change,
    status::{Cause, Status, Subject},
    storage::{Filter, Object},
};

/// Who is on the other end of a link.
pub(crate) struct Caller<'a> {
    pub cluster: &'a Cluster,
    pub actor: &'a Arc<str>,
    /// Whom a request without a token is from.
    pub user: Option<&'a User>,
}

/// An authorized request for a kind that exists.
struct Call<'a> {
    request: &'a Request<'a>,
    target: Target<'a>,
    kind: &'a Arc<Kind>,
    user: &'a User,
    shape: Shape,
}

impl Server<'_> {
    pub fn handle(&mut self, caller: &Caller, request: &Request) -> Response<Body> {
        self.acting_as(caller.actor, request.cause())
            .route(caller, request)
            .unwrap_or_else(Response::from)
    }

    fn route(&mut self, caller: &Caller, request: &Request) -> Result<Response<Body>, Status> {
        let user = self.authenticate(caller.user, request)?;
        self.authorize_request(&user, request)?;
        let Some(target) = request.target else {
            return self.describe(request);
        };
        let kind = &self.resolve(target)?;
        if request.body.len() > MAX_BODY_BYTES {
            return Err(Status::new(
                413,
                format!("Request entity too large: limit is {MAX_BODY_BYTES}"),
            ));
        }
        let Accept { shape, is_yaml } = Accept::negotiate(request)?;
        let call = Call {
            request,
            target,
            kind,
            user: &user,
            shape,
        };
        if matches!(target.verb, "get" | "list" | "watch") {
            builtin::look(self, kind, target.namespace);
        }
        let response = match (target.verb, target.subresource) {
            ("create", "token") => {
                body::value(201, &self.issue_token(target, request.object()?.value)?)
            }
            ("create", "") if kind.verbs == ["create"] => body::value(
                201,
                &self.review(kind, target, &user, request.object()?.value)?,
            ),
            ("create", "eviction") => {
                self.delete(
                    kind,
                    target.namespace,
                    target.name,
                    &Deletion::parse(request, &request.object()?.value["deleteOptions"])?,
                )?;
                body::value(
                    201,
                    &json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "code": 201}),
                )
            }
            ("get", _) => {
                let object = self.cluster.read(kind, target.namespace, target.name);
                self.reply(
                    &call,
                    200,
                    &object.ok_or_else(|| Status::not_found(kind.subject(target.name)))?,
                )
            }
            ("list", _) => {
                let page = self.list(&call.filter()?, &ListOptions::parse(request, false)?)?;
                body::json(200, shape.list(kind, &page, self.now()))
            }
            ("watch", _) => self.watch(
                caller.cluster,
                call.filter()?,
                &ListOptions::parse(request, true)?,
                shape,
            )?,
            ("delete", _) => self.serve_delete(&call)?,
            ("deletecollection", _) => self.serve_delete_collection(&call)?,
            _ => self.serve_write(&call)?,
        };
        if is_yaml {
            into_yaml(response)
        } else {
            Ok(response)
        }
    }

    /// The kind that `target` names, if it has such a path and allows the verb there.
    fn resolve(&self, target: Target) -> Result<Arc<Kind>, Status> {
        let Target {
            verb,
            namespace,
            name,
            subresource,
            ..
        } = target;
        let kind = self
            .cluster
            .catalog
            .find(target.group, target.version, target.plural)
            .ok_or_else(Status::no_such_path)?;
        let spans_namespaces = kind.namespaced && namespace.is_empty();
        if (!kind.namespaced && !namespace.is_empty()) || (spans_namespaces && !name.is_empty()) {
            return Err(Status::no_such_path());
        }
        if namespace.contains('%')
            || name.contains('%')
            || [namespace, name]
                .iter()
                .any(|part| matches!(*part, "." | ".."))
        {
            return Err(Status::bad_request(
                "Name parameter invalid: may not be '.' or '..', or contain '%'",
            ));
        }
        let verbs = match subresource {
            "" => kind.verbs,
            _ => {
                &kind
                    .subresources
                    .iter()
                    .find(|each| each.name == subresource)
                    .ok_or_else(Status::no_such_path)?
                    .verbs
            }
        };
        let fits_path = match verb {
            "list" | "watch" => true,
            "create" => !spans_namespaces && name.is_empty() == subresource.is_empty(),
            "deletecollection" => !spans_namespaces,
            _ => !name.is_empty(),
        };
        if !fits_path || !verbs.contains(&verb) {
            return Err(Status::method_not_allowed());
        }
        match (&*kind.store, subresource) {
            (_, "attach" | "binding" | "exec" | "log" | "portforward" | "proxy") => Err(
                Status::not_simulated(format!("{}/{subresource}", kind.plural)),
            ),
            (_, "ephemeralcontainers" | "resize") if verb != "get" => Err(Status::not_simulated(
                format!("{}/{subresource}", kind.plural),
            )),
            ("bindings" | "componentstatuses", _) => Err(Status::not_simulated(&kind.plural)),
            (CRDS, _)
                if kind.version == "v1beta1" && matches!(verb, "create" | "update" | "patch") =>
            {
                Err(Status::not_simulated(
                    "writing CustomResourceDefinitions as v1beta1: use v1",
                ))
            }
            _ if kind.needs_conversion_webhook => Err(Status::not_simulated(
                "conversion webhooks: use the storage version",
            )),
            _ => Ok(kind.clone()),
        }
    }

    fn reply(&self, call: &Call, code: u16, object: &Object) -> Response<Body> {
        if call.target.subresource == "scale" {
            return body::value(code, &call.kind.rules.scale(&object.to_value()));
        }
        let mut json = Vec::new();
        call.shape.write_object(object, || self.now(), &mut json);
        body::json(code, json)
    }

    fn serve_write(&mut self, call: &Call) -> Result<Response<Body>, Status> {
        let Call {
            request,
            target,
            kind,
            user,
            ..
        } = *call;
        let write = Write::parse(request, target, kind, user)?;
        let Written {
            object,
            is_new,
            warnings,
        } = self.write(call, &write)?;
        let mut response = self.reply(call, if is_new { 201 } else { 200 }, &object);
        for warning in warnings {
            if let Ok(warning) = HeaderValue::try_from(format!("299 - {warning:?}")) {
                response.headers_mut().append(header::WARNING, warning);
            }
        }
        Ok(response)
    }

    fn write(&mut self, call: &Call, write: &Write) -> Result<Written, Status> {
        let question = Question::of(self, call.request, write);
        if let Some(written) = question.as_ref().and_then(|it| self.repeat(it, write)) {
            return Ok(written);
        }
        let (change, duplicates) = if call.target.verb == "patch" {
            call.patch()?
        } else {
            let Decoded { value, duplicates } = call.request.object()?;
            (Change::Whole(value), duplicates)
        };
        let question = question.filter(|_| !change.singles_out_object());
        let write = Write {
            duplicates: &duplicates,
            ..*write
        };
        let written = match change {
            Change::Whole(object) if call.target.verb == "create" => self.create(&write, object),
            change => self.update(&write, change),
        }?;
        if let Some(question) = question {
            self.set_precedent(question, &written);
        }
        Ok(written)
    }

    fn serve_delete(&mut self, call: &Call) -> Result<Response<Body>, Status> {
        let Call { target, kind, .. } = *call;
        match self.delete(kind, target.namespace, target.name, &call.deletion()?)? {
            Deleted::Object(object) => Ok(self.reply(call, 200, &object)),
            Deleted::Gone(uid) => {
                let mut details = kind.subject(target.name).details();
                details["uid"] = uid.to_string().into();
                Ok(body::value(
                    200,
                    &json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "details": details}),
                ))
            }
        }
    }

    fn serve_delete_collection(&mut self, call: &Call) -> Result<Response<Body>, Status> {
        let deletion = call.deletion()?;
        let page = self.list(&call.filter()?, &ListOptions::parse(call.request, false)?)?;
        for object in &page.objects {
            self.delete(call.kind, object.namespace(), object.name(), &deletion)?;
        }
        Ok(body::json(
            200,
            call.shape.list(call.kind, &page, self.now()),
        ))
    }
}

impl Call<'_> {
    fn filter(&self) -> Result<Filter, Status> {
        let option = |name| self.request.option(name).unwrap_or_default();
        let fields = match self.target.name {
            "" => option("fieldSelector"),
            name => &format!("metadata.name={name}"),
        };
        Filter::parse(
            self.kind,
            self.target.namespace,
            option("labelSelector"),
            fields,
        )
    }

    fn deletion(&self) -> Result<Deletion, Status> {
        let options = if self.request.body.is_empty() {
            Value::Null
        } else {
            self.request.object()?.value
        };
        Deletion::parse(self.request, &options)
    }

    fn patch(&self) -> Result<(Change, Vec<String>), Status> {
        const JSON: &str = "application/json-patch+json";
        const MERGE: &str = "application/merge-patch+json";
        const APPLY: &str = "application/apply-patch+yaml";
        const STRATEGIC: &str = "application/strategic-merge-patch+json";

        let (request, force) = (self.request, self.request.flag("force"));
        let refuse = |cause| Err(Status::invalid(Subject::options("PatchOptions"), &[cause]));
        let change = match request.content_type() {
            APPLY if request.option("fieldManager").is_none_or(str::is_empty) => {
                return refuse(Cause::required(
                    "fieldManager",
                    "is required for apply patch",
                ));
            }
            APPLY => {
                let Decoded { value, duplicates } = request.yaml()?;
                return Ok((
                    Change::Apply {
                        config: value,
                        force: force == Some(true),
                    },
                    duplicates,
                ));
            }
            JSON => Change::JsonPatch,
            MERGE => Change::MergePatch,
            STRATEGIC if !self.kind.is_custom => Change::Strategic,
            _ if self.kind.is_custom => {
                return Err(unsupported_media(&[JSON, MERGE, APPLY].join(", ")));
            }
            _ => {
                return Err(unsupported_media(
                    &[JSON, MERGE, APPLY, STRATEGIC].join(", "),
                ));
            }
        };
        if force.is_some() {
            return refuse(Cause::forbidden(
                "force",
                "may not be specified for non-apply patch",
            ));
        }
        let Decoded { value, duplicates } = request.json()?;
        Ok((change(value), duplicates))
    }
}

fn into_yaml(mut response: Response<Body>) -> Result<Response<Body>, Status> {
    let Body::Whole(json) = response.body() else {
        return Err(Status::new(
            406,
            "only the following media types are accepted: application/json",
        ));
    };
    let value =
        serde_json::from_slice(json).map_err(|error| Status::new(500, error.to_string()))?;
    *response.body_mut() = Body::Whole(yaml::to_string(&value).into());
    response.headers_mut().insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static("application/yaml"),
    );
    Ok(response)
}
