//! Checks a live cluster before enforcement goes on, and proves it afterwards. Only this module uses a network.

mod api;
mod break_glass;
mod crds;
mod drift;
mod objects;
mod operators;
mod probes;
mod reconciler;
mod workloads;
mod writers;

use serde::Serialize;

pub(crate) use api::Connection;
use api::{Api, Asked, Obstacle};

use crate::document::{Json, JsonExt, Problem, Problems, Result};
use crate::inputs::{Inputs, Rendered, Sources};
use crate::kubernetes::{KubeVersion, User};
use crate::policy::Plan;
use crate::values::Action;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Status {
    Pass,
    Warn,
    CouldNotCheck,
    Fail,
}

#[derive(Debug, Serialize)]
pub(crate) struct Check {
    pub(crate) id: &'static str,
    #[serde(flatten)]
    pub(crate) finding: Finding,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Finding {
    pub(crate) status: Status,
    pub(crate) summary: String,
    pub(crate) details: Vec<String>,
    /// A command, values or a manifest.
    pub(crate) mend: Option<String>,
    pub(crate) missing_permission: Option<String>,
}

impl Finding {
    fn pass(summary: impl Into<String>) -> Self {
        Self {
            status: Status::Pass,
            summary: summary.into(),
            details: Vec::new(),
            mend: None,
            missing_permission: None,
        }
    }

    fn new(status: Status, summary: impl Into<String>, mend: impl Into<String>) -> Self {
        Self { status, mend: Some(mend.into()), ..Self::pass(summary) }
    }

    fn forbidden(permission: String) -> Self {
        let finding = Self::new(
            Status::CouldNotCheck,
            format!("you may not {permission}"),
            "grant that, as docs/preflight.md shows",
        );
        Self { missing_permission: Some(permission), ..finding }
    }

    fn with(self, details: impl IntoIterator<Item = String>) -> Self {
        Self { details: details.into_iter().collect(), ..self }
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct Report {
    pub(crate) server: String,
    pub(crate) checks: Vec<Check>,
}

impl Report {
    /// Only a cluster that has gone away ends the run.
    fn add(&mut self, id: &'static str, asked: Asked<Finding>) -> Result<(), Problem> {
        let finding = match asked {
            Ok(finding) => finding,
            Err(Obstacle::Forbidden(permission)) => Finding::forbidden(permission),
            Err(Obstacle::Refused(why)) => {
                Finding::new(Status::CouldNotCheck, why, "run it again once the server is well")
            }
            Err(Obstacle::Unreachable(problem)) => return Err(problem),
        };
        self.checks.push(Check { id, finding });
        Ok(())
    }
}

/// What the checks share.
struct Context<'c> {
    api: &'c Api,
    inputs: &'c Inputs,
    rendered: &'c Rendered,
    plan: &'c Plan,
    objects: Asked<objects::Census>,
}

impl Context<'_> {
    fn objects(&self) -> Asked<&objects::Census> {
        self.objects.as_ref().map_err(Clone::clone)
    }
}

/// The values are taken as if enabled. `stranger` is someone whom the policy should refuse.
pub(crate) fn run(
    mut sources: Sources,
    connection: &Connection,
    stranger: Option<&User>,
    warnings: &mut Problems,
) -> Result<Report> {
    let api = Api::connect(connection)?;
    let mut report = Report { server: api.server.clone(), checks: Vec::new() };
    report.add("server", server(&api, &mut sources.version))?;
    let (live_crds, has_own_crds) = (crds::list(&api), sources.crds.is_given());
    if let (Ok(live), false) = (&live_crds, has_own_crds) {
        sources.crds.inline = crds::as_source(live);
    }
    sources.as_if_enabled = true;
    let inputs = sources.load(warnings)?;
    inputs.require_policy()?;
    let rendered =
        inputs.rendered.as_ref().ok_or_else(|| Problem::error("preflight needs values").help("give them with `-f`"))?;
    let context = Context {
        api: &api,
        inputs: &inputs,
        rendered,
        plan: &rendered.plan,
        objects: objects::census(&api, &inputs, &rendered.plan),
    };
    let installed = drift::installed(&context);
    let is_enforced =
        context.plan.values.action == Action::Deny && installed.as_ref().is_ok_and(|found| !found.is_empty());
    if context.plan.class_gates().next().is_some() {
        report.add("crds", live_crds.map(|live| crds::check(context.plan, &live, has_own_crds)))?;
        report.add("reconciler-account", reconciler::account(&context))?;
        report.add("reconciler-controller", reconciler::controller(&context))?;
        report.add("reconciler-rbac", reconciler::rbac(&context))?;
        report.add("real-writer", writers::real_writer(&context))?;
        report.add("field-managers", context.objects().map(|census| writers::field_managers(census, is_enforced)))?;
        report.add("break-glass-role", break_glass::role(&context))?;
        report.add("break-glass-binding", break_glass::binding(&context))?;
        report.add("operators", operators::present(&context))?;
        report.add("operator-impersonators", operators::impersonators(&context))?;
    }
    if !context.plan.guardrails.is_empty() {
        report.add("guardrails", context.objects().map(objects::offenders))?;
    }
    after(&context, installed, stranger, &mut report)?;
    Ok(report)
}

fn after(
    context: &Context<'_>,
    installed: Asked<Vec<Json>>,
    stranger: Option<&User>,
    report: &mut Report,
) -> Result<(), Problem> {
    if installed.as_ref().is_ok_and(Vec::is_empty) {
        let absent = Finding::new(
            Status::Warn,
            "the policy is not installed, so drift and the two paths are not tested",
            "apply it, and run this again",
        );
        return report.add("installed", Ok(absent));
    }
    report.add("drift", installed.and_then(|installed| drift::check(context, &installed)))?;
    if context.plan.class_gates().next().is_some() {
        report.add("deny-path", probes::deny_path(context, stranger))?;
        report.add(
            "allow-reconciler",
            probes::allow_path(context, &context.plan.values.reconciler.service_account.user(), Status::Fail),
        )?;
        // An operator need not have RBAC for every protected resource.
        report.add(
            "allow-operator",
            probes::allow_path(context, &operators::one(context).user(), Status::CouldNotCheck),
        )?;
        report
            .add("allow-break-glass", probes::allow_path(context, &crate::policy::break_glass_user(), Status::Fail))?;
    }
    Ok(())
}

/// Also sets `version` to the cluster's own, which decides what CEL it will store.
fn server(api: &Api, version: &mut KubeVersion) -> Asked<Finding> {
    let about = api.read("/version", "get /version")?.unwrap_or_default();
    let reported = about.text_at(&["gitVersion"]);
    let upgrade = format!("upgrade to Kubernetes {} or later", KubeVersion::OLDEST);
    let Ok(parsed) = reported.parse() else {
        return Ok(Finding::new(Status::Fail, format!("the server reports the version `{reported}`"), upgrade));
    };
    *version = parsed;
    let offered = api.read("/apis/admissionregistration.k8s.io/v1", "get /apis")?.unwrap_or_default();
    Ok(
        if offered
            .items_at(&["resources"])
            .iter()
            .any(|found| found.text_at(&["name"]) == "validatingadmissionpolicies")
        {
            Finding::pass(format!("Kubernetes {reported} serves the policy API"))
        } else {
            Finding::new(
                Status::Fail,
                format!("Kubernetes {reported} does not serve the policy API"),
                "remove it from the API server's --runtime-config",
            )
        },
    )
}

/// `namespace/name`, or the name alone.
fn name_of(object: &Json) -> String {
    format!("{}/{}", object.text_at(&["metadata", "namespace"]), object.text_at(&["metadata", "name"]))
        .trim_start_matches('/')
        .to_owned()
}
