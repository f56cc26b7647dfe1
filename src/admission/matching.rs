//! Whether a policy or a binding applies to a request.

use super::dispatch::Context;
use super::outcome::Undecided;
use crate::kubernetes::{GroupVersionResource, NAMESPACE_NAME_LABEL, Operation, Request, Selector, Served};

#[derive(Debug, Default)]
pub(super) struct Criteria {
    pub(super) namespaces: Selector,
    pub(super) objects: Selector,
    /// None, as a binding may have, matches everything.
    pub(super) rules: Vec<Rule>,
    pub(super) exclusions: Vec<Rule>,
    pub(super) is_exact: bool,
}

#[derive(Debug)]
pub(super) struct Rule {
    pub(super) operations: Vec<String>,
    pub(super) groups: Vec<String>,
    pub(super) versions: Vec<String>,
    /// Resource and subresource, sorted.
    pub(super) resources: Vec<(String, String)>,
    pub(super) names: Vec<String>,
    /// `None` for either scope.
    pub(super) is_namespaced: Option<bool>,
}

pub(super) enum Match<'c> {
    /// With the other version, if it matched under one.
    Yes(Option<&'c Served>),
    No(&'static str),
}

fn lists(entries: &[String], wanted: &str) -> bool {
    entries.iter().any(|entry| entry == "*" || entry == wanted)
}

impl Rule {
    fn names_resource(&self, resource: &GroupVersionResource, subresource: &str) -> bool {
        let has = |wanted: (&str, &str)| {
            self.resources.binary_search_by(|(a, b)| (a.as_str(), b.as_str()).cmp(&wanted)).is_ok()
        };
        lists(&self.groups, &resource.group)
            && [&resource.resource, "*"].into_iter().any(|name| has((name, "*")) || has((name, subresource)))
    }

    fn matches_but_for_version(&self, request: &Request, resource: &GroupVersionResource) -> bool {
        self.names_resource(resource, &request.subresource)
            && lists(&self.operations, request.operation.name())
            && self.is_namespaced.is_none_or(|wanted| wanted == request.is_namespaced())
            && (self.names.is_empty() || self.names.contains(&request.name))
    }

    fn matches(&self, request: &Request, resource: &GroupVersionResource) -> bool {
        self.matches_but_for_version(request, resource) && lists(&self.versions, &resource.version)
    }
}

impl Criteria {
    pub(super) fn resources_in<'c>(&'c self, group: &str) -> impl Iterator<Item = &'c str> {
        let rules = self.rules.iter().filter(move |rule| lists(&rule.groups, group));
        rules.flat_map(|rule| rule.resources.iter().map(|(resource, _)| resource.as_str()))
    }

    /// False only when no request on `resource` can match.
    pub(super) fn may_match(&self, resource: &GroupVersionResource, subresource: &str) -> bool {
        resource.resource == "events" || self.rules.iter().any(|rule| rule.names_resource(resource, subresource))
    }

    /// The rules go first, which changes no answer and reads the selectors only where they matter.
    pub(super) fn apply<'c>(&self, context: &Context<'c, '_>) -> Result<Match<'c>, Undecided> {
        let found = if self.rules.is_empty() { Match::Yes(None) } else { self.search(&self.rules, context)? };
        if matches!(found, Match::No(_)) {
            return Ok(found);
        }
        if matches!(self.search(&self.exclusions, context)?, Match::Yes(_)) {
            return Ok(Match::No("an exclude rule matches"));
        }
        match (self.selects_object(context.request), self.selects_namespace(context)) {
            (_, Ok(false)) => Ok(Match::No("its namespaceSelector does not match")),
            (Ok(false), _) => Ok(Match::No("its objectSelector does not match")),
            (object, namespace) => object.and(namespace).map(|_| found),
        }
    }

    fn search<'c>(&self, rules: &[Rule], context: &Context<'c, '_>) -> Result<Match<'c>, Undecided> {
        let request = context.request;
        if rules.iter().any(|rule| rule.matches(request, &request.resource)) {
            return Ok(Match::Yes(None));
        }
        let no_rule = Match::No("no resource rule matches");
        let is_near = rules.iter().any(|rule| rule.matches_but_for_version(request, &request.resource));
        if self.is_exact || !is_near && request.resource.resource != "events" {
            return Ok(no_rule);
        }
        let Some(others) = context.cluster.kinds.equivalents(&request.resource, &request.subresource) else {
            let resource = request.resource.unversioned();
            let cause =
                format!("a rule names another version of `{resource}`, and only its CRD says whether that is served");
            return if is_near { Err(Undecided(cause)) } else { Ok(no_rule) };
        };
        let found = rules.iter().find_map(|rule| others.iter().find(|other| rule.matches(request, &other.resource)));
        Ok(found.map_or(no_rule, |other| Match::Yes(Some(other))))
    }

    fn selects_object(&self, request: &Request) -> Result<bool, Undecided> {
        if self.objects.is_empty() {
            return Ok(true);
        }
        let bodies =
            [&request.object, &request.old_object].into_iter().filter(|body| body.json.get("metadata").is_some());
        let answers: Vec<_> = bodies.map(|body| self.objects.matches_body(body)).collect();
        match answers.iter().find_map(|answer| answer.err()) {
            _ if answers.iter().any(|answer| matches!(answer, Ok(true))) => Ok(true),
            Some(unseen) => Err(unseen.into()),
            None => Ok(false),
        }
    }

    fn selects_namespace(&self, context: &Context<'_, '_>) -> Result<bool, Undecided> {
        let request = context.request;
        if self.namespaces.is_empty() || request.namespace.is_empty() && !request.is_for_namespace() {
            return Ok(true);
        }
        let namespace = match request.operation {
            Operation::Create | Operation::Update if request.is_for_namespace() && request.subresource.is_empty() => {
                &request.object
            }
            _ if request.is_for_namespace() => &request.old_object,
            _ => context.namespace(self.namespaces.reads_more_than(NAMESPACE_NAME_LABEL)),
        };
        Ok(self.namespaces.matches_body(namespace)?)
    }
}
