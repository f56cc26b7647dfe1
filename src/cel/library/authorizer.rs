//! `authorizer.group(...).resource(...).check(...)`.
//!
//! Follows `k8s.io/apiserver/pkg/cel/library/authz.go`.

use super::cost::{scan, size_of};
use crate::cel::authorizer::{Check, ResourceAccess, Stage, Subject};
use crate::cel::error::Error;
use crate::cel::function::Shape::{self, Bool, Named, Text};
use crate::cel::function::{Cost, Function, Signature, method};
use crate::cel::value::{Outcome, Value, Value as V};
use crate::cel::{names, type_names};

const AUTHORIZER: Shape = Named(type_names::AUTHORIZER);
const PATH: Shape = Named(type_names::PATH_CHECK);
const GROUP: Shape = Named(type_names::GROUP_CHECK);
const RESOURCE: Shape = Named(type_names::RESOURCE_CHECK);
const NARROW: &[Signature] = &[(&[RESOURCE, Text], RESOURCE)];
const DECISION: Shape = Named(type_names::DECISION);
/// The server sets it so that one expression can afford two checks.
const CHECK_COST: u64 = 350_000;

pub(super) const FUNCTIONS: &[Function] = &[
    method(
        "path",
        &[(&[AUTHORIZER, Text], PATH)],
        run!([V::Check(check), V::String(path)] => of_path(check, path)?),
    ),
    method(
        "group",
        &[(&[AUTHORIZER, Text], GROUP)],
        run!([V::Check(check), V::String(group)] => of_group(check, group)?),
    ),
    method(
        "serviceAccount",
        &[(&[AUTHORIZER, Text, Text], AUTHORIZER)],
        run! {
            [V::Check(check), V::String(namespace), V::String(name)] => {
                as_service_account(check, namespace, name)?
            },
        },
    ),
    method(
        "resource",
        &[(&[GROUP, Text], RESOURCE)],
        run!([V::Check(check), V::String(resource)] => of_resource(check, resource)?),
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
        &[(&[PATH, Text], DECISION), (&[RESOURCE, Text], DECISION)],
        run! {
            [V::Check(check), V::String(verb)] => V::Decision(check.decide(verb)?.into()),
        },
    )
    .cost(Cost::Library(|_, _| CHECK_COST)),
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
        .cost(Cost::Library(selector_cost))
}

/// A list, and a struct for each of the most requirements that the text could hold.
fn selector_cost(arguments: &[Value<'_>], _: &Outcome<'_>) -> u64 {
    let length = size_of(arguments, 1);
    10 + scan(length) + 50 * length.div_ceil(2)
}

fn required(text: &str, what: &str) -> Result<String, Error> {
    if text.trim().is_empty() {
        Err(Error::bad_argument(format!("{what} must not be empty")))
    } else {
        Ok(text.to_owned())
    }
}

fn of_path<'a>(check: &Check<'a>, path: &str) -> Result<Check<'a>, Error> {
    let Stage::Start = check.stage else {
        return Err(Error::no_such_overload());
    };
    Ok(check.at(Stage::Path(required(path, "path")?)))
}

fn of_group<'a>(check: &Check<'a>, group: &str) -> Result<Check<'a>, Error> {
    let Stage::Start = check.stage else {
        return Err(Error::no_such_overload());
    };
    Ok(check.at(Stage::Group(group.to_owned())))
}

fn of_resource<'a>(check: &Check<'a>, resource: &str) -> Result<Check<'a>, Error> {
    let resource = required(resource, "resource")?;
    let Stage::Group(group) = &check.stage else {
        return Err(Error::no_such_overload());
    };
    let access = ResourceAccess {
        group: group.clone(),
        resource,
        ..ResourceAccess::default()
    };
    Ok(check.at(Stage::Resource(access)))
}

/// The server leaves `system:authenticated` out here.
fn as_service_account<'a>(
    check: &Check<'a>,
    namespace: &str,
    name: &str,
) -> Result<Check<'a>, Error> {
    if !names::dns_subdomain(name).is_empty() {
        return Err(Error::bad_argument("Invalid service account name"));
    }
    if !names::dns_label(namespace).is_empty() {
        return Err(Error::bad_argument("Invalid service account namespace"));
    }
    let account = Subject {
        name: format!("system:serviceaccount:{namespace}:{name}"),
        groups: vec![
            "system:serviceaccounts".to_owned(),
            format!("system:serviceaccounts:{namespace}"),
        ],
    };
    Ok(Check::new(check.authorizer, account))
}

fn narrow<'a>(arguments: &[Value<'a>], set: fn(&mut ResourceAccess, String)) -> Outcome<'a> {
    let [V::Check(check), V::String(text)] = arguments else {
        return Err(Error::no_such_overload());
    };
    let Stage::Resource(mut access) = check.stage.clone() else {
        return Err(Error::no_such_overload());
    };
    set(&mut access, text.to_string());
    Ok(check.at(Stage::Resource(access)).into())
}

#[cfg(test)]
mod tests {
    use crate::cel::testing::{answer, assert_answers};

    #[test]
    fn a_check_reaches_the_authorizer_as_it_was_built() {
        assert_answers(&[
            ("authorizer.path('/livez').check('get').allowed()", "true"),
            (
                "authorizer.group('g').resource('r').namespace('n').check('list').reason()",
                "'mara list r.g in n'",
            ),
            (
                "authorizer.serviceAccount('a', 'b').path('/').check('get').reason()",
                "'system:serviceaccount:a:b get /'",
            ),
            (
                "authorizer.group('').resource(' ')",
                "error: resource must not be empty",
            ),
        ]);
    }

    #[test]
    fn one_expression_can_afford_two_checks() {
        let check = "authorizer.path('/').check('get').allowed()";
        assert_eq!(answer(&[check; 2].join(" && ")), "true");
        assert!(answer(&[check; 3].join(" && ")).ends_with("cost limit exceeded"));
    }
}
