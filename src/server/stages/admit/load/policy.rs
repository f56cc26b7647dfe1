//! The server's rules for a ValidatingAdmissionPolicy.

use k8s_openapi::api::admissionregistration::v1 as api;

use super::reader::Reader;
use crate::cel::{self, Type, names};
use crate::document::{Code, KeyPath, Problem};
use crate::server::admit::environment::{Role, Scope, compile};
use crate::server::admit::policy::{Expression, Policy, Reason, Validation};
use crate::server::group_version::GroupVersionKind;

const MAX_CONDITIONS: usize = 64;
const MAX_ANNOTATIONS: usize = 20;
const MAX_ANNOTATION_SOURCE_BYTES: usize = 5 << 10;

fn in_spec(key: &str) -> KeyPath {
    ["spec", key].into()
}

impl Reader<'_> {
    pub(super) fn policy(&mut self) -> Option<Policy> {
        let typed: api::ValidatingAdmissionPolicy =
            self.typed("admissionregistration.v1.ValidatingAdmissionPolicy")?;
        let (name, spec) = (self.name(&typed.metadata), typed.spec.unwrap_or_default());
        let constraints = spec.match_constraints.as_ref();
        if self.require(&in_spec("matchConstraints"), constraints.is_some()) {
            self.require(
                &in_spec("matchConstraints").key("resourceRules"),
                constraints.is_some_and(|c| c.resource_rules.is_some()),
            );
        }
        self.require(
            &in_spec("validations"),
            spec.validations.is_some() || spec.audit_annotations.is_some(),
        );
        let mut scope = Scope::new(self.profile);
        scope.has_params = spec.param_kind.is_some();
        scope.variables = spec.variables.as_ref().map(|_| Vec::new());
        let validations = spec.validations.unwrap_or_default();
        let mut policy = Policy {
            reads_client: false,
            origin: self.document.origin.clone(),
            bindings: Vec::new(),
            criteria: self.criteria(&in_spec("matchConstraints"), constraints),
            ignores_errors: self.choose(
                &in_spec("failurePolicy"),
                spec.failure_policy.as_deref(),
                [("Fail", false), ("Ignore", true)],
            ),
            param_kind: spec.param_kind.map(|kind| self.param_kind(kind)),
            conditions: self.conditions(&spec.match_conditions.unwrap_or_default(), &scope),
            variables: self.variables(&spec.variables.unwrap_or_default(), &mut scope),
            validations: validations
                .iter()
                .enumerate()
                .filter_map(|(index, one)| self.validation(index, one, &scope))
                .collect(),
            annotations: self.annotations(
                &name,
                &spec.audit_annotations.unwrap_or_default(),
                &scope,
            ),
            name,
        };
        let reads_client = policy
            .expressions()
            .any(|one| one.program.selects("managedFields") || one.program.selects("fieldManager"));
        policy.reads_client = reads_client;
        Some(policy)
    }

    fn expression(
        &mut self,
        role: Role,
        name: &str,
        path: KeyPath,
        source: &str,
        scope: &Scope,
    ) -> Option<Expression> {
        if !self.require(&path, !source.trim().is_empty()) {
            return None;
        }
        let origin = self.document.origin.clone();
        let program = compile(source, role, scope).map_err(|errors| {
            self.errors.extend(errors.into_iter().map(|error| {
                Problem {
                    help: error.help,
                    ..Problem::error(Code::InvalidExpression, error.message)
                        .at(origin.within(&path, source, error.span))
                }
            }));
        });
        Some(Expression {
            role,
            name: name.to_owned(),
            program: program.ok()?,
            origin,
            path,
        })
    }

    fn param_kind(&mut self, given: api::ParamKind) -> GroupVersionKind {
        let (path, api_version) = (in_spec("paramKind"), given.api_version.unwrap_or_default());
        let kind = GroupVersionKind::new(&api_version, &given.kind.unwrap_or_default());
        self.require_valid(
            &path.key("apiVersion"),
            &kind.version,
            names::dns_1035_label,
        );
        if !kind.group.is_empty() {
            self.complain(&path.key("apiVersion"), names::dns_subdomain(&kind.group));
        }
        self.require_valid(
            &path.key("kind"),
            &kind.kind.to_lowercase(),
            names::dns_1035_label,
        );
        kind
    }

    fn limit(&mut self, path: &KeyPath, count: usize, most: usize) {
        if count > most {
            self.invalid(
                path,
                format!("it has {count} entries, and the server takes at most {most}"),
            );
        }
    }

    fn conditions(&mut self, given: &[api::MatchCondition], scope: &Scope) -> Vec<Expression> {
        let list = in_spec("matchConditions");
        self.limit(&list, given.len(), MAX_CONDITIONS);
        self.refuse_duplicates(
            &list,
            Some("name"),
            given.iter().map(|condition| &condition.name),
        );
        let read = |(index, condition): (usize, &api::MatchCondition)| {
            self.require_valid(
                &list.index(index).key("name"),
                &condition.name,
                names::qualified_name,
            );
            self.expression(
                Role::Condition,
                &condition.name,
                list.index(index).key("expression"),
                &condition.expression,
                scope,
            )
        };
        given.iter().enumerate().filter_map(read).collect()
    }

    fn variables(&mut self, given: &[api::Variable], scope: &mut Scope) -> Vec<Expression> {
        let read = |(index, variable): (usize, &api::Variable)| {
            let path = in_spec("variables").index(index);
            if !cel::is_identifier(&variable.name) {
                self.invalid(
                    &path.key("name"),
                    "use letters, digits and `_`, and no reserved word of CEL",
                );
            }
            let found = self.expression(
                Role::Variable,
                &variable.name,
                path.key("expression"),
                &variable.expression,
                scope,
            );
            scope.declare(
                &variable.name,
                found
                    .as_ref()
                    .map_or(&Type::Failed, |found| found.program.result_type()),
            );
            found
        };
        given.iter().enumerate().filter_map(read).collect()
    }

    fn validation(
        &mut self,
        index: usize,
        given: &api::Validation,
        scope: &Scope,
    ) -> Option<Validation> {
        let (path, name) = (in_spec("validations").index(index), index.to_string());
        let test = self.expression(
            Role::Validation,
            &name,
            path.key("expression"),
            &given.expression,
            scope,
        );
        let message = given
            .message
            .as_deref()
            .filter(|text| !text.is_empty())
            .map(str::trim);
        if message.is_some_and(|message| message.is_empty() || message.contains(['\n', '\r'])) {
            self.invalid(&path.key("message"), "a message is one line, and not blank");
        }
        let source = given
            .message_expression
            .as_deref()
            .filter(|text| !text.is_empty());
        let message_expression = source.and_then(|source| {
            self.expression(
                Role::Message,
                &name,
                path.key("messageExpression"),
                source,
                scope,
            )
        });
        let reason = self.choose(
            &path.key("reason"),
            given.reason.as_deref(),
            [
                ("Invalid", Reason::Invalid),
                ("Forbidden", Reason::Forbidden),
                ("RequestEntityTooLarge", Reason::RequestEntityTooLarge),
            ],
        );
        Some(Validation {
            test: test?,
            message: message.map(str::to_owned),
            message_expression,
            reason,
        })
    }

    fn annotations(
        &mut self,
        policy: &str,
        given: &[api::AuditAnnotation],
        scope: &Scope,
    ) -> Vec<Expression> {
        let list = in_spec("auditAnnotations");
        self.limit(&list, given.len(), MAX_ANNOTATIONS);
        self.refuse_duplicates(
            &list,
            Some("key"),
            given.iter().map(|annotation| &annotation.key),
        );
        let read = |(index, annotation): (usize, &api::AuditAnnotation)| {
            let path = list.index(index).key("valueExpression");
            self.complain(
                &list.index(index).key("key"),
                names::qualified_name(&format!("{policy}/{}", annotation.key)),
            );
            if annotation.value_expression.trim().len() > MAX_ANNOTATION_SOURCE_BYTES {
                self.invalid(
                    &path,
                    format!("it must not exceed {MAX_ANNOTATION_SOURCE_BYTES} bytes"),
                );
            }
            self.expression(
                Role::Annotation,
                &annotation.key,
                path,
                &annotation.value_expression,
                scope,
            )
        };
        given.iter().enumerate().filter_map(read).collect()
    }
}
