//! `dcs-gitops validate`.

use std::path::PathBuf;

use super::flags::{Annotated, SourceFlags};
use super::{Console, Exit, console};
use crate::document::{Problems, Result};
use crate::inputs::Inputs;
use crate::report::{Finding, counted, github, json, sarif};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dcs-gitops validate -f values/production.yaml --crds fixtures/crds -n dcs-system
  dcs-gitops validate --policy fixtures/policies --kube-version 1.30
  dcs-gitops validate -f values/argocd.yaml --crds fixtures/crds -n dcs-system -o sarif")]
pub(super) struct Args {
    /// How to report; the problems also go to standard error
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Annotated,
    #[command(flatten)]
    sources: SourceFlags,
    #[arg(hide = true)]
    stray: Vec<PathBuf>,
}

impl Args {
    pub(super) fn run(self, console: &mut Console) -> Result<Exit> {
        if let Some(path) = self.stray.first() {
            let error = crate::document::Problem::error(format!("`{}` is given without a flag", path.display()));
            return Err(error.help("give values with `-f` and policies with `--policy`").into());
        }
        let mut errors = Problems::default();
        let inputs = errors.keep(self.sources.sources().load(&mut console.warnings));
        errors.keep(console.check_warnings());
        let problems = || errors.iter().chain(console.warnings.iter());
        let report = match self.output {
            Annotated::Text => inputs.filter(|_| errors.is_empty()).as_ref().map(summary).unwrap_or_default(),
            Annotated::Json => json::validation(errors.is_empty(), problems()),
            Annotated::Sarif => sarif::log(&problems().map(Finding::from).collect::<Vec<_>>()),
            Annotated::Github => problems().map(|problem| github::annotation(&problem.into())).collect(),
        };
        console.print(&report)?;
        console::show(&errors);
        Ok(if errors.is_empty() { Exit::Done } else { Exit::BadInput })
    }
}

fn summary(inputs: &Inputs) -> String {
    let policies = counted(inputs.policies.iter().len(), "policy");
    match inputs.plan() {
        Some(plan) if plan.values.enabled => {
            format!("valid: {policies}, {}\n", counted(plan.protected().count(), "protected resource"))
        }
        Some(_) => format!("valid: {policies}; enforcement is off\n"),
        None => format!("valid: {policies}\n"),
    }
}
