//! One `audit.k8s.io/v1` event. Most of a log is of no interest, and is only skimmed.
//!
//! Follows `Event` in `k8s.io/apiserver/pkg/apis/audit/v1/types.go`.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;

use super::fields::{Fields, Key};
use super::identity;
use super::query::parameters;
use crate::auditlog::marks::{Failure, Marks};
use crate::auditlog::skim;
use crate::auditlog::write::{Doubt, LoggedBody, Write, connect_kind};
use crate::document::{Code, JsonExt, Problem};
use crate::server::{GroupVersionResource, Operation, User};

/// Whether writes to a resource and subresource are of interest.
pub(in crate::auditlog) type Wanted<'w> = &'w (dyn Fn(&GroupVersionResource, &str) -> bool + Sync);

/// What is known of every event, wanted or not.
#[derive(Clone, Copy, Debug)]
pub(super) struct Head {
    /// `None` when the event has no time, and so cannot be told from another.
    pub(super) request: Option<RequestId>,
    pub(super) stage: Stage,
    pub(super) time: Option<Timestamp>,
}

/// The same at each stage of a request. The audit ID would not do alone, since a client may choose it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct RequestId(pub(super) u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    RequestReceived,
    /// Only a long-running request has it.
    ResponseStarted,
    ResponseComplete,
    Panic,
}

impl Stage {
    pub(super) const ALL: [Self; 4] = [
        Self::RequestReceived,
        Self::ResponseStarted,
        Self::ResponseComplete,
        Self::Panic,
    ];

    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "RequestReceived" => Self::RequestReceived,
            "ResponseStarted" => Self::ResponseStarted,
            "ResponseComplete" => Self::ResponseComplete,
            "Panic" => Self::Panic,
            _ => return None,
        })
    }
}

/// An event, with what is needed of every one already parsed.
pub(super) struct Logged<'a> {
    pub(super) fields: Fields<'a>,
    audit_id: Cow<'a, str>,
    pub(super) stage: Stage,
    verb: Cow<'a, str>,
    stage_timestamp: Cow<'a, str>,
    request_received_timestamp: Cow<'a, str>,
    /// Of a plain read, neither this nor the status is parsed.
    object_ref: Option<ObjectRef<'a>>,
    response_status: Option<ResponseStatus<'a>>,
}

struct ObjectRef<'a> {
    api_group: Cow<'a, str>,
    api_version: Cow<'a, str>,
    resource: Cow<'a, str>,
    subresource: Cow<'a, str>,
    namespace: Cow<'a, str>,
    name: Cow<'a, str>,
}

struct ResponseStatus<'a> {
    code: Option<u16>,
    message: Cow<'a, str>,
}

/// What one event says of its request.
enum Fate {
    Succeeded,
    InDoubt(Doubt),
    /// By an admission policy.
    Denied,
}

impl<'a> Logged<'a> {
    /// `None` for anything but one event.
    pub(super) fn read(text: &'a str) -> Option<Self> {
        Self::of(Fields::of(text)?)
    }

    #[inline]
    pub(super) fn of(fields: Fields<'a>) -> Option<Self> {
        let verb = fields.text(Key::Verb).filter(|verb| !verb.is_empty())?;
        let target = fields
            .json(Key::ObjectRef)
            .filter(|target| !is_plain_read(&verb, target));
        let status = target.and(fields.json(Key::ResponseStatus));
        Some(Self {
            audit_id: fields.text(Key::AuditId).filter(|id| !id.is_empty())?,
            stage: Stage::named(&fields.text(Key::Stage)?)?,
            verb,
            stage_timestamp: fields.text(Key::StageTimestamp)?,
            request_received_timestamp: fields.text(Key::RequestReceivedTimestamp)?,
            object_ref: skim::optional(target, ObjectRef::read)?,
            response_status: skim::optional(status, ResponseStatus::read)?,
            fields,
        })
    }

    /// Empty if it is absent, or is not text.
    fn text(&self, key: Key) -> Cow<'a, str> {
        self.fields.text(key).unwrap_or_default()
    }

    pub(super) fn has_user(&self) -> bool {
        self.fields
            .json(Key::User)
            .is_some_and(|user| user.starts_with('{'))
    }

    pub(super) fn has_target(&self) -> bool {
        self.fields.json(Key::ObjectRef).is_some()
    }

    pub(super) fn head(&self) -> Head {
        Head {
            request: self.request_id(),
            stage: self.stage,
            time: self.time().parse().ok(),
        }
    }

    pub(super) fn is_wanted(&self, wanted: Wanted<'_>) -> bool {
        self.summary()
            .is_some_and(|(target, ..)| wanted(&target.resource(), &target.subresource))
    }

    /// `None` for a read, and for what is known to have failed for any reason but a policy.
    fn summary(&self) -> Option<(&ObjectRef<'a>, Operation, Fate)> {
        let target = self.object_ref.as_ref()?;
        let operation = self.operation(target)?;
        Some((target, operation, self.fate(operation)?))
    }

    /// The server marks a denial only if the binding audits too, and always words it.
    fn denial(&self) -> Option<Failure> {
        let worded = self
            .response_status
            .as_ref()
            .and_then(|status| Failure::worded(&status.message));
        worded.or_else(|| {
            Marks::of(self.fields.json(Key::Annotations))
                .failures
                .into_iter()
                .find(Failure::denies)
        })
    }

    fn time(&self) -> &str {
        if self.stage_timestamp.is_empty() {
            &self.request_received_timestamp
        } else {
            &self.stage_timestamp
        }
    }

    fn request_id(&self) -> Option<RequestId> {
        let received = self.request_received_timestamp.parse::<Timestamp>().ok()?;
        let mut hasher = DefaultHasher::new();
        (&self.audit_id, received, &self.verb).hash(&mut hasher);
        Some(RequestId(hasher.finish()))
    }

    fn code(&self) -> Option<u16> {
        self.response_status.as_ref()?.code
    }

    /// `None` for a read.
    fn operation(&self, target: &ObjectRef<'_>) -> Option<Operation> {
        // Over a WebSocket, its verb is `get`.
        if connect_kind(&target.api_group, &target.resource, &target.subresource).is_some() {
            return Some(Operation::Connect);
        }
        match &*self.verb {
            "create" => Some(Operation::Create),
            "update" | "patch" if self.code() == Some(201) => Some(Operation::Create),
            "update" | "patch" => Some(Operation::Update),
            "delete" | "deletecollection" => Some(Operation::Delete),
            _ => None,
        }
    }

    /// `None` when the request failed, or this stage tells nothing.
    fn fate(&self, operation: Operation) -> Option<Fate> {
        if operation == Operation::Connect {
            return matches!(self.code(), Some(101 | 200..300)).then_some(Fate::Succeeded);
        }
        match (self.stage, self.code()) {
            (Stage::ResponseStarted, _) => None,
            (Stage::RequestReceived, _) | (Stage::ResponseComplete, None) => {
                Some(Fate::InDoubt(Doubt::Unanswered))
            }
            (Stage::Panic, _) | (_, Some(504)) => Some(Fate::InDoubt(Doubt::Interrupted)),
            (_, Some(200..300)) => Some(Fate::Succeeded),
            _ => self.denial().map(|_| Fate::Denied),
        }
    }

    /// An error is a warning, of an event that does not say who made the write.
    pub(super) fn write(&self) -> Option<Result<Write, Problem>> {
        let (target, operation, fate) = self.summary()?;
        let [user, impersonated] =
            [Key::User, Key::ImpersonatedUser].map(|key| self.fields.json(key));
        let Some((real_user, acting)) = requesters(user, impersonated) else {
            let message = format!(
                "the event `{}` names no user, and is skipped",
                self.audit_id
            );
            return Some(Err(Problem::warning(Code::SkippedLine, message)));
        };
        let annotations = self.fields.json(Key::Annotations);
        let (resource, marks) = (target.resource(), Marks::of(annotations));
        let [dry_run, field_manager, field_validation] = parameters(
            &self.text(Key::RequestUri),
            ["dryRun", "fieldManager", "fieldValidation"],
        );
        let lacks_impersonation = self.fields.json(Key::LacksImpersonation) == Some("true");
        let (user, lack) = identity::complete(acting, lacks_impersonation, &marks, annotations);
        let mut write = Write {
            audit_id: self.audit_id.to_string(),
            time: self.time().to_owned(),
            verb: self.verb.to_string(),
            operation,
            resource,
            subresource: target.subresource.to_string(),
            namespace: target.namespace.to_string(),
            name: target.name.to_string(),
            real_user,
            user,
            lack,
            user_agent: self.text(Key::UserAgent).into_owned(),
            is_dry_run: operation != Operation::Connect && dry_run.is_some(),
            field_manager: field_manager.unwrap_or_default(),
            field_validation: field_validation.unwrap_or_default(),
            doubt: match fate {
                Fate::Succeeded | Fate::Denied => None,
                Fate::InDoubt(doubt) => Some(doubt),
            },
            is_truncated: marks.is_truncated || self.has_stand_in_body(),
            denial: matches!(fate, Fate::Denied)
                .then(|| self.denial())
                .flatten(),
            marks,
            request_body: self.body(Key::RequestObject),
            response_body: self.body(Key::ResponseObject),
        };
        complete_name(&mut write);
        if operation == Operation::Delete {
            self.correct_dry_run(&mut write);
        }
        Some(Ok(write))
    }

    fn body(&self, key: Key) -> Option<LoggedBody> {
        self.fields
            .json(key)
            .filter(|text| is_body(text))
            .map(LoggedBody::new)
    }

    /// AKS puts a word in the place of a large one.
    fn has_stand_in_body(&self) -> bool {
        [Key::RequestObject, Key::ResponseObject]
            .into_iter()
            .filter_map(|key| self.fields.json(key))
            .any(|text| !is_body(text))
    }

    /// A delete that has a body takes its options from there alone: see `endpoints/handlers/delete.go`.
    fn correct_dry_run(&self, delete: &mut Write) {
        if let Some(is_dry_run) = delete.marks.is_dry_run {
            delete.is_dry_run = is_dry_run;
            return;
        }
        if let Some(options) = delete.sent() {
            delete.is_dry_run = !options.items_at(&["dryRun"]).is_empty();
            return;
        }
        let may_have_had_body = [Key::Level, Key::MovedLevel]
            .into_iter()
            .any(|key| self.text(key) == "Metadata")
            || delete.is_truncated
            || delete.request_body.is_some();
        if delete.is_dry_run && may_have_had_body {
            delete.doubt.get_or_insert(Doubt::MaybeDryRun);
        }
    }
}

impl<'a> ResponseStatus<'a> {
    #[inline]
    fn read(json: &'a str) -> Option<Self> {
        let [code, message] = skim::pick(json, ["code", "message"])?;
        Some(Self {
            code: skim::optional(skim::given(code), |code| code.parse().ok())?,
            message: skim::text(message)?,
        })
    }
}

impl<'a> ObjectRef<'a> {
    #[inline]
    fn read(json: &'a str) -> Option<Self> {
        let names = [
            "apiGroup",
            "apiVersion",
            "resource",
            "subresource",
            "namespace",
            "name",
        ];
        let [
            api_group,
            api_version,
            resource,
            subresource,
            namespace,
            name,
        ] = skim::pick(json, names)?;
        Some(Self {
            api_group: skim::text(api_group)?,
            api_version: skim::text(api_version)?,
            resource: skim::text(resource)?,
            subresource: skim::text(subresource)?,
            namespace: skim::text(namespace)?,
            name: skim::text(name)?,
        })
    }

    fn resource(&self) -> GroupVersionResource {
        GroupVersionResource {
            group: self.api_group.to_string(),
            version: self.api_version.to_string(),
            resource: self.resource.to_string(),
        }
    }
}

/// A `get` of a subresource may open a connection.
fn is_plain_read(verb: &str, target: &str) -> bool {
    matches!(verb, "get" | "list" | "watch") && !target.contains("subresource")
}

/// The name of who signed in, and whom they acted as.
fn requesters(user: Option<&str>, impersonated: Option<&str>) -> Option<(String, User)> {
    let real: User = serde_json::from_str(user?).ok()?;
    match impersonated.filter(|text| *text != "{}") {
        Some(text) => Some((real.username, serde_json::from_str(text).ok()?)),
        None => Some((real.username.clone(), real)),
    }
}

fn is_body(text: &str) -> bool {
    text.starts_with(['{', '['])
}

/// Only the response shows a generated name. To admission, a Namespace is in itself.
fn complete_name(write: &mut Write) {
    if write.name.is_empty()
        && write.operation == Operation::Create
        && let Some(created) = write.response()
    {
        write.name = created.text_at(&["metadata", "name"]).to_owned();
    }
    if write.is_for_namespace() {
        write.namespace.clone_from(&write.name);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::auditlog::fixture::{event, write};
    use crate::auditlog::read::write_of;

    #[test]
    fn an_event_whose_user_cannot_be_read_is_named() {
        let text = event(json!({"impersonatedUser": "bob"})).to_string();
        assert_eq!(
            Logged::read(&text)
                .unwrap()
                .write()
                .unwrap()
                .unwrap_err()
                .code,
            Code::SkippedLine
        );
    }

    #[test]
    fn a_failure_is_no_write_and_a_timeout_may_be_one() {
        let answered = |code: u16| write_of(&event(json!({"responseStatus": {"code": code}})));
        assert!(answered(403).is_none());
        assert_eq!(answered(201).unwrap().operation, Operation::Create);
        assert_eq!(answered(504).unwrap().doubt, Some(Doubt::Interrupted));
    }

    #[test]
    fn a_dry_run_delete_is_certain_only_where_a_body_would_show() {
        for (mut changes, doubt) in [
            (json!({"level": "Request"}), None),
            (json!({"level": "Metadata"}), Some(Doubt::MaybeDryRun)),
            (
                json!({"level": "Request", "annotations": {"audit.k8s.io/truncated": "true"}}),
                Some(Doubt::MaybeDryRun),
            ),
            (
                json!({"level": "Request", "requestObject": "too big"}),
                Some(Doubt::MaybeDryRun),
            ),
        ] {
            changes["verb"] = "delete".into();
            changes["requestURI"] = "/a?dryRun=All".into();
            assert_eq!(write(changes).doubt, doubt);
        }
    }
}
