//! Which files are suites.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::format::VERSION_KEY;
use crate::document::{Code, Document, Input, Problem, Problems, Result, Search};

const SEARCHED_BYTES: u64 = 4 << 20;

/// The suites in these files and folders, and an error for each that cannot be read.
pub(crate) fn find(
    paths: &[PathBuf],
    search: &Search,
    warnings: &mut Problems,
) -> Vec<Result<Document>> {
    let mut found = Vec::new();
    for path in paths {
        match search.expand(std::slice::from_ref(path), |_| true) {
            Ok(inputs) => found.extend(inputs.iter().flat_map(|input| suites_in(input, warnings))),
            Err(error) => found.push(Err(error)),
        }
    }
    found
}

fn suites_in(input: &Input, warnings: &mut Problems) -> Vec<Result<Document>> {
    match is_suite(input, warnings) {
        Ok(true) => {}
        Ok(false) => return Vec::new(),
        Err(error) => return vec![Err(error)],
    }
    let mut suites: Vec<_> = input.chunks().map(|chunk| chunk?.yaml(warnings)).collect();
    suites.retain(|suite| !suite.as_ref().is_ok_and(|suite| suite.value.is_null()));
    if suites.is_empty() {
        let error = Problem::error(
            Code::InvalidSuite,
            format!("`{}` holds no suite", input.name()),
        );
        suites.push(Err(error.help("write one with `test --init`").into()));
    }
    suites
}

/// By its name or by its version key, so that a slip in one of them hides no suite.
fn is_suite(input: &Input, warnings: &mut Problems) -> Result<bool> {
    if !input.discovered {
        return Ok(true);
    }
    if Input::is_manifest(&input.path) {
        return Ok(is_named_as_suite(&input.path) || declares_version(&start_of(input)?));
    }
    if is_named_as_suite(&input.path) {
        let message = format!("`{}` is not run, for the ending of its name", input.name());
        warnings.push(Problem::warning(Code::UnusedInput, message).help("end it with `.yaml`"));
    }
    Ok(false)
}

fn is_named_as_suite(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default();
    stem.to_string_lossy().ends_with(".suite")
}

fn start_of(input: &Input) -> Result<String> {
    let mut bytes = Vec::new();
    Input::decoded(input.open()?.take(SEARCHED_BYTES))
        .read_to_end(&mut bytes)
        .map_err(|error| input.unreadable(&error))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// As a key at the start of a line, or in a map on one line. The file may not parse, and is a suite all the same.
fn declares_version(text: &str) -> bool {
    let lines = text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    lines.flat_map(|line| line.split(['{', ','])).any(|entry| {
        let key = entry.split(':').next().unwrap_or_default();
        key.trim()
            .trim_matches(['"', '\''])
            .eq_ignore_ascii_case(VERSION_KEY)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_key_is_found_however_it_is_written() {
        for text in [
            "a: [\nsuiteVersion: 1",
            r#"{"name": "a", "suiteVersion": 1}"#,
            "suiteversion: 1",
        ] {
            assert!(declares_version(text), "{text}");
        }
        for text in [
            "# a, suiteVersion: 1",
            "a: suiteVersion",
            "testsuiteVersion: 1",
        ] {
            assert!(!declares_version(text), "{text}");
        }
    }
}
