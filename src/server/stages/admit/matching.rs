//! Whether a policy or a binding applies to a request.

use super::context::Context;
use super::criteria::{Criteria, Rule};
use crate::cel::{Unknown, Unseen};
use crate::server::namespace::NAME_LABEL;
use crate::server::request::{Operation, Request};
use crate::server::served::Served;

pub(super) enum Match<'c> {
    /// With the other version, if it matched under one.
    Yes(Option<&'c Served>),
    No(&'static str),
}

impl Criteria {
    /// The rules go first, which changes no answer and reads the selectors only where they matter.
    pub(super) fn apply<'c>(&self, context: &Context<'c, '_>) -> Result<Match<'c>, Unknown> {
        let found = if self.rules.is_empty() {
            Match::Yes(None)
        } else {
            self.search(&self.rules, context)?
        };
        if matches!(found, Match::No(_)) {
            return Ok(found);
        }
        if matches!(self.search(&self.exclusions, context)?, Match::Yes(_)) {
            return Ok(Match::No("an exclude rule matches"));
        }
        match (
            self.selects_object(context.request),
            self.selects_namespace(context),
        ) {
            (_, Ok(false)) => Ok(Match::No("its namespaceSelector does not match")),
            (Ok(false), _) => Ok(Match::No("its objectSelector does not match")),
            (object, namespace) => object.and(namespace).map(|_| found),
        }
    }

    fn search<'c>(&self, rules: &[Rule], context: &Context<'c, '_>) -> Result<Match<'c>, Unknown> {
        let request = context.request;
        if rules
            .iter()
            .any(|rule| rule.matches(request, &request.resource))
        {
            return Ok(Match::Yes(None));
        }
        let no_rule = Match::No("no resource rule matches");
        let is_near = rules
            .iter()
            .any(|rule| rule.matches_but_for_version(request, &request.resource));
        if self.is_exact || !is_near && request.resource.resource != "events" {
            return Ok(no_rule);
        }
        let Some(others) = context
            .cluster
            .kinds
            .equivalents(&request.resource, &request.subresource)
        else {
            let resource = request.resource.unversioned();
            let cause = format!(
                "a rule names another version of `{resource}`, and only its CRD says whether that is served"
            );
            return if is_near {
                Err(Unknown::Unseen(cause.into()))
            } else {
                Ok(no_rule)
            };
        };
        let found = rules.iter().find_map(|rule| {
            others
                .iter()
                .find(|other| rule.matches(request, &other.resource))
        });
        Ok(found.map_or(no_rule, |other| Match::Yes(Some(other))))
    }

    fn selects_object(&self, request: &Request) -> Result<bool, Unknown> {
        if self.objects.is_empty() {
            return Ok(true);
        }
        let bodies = [&request.object, &request.old_object]
            .into_iter()
            .filter(|body| body.json.get("metadata").is_some());
        let answers: Vec<_> = bodies.map(|body| self.objects.matches_body(body)).collect();
        match answers.iter().find_map(|answer| answer.err()) {
            _ if answers.iter().any(|answer| matches!(answer, Ok(true))) => Ok(true),
            Some(unseen) => Err(unseen.unknown()),
            None => Ok(false),
        }
    }

    fn selects_namespace(&self, context: &Context<'_, '_>) -> Result<bool, Unknown> {
        let request = context.request;
        if self.namespaces.is_empty() || request.namespace.is_empty() && !request.is_for_namespace()
        {
            return Ok(true);
        }
        let namespace = match request.operation {
            Operation::Create | Operation::Update
                if request.is_for_namespace() && request.subresource.is_empty() =>
            {
                &request.object
            }
            _ if request.is_for_namespace() => &request.old_object,
            _ => context.namespace(self.namespaces.reads_more_than(NAME_LABEL)),
        };
        self.namespaces
            .matches_body(namespace)
            .map_err(Unseen::unknown)
    }
}
