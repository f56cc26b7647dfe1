//! `dcs-gitops completions`.

use clap::CommandFactory;

use super::{Cli, Console, Exit};
use crate::document::Result;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  dcs-gitops completions bash > dcs-gitops.bash
  dcs-gitops completions zsh > _dcs-gitops")]
pub(super) struct Args {
    /// The shell to complete in
    shell: clap_complete::Shell,
}

impl Args {
    pub(super) fn run(self, console: &mut Console) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut Cli::command(),
            env!("CARGO_PKG_NAME"),
            &mut script,
        );
        console
            .print(&String::from_utf8_lossy(&script))
            .map(|()| Exit::Done)
    }
}
