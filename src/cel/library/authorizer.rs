//! `authorizer.group(...).resource(...).check(...)`.

use std::fmt::Debug;

use super::Shape::{Bool, Named, Text};
use super::{Cost, Function, Signature, method, scan, size_of};
use crate::cel::error::Error;
use crate::cel::names;
use crate::cel::types::Type;
use crate::cel::value::{Outcome, Value, Value as V};

const AUTHORIZER: &str = "kubernetes.authorization.Authorizer";
const PATH: &str = "kubernetes.authorization.PathCheck";
const GROUP: &str = "kubernetes.authorization.GroupCheck";
const RESOURCE: &str = "kubernetes.authorization.ResourceCheck";
pub(in crate::cel) const DECISION_TYPE: &str = "kubernetes.authorization.Decision";
const NARROW: &[Signature] = &[(&[Named(RESOURCE), Text], Named(RESOURCE))];
const DECISION: super::Shape = Named(DECISION_TYPE);

pub(super) const FUNCTIONS: &[Function] = &[
    method(
        "path",
        &[(&[Named(AUTHORIZER), Text], Named(PATH))],
        run! {
            [V::Check(check), V::String(path)] if matches!(check.stage, Stage::Start) => check.at(Stage::Path(required(path, "path")?)),
        },
    ),
    method(
        "group",
        &[(&[Named(AUTHORIZER), Text], Named(GROUP))],
        run! {
            [V::Check(check), V::String(group)] if matches!(check.stage, Stage::Start) => check.at(Stage::Group(group.to_string())),
        },
    ),
    method(
        "serviceAccount",
        &[(&[Named(AUTHORIZER), Text, Text], Named(AUTHORIZER))],
        run! {
            [V::Check(check), V::String(namespace), V::String(name)] => check.as_service_account(namespace, name)?,
        },
    ),
    method(
        "resource",
        &[(&[Named(GROUP), Text], Named(RESOURCE))],
        run! {
            [V::Check(check), V::String(resource)] => check.of_resource(required(resource, "resource")?)?,
        },
    ),
    method("subresource", NARROW, |arguments| {
        narrow(arguments, |access, text| access.subresource = text)
    }),
    method("namespace", NARROW, |arguments| {
        narrow(arguments, |access, text| access.namespace = text)
    }),
    method("name", NARROW, |arguments| {
        narrow(arguments, |access, text| access.name = text)
    }),
    selector("fieldSelector"),
    selector("labelSelector"),
    method(
        "check",
        &[
            (&[Named(PATH), Text], DECISION),
            (&[Named(RESOURCE), Text], DECISION),
        ],
        run! {
            [V::Check(check), V::String(verb)] => check.decide(verb)?,
        },
    )
    .cost(Cost::Library(|_, _| 350_000)),
    method(
        "allowed",
        &[(&[DECISION], Bool)],
        run!([V::Decision(decision)] => decision.allowed),
    ),
    method(
        "reason",
        &[(&[DECISION], Text)],
        run!([V::Decision(decision)] => V::text(&decision.reason)),
    ),
    // RBAC reports its faults in the reason, never as an error.
    method(
        "errored",
        &[(&[DECISION], Bool)],
        run!([V::Decision(_)] => false),
    ),
    method(
        "error",
        &[(&[DECISION], Text)],
        run!([V::Decision(_)] => ""),
    ),
];

/// RBAC takes no notice of a selector, but it is paid for.
const fn selector(name: &'static str) -> Function {
    method(name, NARROW, |arguments| narrow(arguments, |_, _| {}))
        .since(32)
        .cost(Cost::Library(|arguments, _| {
            let length = size_of(arguments, 1);
            10 + scan(length) + 50 * length.div_ceil(2)
        }))
}

pub(crate) trait Authorizer: Debug + Sync {
    fn authorize(&self, subject: &Subject, verb: &str, access: &Access) -> Result<Decision, Error>;
}

#[derive(Clone, Debug)]
pub(crate) struct Subject {
    pub(crate) name: String,
    pub(crate) groups: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Access {
    Path(String),
    Resource(ResourceAccess),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ResourceAccess {
    pub(crate) group: String,
    pub(crate) resource: String,
    pub(crate) subresource: String,
    pub(crate) namespace: String,
    pub(crate) name: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Decision {
    pub(crate) allowed: bool,
    pub(crate) reason: String,
}

/// A question for the authorizer, as far as the expression has built it.
#[derive(Clone, Debug)]
pub(crate) struct Check<'a> {
    authorizer: &'a dyn Authorizer,
    subject: Subject,
    stage: Stage,
}

#[derive(Clone, Debug)]
enum Stage {
    Start,
    Path(String),
    Group(String),
    Resource(ResourceAccess),
}

impl<'a> Check<'a> {
    pub(crate) const AUTHORIZER_TYPE: Type = Type::Named(AUTHORIZER);
    pub(crate) const RESOURCE_TYPE: Type = Type::Named(RESOURCE);

    /// The value of `authorizer` or, with a resource, of `authorizer.requestResource`.
    pub(crate) fn start(
        authorizer: &'a dyn Authorizer,
        subject: Subject,
        resource: Option<ResourceAccess>,
    ) -> Value<'a> {
        V::Check(
            Self {
                authorizer,
                subject,
                stage: resource.map_or(Stage::Start, Stage::Resource),
            }
            .into(),
        )
    }

    pub(in crate::cel) fn type_name(&self) -> &'static str {
        match self.stage {
            Stage::Start => AUTHORIZER,
            Stage::Path(_) => PATH,
            Stage::Group(_) => GROUP,
            Stage::Resource(_) => RESOURCE,
        }
    }

    fn at(&self, stage: Stage) -> Value<'a> {
        V::Check(
            Self {
                authorizer: self.authorizer,
                subject: self.subject.clone(),
                stage,
            }
            .into(),
        )
    }

    /// The server leaves `system:authenticated` out here.
    fn as_service_account(&self, namespace: &str, name: &str) -> Outcome<'a> {
        if !names::dns_subdomain(name).is_empty() {
            return Err(Error::bad_argument("Invalid service account name"));
        }
        if !names::dns_label(namespace).is_empty() {
            return Err(Error::bad_argument("Invalid service account namespace"));
        }
        let groups = vec![
            "system:serviceaccounts".to_owned(),
            format!("system:serviceaccounts:{namespace}"),
        ];
        Ok(Self::start(
            self.authorizer,
            Subject {
                name: format!("system:serviceaccount:{namespace}:{name}"),
                groups,
            },
            None,
        ))
    }

    fn of_resource(&self, resource: String) -> Outcome<'a> {
        let Stage::Group(group) = &self.stage else {
            return Err(Error::no_such_overload());
        };
        Ok(self.at(Stage::Resource(ResourceAccess {
            group: group.clone(),
            resource,
            ..ResourceAccess::default()
        })))
    }

    fn decide(&self, verb: &str) -> Outcome<'a> {
        let access = match &self.stage {
            Stage::Path(path) => Access::Path(path.clone()),
            Stage::Resource(resource) => Access::Resource(resource.clone()),
            Stage::Start | Stage::Group(_) => return Err(Error::no_such_overload()),
        };
        Ok(V::Decision(
            self.authorizer
                .authorize(&self.subject, verb, &access)?
                .into(),
        ))
    }
}

fn required(text: &str, what: &str) -> Result<String, Error> {
    if text.trim().is_empty() {
        Err(Error::bad_argument(format!("{what} must not be empty")))
    } else {
        Ok(text.to_owned())
    }
}

fn narrow<'a>(arguments: &[Value<'a>], set: fn(&mut ResourceAccess, String)) -> Outcome<'a> {
    let [V::Check(check), V::String(text)] = arguments else {
        return Err(Error::no_such_overload());
    };
    let Stage::Resource(mut access) = check.stage.clone() else {
        return Err(Error::no_such_overload());
    };
    set(&mut access, text.to_string());
    Ok(check.at(Stage::Resource(access)))
}
