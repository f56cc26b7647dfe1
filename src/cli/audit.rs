//! `dcs-gitops audit`.

use std::path::PathBuf;

use super::flags::{Annotated, RequesterFlags, SourceFlags};
use super::{Console, Exit};
use crate::audit::{Audit, Auditor};
use crate::document::{self, Chunk, Code, Problem, Problems, Result};
use crate::report::{Finding, github, json, sarif, text};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dcs-gitops audit -f values/production.yaml -f values/strict.yaml --crds fixtures/crds -n dcs-system fixtures/existing
  dcs-gitops audit --policy fixtures/policies --state fixtures/state -o sarif fixtures/requests/deployment.yaml")]
pub(super) struct Args {
    /// The output of `kubectl get -o yaml`, a folder of manifests, or `-`
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// How to report
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Annotated,
    #[command(flatten)]
    requester: RequesterFlags,
    #[command(flatten)]
    sources: SourceFlags,
}

impl Args {
    pub(super) fn run(self, console: &mut Console) -> Result<Exit> {
        let inputs = self
            .sources
            .sources(&console.search)
            .load(&mut console.warnings)?;
        inputs.require_policy()?;
        let auditor = Auditor::new(inputs, self.requester.user()).ok_or_else(|| {
            Problem::error(Code::NoPolicy, "there is no rule on content to check")
                .help("add `guardrails` to the values, or give `--policy`")
        })?;
        let check = |chunk: Result<Chunk>| {
            let (mut part, mut warnings) = (Audit::default(), Problems::default());
            chunk?
                .manifests(&mut warnings)?
                .iter()
                .try_for_each(|document| auditor.check(document, &mut part, &mut warnings))?;
            Ok::<_, Problems>((part, warnings))
        };
        let mut audit = auditor.blank();
        document::map_in_order(
            console.search.clone().chunks(&self.files)?,
            |chunk| chunk.as_ref().map_or(0, Chunk::size),
            check,
            |checked| {
                let (part, warnings) = checked?;
                warnings
                    .into_iter()
                    .for_each(|warning| console.warnings.push_once(warning));
                audit.add(part);
                Ok(())
            },
        )?;
        if audit.checked == 0 {
            console.warnings.push(Problem::warning(
                Code::NothingChecked,
                "no rule applies to any of these objects, so nothing was checked",
            ));
        }
        let findings = || audit.violations.iter().map(Finding::from);
        console.print(&match self.output {
            Annotated::Text => text::audit::audit(&audit),
            Annotated::Json => json::document(&audit),
            Annotated::Sarif => sarif::log(&findings().collect::<Vec<_>>(), None),
            Annotated::Github => findings()
                .map(|finding| github::annotation(&finding))
                .collect(),
        })?;
        Ok(Exit::no_if(!audit.violations.is_empty()))
    }
}
