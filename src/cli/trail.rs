//! `dcs-gitops trail`.

use std::path::PathBuf;

use clap::ValueEnum;

use super::flags::RenderFlags;
use super::{Console, Exit, progress};
use crate::auditlog::{self, Change};
use crate::document::{Code, Problem, Result};
use crate::enforcement::access::Route;
use crate::inputs::Sources;
use crate::report::{counted, html, json, text};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dcs-gitops trail -f values/production.yaml --crds fixtures/crds -n dcs-system fixtures/logs/audit.jsonl
  dcs-gitops trail -f values/production.yaml --crds fixtures/crds -n dcs-system -o html fixtures/logs > trail.html")]
pub(super) struct Args {
    /// The API server's audit logs: JSON Lines, EventLists, gzip, a folder or `-`
    #[arg(value_name = "LOG", required = true)]
    logs: Vec<PathBuf>,
    /// `json` is one line a change; `html` is one self-contained page
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Output,
    /// Namespaces whose labels the log does not show
    #[arg(long, value_name = "PATH")]
    state: Vec<PathBuf>,
    #[command(flatten)]
    sources: RenderFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Output {
    Text,
    Json,
    Html,
}

impl Args {
    pub(super) fn run(self, console: &mut Console) -> Result<Exit> {
        let inputs = Sources {
            state: self.state.into(),
            ..self.sources.sources(&console.search)
        }
        .load(&mut console.warnings)?;
        inputs.require_policy()?;
        let trail = auditlog::trail(&inputs, &progress::logs(&self.logs)?, &mut console.warnings)?;
        match self.output {
            Output::Text => console.print(&text::trail::trail(&trail)),
            Output::Json => trail
                .changes
                .iter()
                .try_for_each(|change| console.print(&json::line(change))),
            Output::Html => console.print(&html::trail(&trail)?),
        }?;
        if let undecided @ 1.. = trail
            .changes
            .iter()
            .filter(|change| change.route == Route::Undecided)
            .count()
        {
            console.warnings.push(Problem::warning(
                Code::Undecided,
                format!(
                    "the log does not show the route of {}",
                    counted(undecided, "change")
                ),
            ));
        }
        Ok(Exit::no_if(
            trail.changes.iter().any(Change::needs_attention),
        ))
    }
}
