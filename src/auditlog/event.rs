//! `audit.k8s.io/v1` events. Only a successful write is kept, and its bodies stay text until they are needed.
//!
//! Most of a log is skipped, and sonic-rs does that in half the time of serde_json.

use std::borrow::Cow;

use serde::Deserialize;
use sonic_rs::LazyValue;
use sonic_rs::error::Category;

use crate::document::{Json, JsonExt};
use crate::server::{GroupVersionResource, Operation, User};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event<'a> {
    #[serde(borrow, default, rename = "auditID")]
    audit_id: Cow<'a, str>,
    #[serde(borrow, default)]
    stage: Cow<'a, str>,
    #[serde(borrow, default)]
    verb: Cow<'a, str>,
    #[serde(borrow, default)]
    kind: Cow<'a, str>,
    #[serde(borrow, default, rename = "requestURI")]
    request_uri: Option<LazyValue<'a>>,
    #[serde(borrow, default)]
    user_agent: Cow<'a, str>,
    #[serde(borrow, default)]
    stage_timestamp: Cow<'a, str>,
    #[serde(borrow, default)]
    request_received_timestamp: Cow<'a, str>,
    #[serde(borrow)]
    user: Option<LazyValue<'a>>,
    #[serde(borrow)]
    impersonated_user: Option<LazyValue<'a>>,
    #[serde(borrow)]
    object_ref: Option<ObjectRef<'a>>,
    response_status: Option<ResponseStatus>,
    #[serde(borrow)]
    request_object: Option<LazyValue<'a>>,
    #[serde(borrow)]
    response_object: Option<LazyValue<'a>>,
    /// Of an EventList.
    #[serde(borrow)]
    items: Option<Vec<Event<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ObjectRef<'a> {
    #[serde(borrow)]
    api_group: Cow<'a, str>,
    #[serde(borrow)]
    api_version: Cow<'a, str>,
    #[serde(borrow)]
    resource: Cow<'a, str>,
    #[serde(borrow)]
    subresource: Cow<'a, str>,
    #[serde(borrow)]
    namespace: Cow<'a, str>,
    #[serde(borrow)]
    name: Cow<'a, str>,
}

#[derive(Deserialize)]
struct ResponseStatus {
    #[serde(default)]
    code: u16,
}

/// A create, update, patch or delete that succeeded.
#[derive(Debug)]
pub(crate) struct Write {
    pub(crate) audit_id: String,
    pub(crate) time: String,
    pub(crate) verb: String,
    pub(crate) operation: Operation,
    pub(crate) resource: GroupVersionResource,
    pub(crate) subresource: String,
    pub(crate) namespace: String,
    /// Empty for a collection, and for a generated name that the log does not show.
    pub(crate) name: String,
    /// As admission saw them: the impersonated user where there is one.
    pub(crate) user: User,
    /// Who signed in.
    pub(crate) real_user: String,
    pub(crate) user_agent: String,
    pub(super) field_manager: String,
    pub(crate) is_dry_run: bool,
    pub(super) request_body: Option<Raw>,
    pub(super) response_body: Option<Raw>,
}

/// JSON as it stood in the log.
#[derive(Clone, Debug)]
pub(super) struct Raw(std::sync::Arc<str>);

impl Raw {
    pub(super) fn parse(&self) -> Json {
        serde_json::from_str(&self.0).unwrap_or_default()
    }

    /// Only the fields that `T` names.
    pub(super) fn read<'r, T: Deserialize<'r>>(&'r self) -> Option<T> {
        sonic_rs::from_str(&self.0).ok()
    }
}

impl From<&Json> for Raw {
    fn from(json: &Json) -> Self {
        Self(json.to_string().into())
    }
}

/// Whether writes to a resource and subresource are of interest.
pub(super) type Wanted<'w> = &'w (dyn Fn(&GroupVersionResource, &str) -> bool + Sync);

/// How many events a line holds, and the wanted writes among them. The error says why it is no event.
pub(super) fn parse(bytes: &[u8], wanted: Wanted<'_>) -> Result<(usize, Vec<Write>), &'static str> {
    let text = std::str::from_utf8(bytes).map_err(|_| "is not UTF-8")?;
    let event: Event<'_> = sonic_rs::from_str(text).map_err(|error| match error.classify() {
        Category::Eof => "is cut short",
        Category::TypeUnmatched => NOT_AN_EVENT,
        _ if text.starts_with('{') => "is cut short, or is not JSON",
        _ => "is not JSON",
    })?;
    let events = if event.kind == "EventList" {
        event.items.as_deref().unwrap_or_default()
    } else {
        std::slice::from_ref(&event)
    };
    let writes = events
        .iter()
        .filter_map(|event| event.write(wanted).transpose())
        .collect::<Result<_, _>>()?;
    Ok((events.len(), writes))
}

const NOT_AN_EVENT: &str = "is not an audit event";

impl Event<'_> {
    /// A request is logged at several stages, and only the last says whether it succeeded.
    fn write(&self, wanted: Wanted<'_>) -> Result<Option<Write>, &'static str> {
        if self.audit_id.is_empty() || self.stage.is_empty() || self.verb.is_empty() {
            return Err(NOT_AN_EVENT);
        }
        let code = self
            .response_status
            .as_ref()
            .map_or(0, |status| status.code);
        let operation = match (&*self.verb, code) {
            ("create", _) | ("update" | "patch", 201) => Operation::Create,
            ("update" | "patch", _) => Operation::Update,
            ("delete" | "deletecollection", _) => Operation::Delete,
            _ => return Ok(None),
        };
        let Some(target) = self
            .object_ref
            .as_ref()
            .filter(|_| self.stage == "ResponseComplete" && (200..300).contains(&code))
        else {
            return Ok(None);
        };
        let resource = GroupVersionResource {
            group: target.api_group.to_string(),
            version: target.api_version.to_string(),
            resource: target.resource.to_string(),
        };
        if !wanted(&resource, &target.subresource) {
            return Ok(None);
        }
        let real: User = read(self.user.as_ref()).ok_or(NOT_AN_EVENT)?;
        let uri: String = read(self.request_uri.as_ref()).unwrap_or_default();
        let parameter = |name: &str| {
            uri.split(['?', '&'])
                .skip(1)
                .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
        };
        let body = |raw: Option<&LazyValue<'_>>| read::<Json>(raw).unwrap_or_default();
        // A delete that has a body takes its options from there alone.
        let is_dry_run = match body(
            self.request_object
                .as_ref()
                .filter(|_| operation == Operation::Delete),
        ) {
            Json::Null => parameter("dryRun").is_some(),
            options => !options.items_at(&["dryRun"]).is_empty(),
        };
        let name = match &*target.name {
            "" if operation == Operation::Create => body(self.response_object.as_ref())
                .text_at(&["metadata", "name"])
                .to_owned(),
            name => name.to_owned(),
        };
        let time = if self.stage_timestamp.is_empty() {
            &self.request_received_timestamp
        } else {
            &self.stage_timestamp
        };
        Ok(Some(Write {
            audit_id: self.audit_id.to_string(),
            time: time.to_string(),
            verb: self.verb.to_string(),
            subresource: target.subresource.to_string(),
            namespace: if resource.is("", "namespaces") {
                name.clone()
            } else {
                target.namespace.to_string()
            },
            real_user: real.username.clone(),
            user: read(self.impersonated_user.as_ref()).unwrap_or(real),
            user_agent: self.user_agent.to_string(),
            field_manager: parameter("fieldManager").unwrap_or_default().to_owned(),
            request_body: self
                .request_object
                .as_ref()
                .map(|raw| Raw(raw.as_raw_str().into())),
            response_body: self
                .response_object
                .as_ref()
                .map(|raw| Raw(raw.as_raw_str().into())),
            operation,
            resource,
            name,
            is_dry_run,
        }))
    }
}

fn read<'r, T: Deserialize<'r>>(raw: Option<&'r LazyValue<'_>>) -> Option<T> {
    serde_json::from_str(raw?.as_raw_str()).ok()
}

impl Write {
    /// `plural.group`, with any subresource.
    pub(crate) fn resource_name(&self) -> String {
        format!("{}/{}", self.resource.unversioned(), self.subresource)
            .trim_end_matches('/')
            .to_owned()
    }

    /// The program, without its platform.
    pub(crate) fn client(&self) -> &str {
        self.user_agent.split(' ').next().unwrap_or_default()
    }
}
