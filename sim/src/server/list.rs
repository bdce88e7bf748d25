//! Lists, and the options that they share with watches.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Request, Server};
use crate::{
    status::{Cause, Status, Subject},
    storage::{Filter, Object},
};

const MATCH: &str = "resourceVersionMatch";

pub(super) struct ListOptions {
    /// Zero for any.
    pub version: u64,
    pub send_initial_events: Option<bool>,
    pub allows_bookmarks: bool,
    pub timeout_seconds: u64,
    is_exact: bool,
    limit: usize,
    resume: Option<Continue>,
}

/// Where the next page starts.
#[derive(Serialize, Deserialize)]
struct Continue {
    rv: u64,
    start: String,
    /// How many objects follow, if no selector hides any. Carried along so that they are counted once.
    remaining: Option<usize>,
}

pub(super) struct Page {
    pub objects: Vec<Object>,
    /// The list's `metadata`, in JSON.
    pub metadata: String,
}

impl ListOptions {
    pub fn parse(request: &Request, is_watch: bool) -> Result<Self, Status> {
        let text = |name| request.option(name).unwrap_or_default();
        let number = |name| match text(name) {
            "" => Ok(0),
            text => text
                .parse::<i64>()
                .map(|number| number.max(0).unsigned_abs())
                .map_err(|_| Status::bad_request(format!("{name}: invalid number {text:?}"))),
        };
        let (version, version_match, token) =
            (text("resourceVersion"), text(MATCH), text("continue"));
        let send_initial_events = request.flag("sendInitialEvents");
        let has_match = !version_match.is_empty();
        let refusals = [
            (
                is_watch && send_initial_events.is_some() && version_match != "NotOlderThan",
                MATCH,
                "sendInitialEvents requires setting resourceVersionMatch to NotOlderThan",
            ),
            (
                is_watch && has_match && send_initial_events.is_none(),
                MATCH,
                "resourceVersionMatch is forbidden for watch unless sendInitialEvents is provided",
            ),
            (
                !is_watch && has_match && version.is_empty(),
                MATCH,
                "resourceVersionMatch is forbidden unless resourceVersion is provided",
            ),
            (
                has_match && !token.is_empty(),
                MATCH,
                "resourceVersionMatch is forbidden when continue is provided",
            ),
            (
                !is_watch && version_match == "Exact" && version == "0",
                MATCH,
                "resourceVersionMatch \"exact\" is forbidden for resourceVersion \"0\"",
            ),
            (
                !is_watch && send_initial_events.is_some(),
                "sendInitialEvents",
                "sendInitialEvents is forbidden for list",
            ),
        ];
        let refusals = refusals.into_iter().filter(|(applies, ..)| *applies);
        let mut causes: Vec<_> = refusals
            .map(|(_, field, why)| Cause::forbidden(field, why))
            .collect();
        let matches: &[&str] = if is_watch {
            &["NotOlderThan"]
        } else {
            &["Exact", "NotOlderThan", ""]
        };
        if has_match && !matches.contains(&version_match) {
            causes.push(Cause::unsupported(MATCH, &version_match.into(), matches));
        }
        Status::check(Subject::options("ListOptions"), &causes)?;
        let (version, limit) = (number("resourceVersion")?, number("limit")?);
        if !token.is_empty() && version != 0 {
            return Err(Status::bad_request(
                "specifying resource version is not allowed when using continue",
            ));
        }
        Ok(Self {
            version,
            send_initial_events,
            allows_bookmarks: request.flag("allowWatchBookmarks") == Some(true),
            timeout_seconds: number("timeoutSeconds")?,
            is_exact: version != 0 && (version_match == "Exact" || !has_match && limit != 0),
            // The watch cache, which answers for the version "0", does not page.
            limit: if limit == 0 || text("resourceVersion") == "0" && token.is_empty() {
                usize::MAX
            } else {
                limit as usize
            },
            resume: (!token.is_empty())
                .then(|| Continue::decode(token))
                .transpose()?,
        })
    }

    pub fn check_not_ahead_of(&self, current: u64) -> Result<(), Status> {
        if self.version <= current {
            return Ok(());
        }
        let message = format!(
            "Timeout: Too large resource version: {}, current: {current}",
            self.version
        );
        let cause =
            json!({"reason": "ResourceVersionTooLarge", "message": "Too large resource version"});
        Err(Status::new(504, message)
            .with_details(json!({"causes": [cause], "retryAfterSeconds": 1})))
    }
}

impl Continue {
    fn decode(token: &str) -> Result<Self, Status> {
        let json = BASE64_URL_SAFE_NO_PAD.decode(token).unwrap_or_default();
        serde_json::from_slice(&json)
            .map_err(|_| Status::bad_request("invalid continue token: continue key is not valid"))
    }

    fn encode(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(json!(self).to_string())
    }
}

impl Server<'_> {
    pub(super) fn list(&self, filter: &Filter, options: &ListOptions) -> Result<Page, Status> {
        options.check_not_ahead_of(self.cluster.version)?;
        let (version, after) = match &options.resume {
            Some(resume) => (resume.rv, resume.start.as_str()),
            None if options.is_exact => (options.version, ""),
            None => (self.cluster.version, ""),
        };
        let mut page = Page {
            objects: Vec::new(),
            metadata: format!("{{\"resourceVersion\":\"{version}\"}}"),
        };
        let Some(store) = self.cluster.stores.get(&filter.kind.store) else {
            return Ok(page);
        };
        let mut matching = store
            .list_at(version, filter, after)?
            .filter(|object| filter.matches(object));
        page.objects.extend(
            matching
                .by_ref()
                .take(options.limit)
                .map(|object| filter.kind.present(object)),
        );
        if let (Some(last), Some(_)) = (page.objects.last(), matching.next()) {
            let counted = options
                .resume
                .as_ref()
                .and_then(|resume| resume.remaining?.checked_sub(page.objects.len()));
            let resume = Continue {
                remaining: (!filter.has_selector())
                    .then(|| counted.unwrap_or_else(|| 1 + matching.count())),
                rv: version,
                start: last.content.key.to_string(),
            };
            let mut metadata =
                json!({"resourceVersion": version.to_string(), "continue": resume.encode()});
            if let Some(remaining) = resume.remaining {
                metadata["remainingItemCount"] = remaining.into();
            }
            page.metadata = metadata.to_string();
        }
        Ok(page)
    }
}
