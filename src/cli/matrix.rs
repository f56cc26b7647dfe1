//! `dcs-gitops matrix`.

use std::path::PathBuf;

use clap::ValueEnum;

use super::flags::SourceFlags;
use super::{Console, Exit};
use crate::document::{Code, Problem, Problems, Result};
use crate::enforcement::values::Layers;
use crate::inputs::Sources;
use crate::matrix;
use crate::report::{json, markdown, text};
use crate::server::User;

#[derive(clap::Args)]
#[command(after_help = "\
The matrix shows what the policy allows. RBAC must allow a write too.

Examples:
  dcs-gitops matrix -f values/production.yaml --crds fixtures/crds -n dcs-system --as system:serviceaccount:ci:deployer
  dcs-gitops matrix -f values/argocd.yaml --against values/production.yaml --crds fixtures/crds -n dcs-system -o markdown")]
pub(super) struct Args {
    /// The values before a change: show only who gains and loses access, and exit 1 if anyone does
    #[arg(long, value_name = "OTHER_VALUES")]
    against: Vec<PathBuf>,
    /// Add a row for this user
    #[arg(long = "as", value_name = "USER", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    users: Vec<String>,
    /// A group of each such user
    #[arg(long, value_name = "GROUP", requires = "users")]
    as_group: Vec<String>,
    /// How to show it
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Output,
    #[command(flatten)]
    sources: SourceFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Output {
    Text,
    Json,
    Markdown,
}

impl Args {
    pub(super) fn run(self, console: &mut Console) -> Result<Exit> {
        let sources = self.sources.sources(&console.search);
        if sources.values.is_empty() {
            return Err(Problem::error(
                Code::MissingInput,
                "the matrix is about what the values protect",
            )
            .help("give them with `-f`")
            .into());
        }
        let named = self
            .users
            .iter()
            .map(|name| User::impersonated(name, &self.as_group))
            .collect();
        let inputs = sources.load(&mut console.warnings)?;
        if self.against.is_empty() {
            inputs.require_policy()?;
            let matrix = matrix::matrix(&inputs, named);
            console.print(&match self.output {
                Output::Text => text::matrix::matrix(&matrix),
                Output::Json => json::matrix(&matrix),
                Output::Markdown => markdown::matrix(&matrix),
            })?;
            return Ok(Exit::Done);
        }
        // What is doubtful in the values that are being left behind is no news.
        let before = Sources {
            values: Layers {
                files: self.against,
                ..Layers::default()
            },
            ..sources
        }
        .load(&mut Problems::default())?;
        let shifts = matrix::compare(&before, &inputs, named);
        console.print(&match self.output {
            Output::Text => text::matrix::shifts(&shifts),
            Output::Json => json::shifts(&shifts),
            Output::Markdown => markdown::shifts(&shifts),
        })?;
        Ok(Exit::no_if(!shifts.is_empty()))
    }
}
