//! `dcs-gitops test`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::flags::SourceFlags;
use super::{Console, Exit};
use crate::document::{self, Code, Problem, Problems, Result};
use crate::inputs::Sources;
use crate::report::{json, junit, text};
use crate::suite::{self, Coverage, Options, SuiteResult};

const STARTER_NAME: &str = "enforcement.suite.yaml";

#[derive(clap::Args)]
#[command(after_help = "\
The values and cluster flags go with --init only: a suite names its own.

Examples:
  dcs-gitops test fixtures
  dcs-gitops test fixtures --filter tenant -o junit
  dcs-gitops test fixtures --min-coverage 100
  dcs-gitops test --init -f values/production.yaml --crds fixtures/crds -n dcs-system plant.suite.yaml")]
pub(super) struct Args {
    /// Suites, or folders to search for them
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Run only the cases whose name, or whose suite's name or file, holds this
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "",
        hide_default_value = true
    )]
    filter: String,
    /// List each validation and branch that no case drove both ways
    #[arg(long)]
    coverage: bool,
    /// Fail if less than this percentage is driven both ways
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    min_coverage: Option<f64>,
    /// Write a starter suite for your values to PATH, and run nothing
    #[arg(long, conflicts_with_all = ["filter", "coverage", "min_coverage", "output"])]
    init: bool,
    /// How to report
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Output,
    #[command(flatten)]
    sources: SourceFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Output {
    Text,
    Json,
    Junit,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|percent| (0.0..=100.0).contains(percent))
        .ok_or("give a number from 0 to 100")
}

impl Args {
    pub(super) fn run(self, console: &mut Console) -> Result<Exit> {
        let sources = self.sources.sources(&console.search);
        if self.init {
            return init(&sources, &self.paths, console);
        }
        if !sources.is_empty() {
            return Err(Problem::error(
                Code::InvalidUsage,
                "a suite names its own values, CRDs, policies and state",
            )
            .help("drop these flags, or add `--init`")
            .into());
        }
        let with_coverage = self.coverage || self.min_coverage.is_some();
        let mut suites = run_all(
            &self.paths,
            Options {
                filter: &self.filter,
                with_coverage,
                explain: text::suite::explanation,
            },
            console,
        )?;
        let mut coverage = Coverage::default();
        suites
            .iter_mut()
            .for_each(|suite| coverage.merge(std::mem::take(&mut suite.coverage)));
        let shown = with_coverage.then_some(&coverage);
        let unmet = self
            .min_coverage
            .filter(|least| coverage.percent() < *least);
        let shortfall = unmet.map(|least| {
            format!(
                "Coverage is {}%, below the minimum of {least}%.",
                coverage.percent()
            )
        });
        console.print(&match self.output {
            Output::Text => text::suite::results(&suites, shown),
            Output::Json => json::suites(&suites, shown),
            Output::Junit => junit::report(&suites, shortfall.as_deref())?,
        })?;
        shortfall.iter().for_each(|text| console.note(text));
        Ok(Exit::no_if(
            shortfall.is_some() || suites.iter().any(|suite| suite.failed() > 0),
        ))
    }
}

fn run_all(
    paths: &[PathBuf],
    options: Options<'_>,
    console: &mut Console,
) -> Result<Vec<SuiteResult>> {
    let found = suite::find(paths, &mut console.warnings)?;
    if found.is_empty() {
        return Err(Problem::error(Code::MissingInput, "found no suite")
            .help("name a file `*.suite.yaml`, or write one with `test --init`")
            .into());
    }
    let (mut suites, mut errors) = (Vec::new(), Problems::default());
    document::map_in_order(
        found.iter(),
        |_| document::BATCH_BYTES,
        |document| suite::run(document, options),
        |result| {
            if let Some(mut suite) = errors.keep(result).filter(|suite| !suite.cases.is_empty()) {
                std::mem::take(&mut suite.warnings)
                    .into_iter()
                    .for_each(|warning| console.warnings.push_once(warning));
                suites.push(suite);
            }
            Ok(())
        },
    )?;
    if suites.is_empty() && errors.is_empty() {
        errors.push(
            Problem::error(
                Code::MissingInput,
                format!("no case matches `{}`", options.filter),
            )
            .help("`--filter` takes part of a name"),
        );
    }
    errors.or(suites)
}

fn init(sources: &Sources, paths: &[PathBuf], console: &mut Console) -> Result<Exit> {
    let [path] = paths else {
        return Err(
            Problem::error(Code::InvalidUsage, "`--init` writes one suite")
                .help("give one path")
                .into(),
        );
    };
    let path = if path.is_dir() || path.extension().is_none() {
        path.join(STARTER_NAME)
    } else {
        path.clone()
    };
    let folder = path
        .parent()
        .filter(|folder| *folder != Path::new(""))
        .unwrap_or(Path::new("."));
    let failure = |error: std::io::Error| {
        Problem::error(
            Code::CannotWrite,
            format!("cannot write `{}`: {error}", path.display()),
        )
        .help("give a path that is free")
    };
    std::fs::create_dir_all(folder).map_err(failure)?;
    let suite = suite::starter(sources, folder, &mut console.warnings)?;
    console.check_warnings()?;
    // Made by `File::create`, so that it gets the usual permissions.
    let mut file = tempfile::Builder::new()
        .make_in(folder, |path| std::fs::File::create_new(path))
        .map_err(failure)?;
    file.write_all(suite.as_bytes()).map_err(failure)?;
    file.persist_noclobber(&path)
        .map_err(|error| failure(error.error))?;
    console.note(format!("wrote {}", path.display()));
    Ok(Exit::Done)
}
