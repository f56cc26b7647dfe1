//! The stage that asks RBAC whether the user may use the URL. It never sees the body.
//!
//! Follows `k8s.io/apiserver/pkg/endpoints/filters/authorization.go` and
//! `k8s.io/apiserver/pkg/endpoints/handlers/responsewriters/errors.go`.

use super::write::{Passed, Sending, Write};
use crate::cel::{Access, Authorizer, ResourceAccess};
use crate::document::{Code, Problem};
use crate::server::decision::Decision;
use crate::server::rbac::{Rbac, resource_path};
use crate::server::request::{Operation, Request};

pub(super) fn run<'s>(write: &mut Write<'s, '_>) -> Passed<'s> {
    if !write.asking.with_rbac {
        return Ok(());
    }
    let rbac = &write.cluster.rbac;
    let passed = check(&write.request, write.draft.client.sending, rbac);
    if passed.is_err() && !rbac.has_given_bindings() {
        let warning = Problem::warning(
            Code::AssumedRbac,
            "RBAC refuses the request, and only Kubernetes' built-in roles are taken to be bound",
        );
        write
            .outcome
            .assumptions
            .push(warning.help("add your roles and bindings with `--state`"));
    }
    passed
}

pub(super) fn check(request: &Request, sending: Sending, rbac: &Rbac) -> Passed<'static> {
    if request.lacks_plural {
        let message = format!(
            "RBAC goes by the plural, and that of `{}` is not known",
            request.kind.kind
        );
        let problem = Problem::error(Code::UnknownKind, message)
            .help("give its CRD with `--crds` or `--state`");
        return Err(Decision::undecided(problem));
    }
    if sending == Sending::Object {
        let (verb, access) = attributes(request);
        return require(request, verb, &access, rbac);
    }
    require(request, "patch", &request.access(), rbac)?;
    // An apply that finds nothing stored needs both rights.
    if request.operation == Operation::Create {
        require(request, "create", &request.access(), rbac)?;
    }
    Ok(())
}

fn require(request: &Request, verb: &str, access: &ResourceAccess, rbac: &Rbac) -> Passed<'static> {
    if is_allowed(request, verb, Access::Resource(access.clone()), rbac)? {
        return Ok(());
    }
    Err(Decision::RefusedByRbac(forbidden(request, verb, access)))
}

/// Whether the user of `request` may do this.
pub(super) fn is_allowed(
    request: &Request,
    verb: &str,
    access: Access,
    rbac: &Rbac,
) -> Result<bool, Decision<'static>> {
    match rbac.authorize(&request.user.subject(), verb, &access) {
        Ok(decision) => Ok(decision.allowed),
        Err(cause) => {
            let message = format!("cannot authorize {request}: {cause}");
            Err(Decision::undecided(Problem::error(
                Code::Undecided,
                message,
            )))
        }
    }
}

fn attributes(request: &Request) -> (&'static str, ResourceAccess) {
    let mut access = request.access();
    let verb = match request.operation {
        Operation::Delete if request.name.is_empty() => "deletecollection",
        // kubectl opens a stream with POST.
        Operation::Connect => "create",
        other => other.verb(),
    };
    // The URL of a create holds no name.
    if verb == "create" && request.subresource.is_empty() {
        access.name.clear();
        if !request.is_namespaced() {
            access.namespace.clear();
        }
    }
    (verb, access)
}

fn forbidden(request: &Request, verb: &str, access: &ResourceAccess) -> String {
    let name = if access.name.is_empty() {
        String::new()
    } else {
        format!(" {:?}", access.name)
    };
    let scope = match access.namespace.as_str() {
        "" => "at the cluster scope".to_owned(),
        namespace => format!("in the namespace {namespace:?}"),
    };
    let (resource, user) = (request.resource.unversioned(), &request.user.username);
    let (path, group) = (resource_path(access), &access.group);
    format!(
        "{resource}{name} is forbidden: User {user:?} cannot {verb} resource {path:?} \
         in API group {group:?} {scope}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::Asking;
    use crate::server::stages::testing::{create, manifest, pump, server};

    fn refusal(manifest: &str) -> String {
        let asking = Asking {
            with_rbac: true,
            ..Asking::default()
        };
        match create(&server(&[]), manifest, asking).decision {
            Decision::RefusedByRbac(message) => message,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn the_refusal_of_a_create_names_no_object() {
        assert_eq!(
            refusal(&pump("{}")),
            "pumps.example.com is forbidden: User \"mara\" cannot create resource \"pumps\" \
             in API group \"example.com\" in the namespace \"plant\""
        );
        assert!(refusal(&manifest("v1", "Namespace", "{}")).ends_with("at the cluster scope"));
    }

    #[test]
    fn a_delete_with_no_name_is_of_the_collection() {
        let mut request = Request {
            operation: Operation::Delete,
            ..Request::default()
        };
        assert_eq!(attributes(&request).0, "deletecollection");
        request.name = "a".to_owned();
        assert_eq!(attributes(&request).0, "delete");
    }
}
