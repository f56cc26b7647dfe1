//! `dcs-gitops replay`.

use std::path::PathBuf;

use super::flags::{SourceFlags, TextOrJson};
use super::{Console, Exit, progress};
use crate::auditlog::{self, Replay};
use crate::document::{Code, Problem, Problems, Result};
use crate::report::{counted, json, text};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dcs-gitops replay -f values/production.yaml --crds fixtures/crds -n dcs-system fixtures/logs/audit.jsonl
  dcs-gitops replay -f values/production.yaml --crds fixtures/crds -n dcs-system -o json fixtures/logs")]
pub(super) struct Args {
    /// The API server's audit logs: JSON Lines, EventLists, gzip, a folder or `-`
    #[arg(value_name = "LOG", required = true)]
    logs: Vec<PathBuf>,
    /// `json` is one line for each write that a policy matches
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: TextOrJson,
    #[command(flatten)]
    sources: SourceFlags,
}

impl Args {
    pub(super) fn run(self, console: &mut Console) -> Result<Exit> {
        let inputs =
            auditlog::rehearsal(self.sources.sources(&console.search), &mut console.warnings)?;
        inputs.require_policy()?;
        let mut warnings = Problems::default();
        let replay = auditlog::replay(
            &inputs,
            &progress::logs(&self.logs)?,
            &mut warnings,
            |replayed| match self.output {
                TextOrJson::Json => console.print(&json::replayed(replayed)),
                TextOrJson::Text => Ok(()),
            },
        );
        console.warnings.extend(warnings);
        let replay = replay?;
        if let (undecided @ 1.., _) = Replay::totals(replay.undecided.values()) {
            console.warnings.push(Problem::warning(
                Code::Undecided,
                format!("the log does not settle {}", counted(undecided, "write")),
            ));
        }
        if self.output == TextOrJson::Text {
            console.print(&text::replay::replay(&replay, inputs.enforcement.as_ref()))?;
        }
        Ok(Exit::no_if(Replay::totals(replay.denied.values()).0 > 0))
    }
}
