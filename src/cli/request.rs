//! The flags of `eval` that say how a plain manifest is sent.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::flags::RequesterFlags;
use crate::document::{Code, Problem, Problems, Result};
use crate::inputs::Sieve;
use crate::server::{FieldValidation, Operation, PatchType, Requests, Sending};

/// The server's limit.
const LONGEST_MANAGER: usize = 128;

#[derive(Args)]
#[command(next_help_heading = "Request, as in kubectl")]
pub(super) struct RequestFlags {
    /// What is done with a plain manifest [default: create, or update with --old]
    #[arg(long, ignore_case = true)]
    operation: Option<Verb>,
    /// The stored object; for a subresource, its parent
    #[arg(long, value_name = "FILE")]
    old: Vec<PathBuf>,
    /// Such as `status`, `scale` or `exec`
    #[arg(
        long,
        value_name = "NAME",
        default_value = "",
        hide_default_value = true
    )]
    subresource: String,
    /// Apply it, as Flux and Argo CD do: merge it with --old by its managedFields
    #[arg(long, conflicts_with_all = ["operation", "patch"])]
    server_side: bool,
    /// Take over the fields that others own
    #[arg(long, requires = "server_side")]
    force_conflicts: bool,
    /// The file is a patch of --old
    #[arg(
        long,
        value_name = "TYPE",
        requires = "old",
        conflicts_with = "operation"
    )]
    patch: Option<PatchType>,
    /// Who is recorded in managedFields [default with --server-side: kubectl]
    #[arg(long, value_name = "NAME", value_parser = manager_name)]
    field_manager: Option<String>,
    /// What an unknown or repeated field does [default: warn]
    #[arg(long, value_name = "MODE", ignore_case = true)]
    validate: Option<FieldValidation>,
    #[command(flatten)]
    requester: RequesterFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Verb {
    Create,
    Update,
    Delete,
    Connect,
}

impl From<Verb> for Operation {
    fn from(verb: Verb) -> Self {
        match verb {
            Verb::Create => Self::Create,
            Verb::Update => Self::Update,
            Verb::Delete => Self::Delete,
            Verb::Connect => Self::Connect,
        }
    }
}

fn manager_name(text: &str) -> Result<String, String> {
    if text.is_empty() || text.len() > LONGEST_MANAGER || text.contains(char::is_control) {
        return Err(format!("give 1 to {LONGEST_MANAGER} printable characters"));
    }
    Ok(text.to_owned())
}

impl RequestFlags {
    pub(super) fn requests(self, sieve: &Sieve, warnings: &mut Problems) -> Result<Requests> {
        let stored = sieve.read_all(&self.old, warnings)?;
        if stored.is_empty() && !self.old.is_empty() {
            let warning = Problem::warning(Code::UnusedInput, "`--old` holds no object");
            warnings.push(warning.help("check the path, and that whatever wrote it succeeded"));
        }
        let sending = match self.patch {
            Some(of) => Sending::Patch(of),
            None if self.server_side => Sending::Apply {
                is_forced: self.force_conflicts,
            },
            None => Sending::Object,
        };
        Ok(Requests {
            user: self.requester.user(),
            operation: self.operation.map(Operation::from),
            subresource: self.subresource,
            stored: (!self.old.is_empty()).then(|| stored.into_iter().collect()),
            sending,
            field_manager: self.field_manager,
            validation: self.validate,
        })
    }
}
