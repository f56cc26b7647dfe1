//! `render --output-dir`.

use std::collections::BTreeMap;
use std::process::Command;

use crate::support::{self, BINARY, PRODUCTION, ROOT, STRICT, Scratch, dcs};

fn contents(folder: &str) -> BTreeMap<String, String> {
    let entries = walkdir::WalkDir::new(folder)
        .min_depth(1)
        .into_iter()
        .map(Result::unwrap);
    entries
        .map(|entry| {
            (
                entry
                    .path()
                    .strip_prefix(folder)
                    .unwrap()
                    .display()
                    .to_string(),
                std::fs::read_to_string(entry.path()).unwrap_or_default(),
            )
        })
        .collect()
}

#[test]
fn it_removes_its_own_stale_files_and_no_others() {
    let scratch = Scratch::new();
    let out = scratch.path("out");
    dcs(&format!("render {STRICT} --output-dir {out}")).exits(0);
    scratch.write("out/mine.yaml", "a: 1\n");
    scratch.write("out/my-copy.yaml", &contents(&out)["hybrid-policy.yaml"]);
    dcs(&format!("render {PRODUCTION} --output-dir {out}"))
        .exits(0)
        .says("removed");
    let names = [
        "break-glass-role.yaml",
        "engineering-binding.yaml",
        "engineering-policy.yaml",
        "kustomization.yaml",
        "mine.yaml",
        "my-copy.yaml",
    ];
    assert_eq!(contents(&out).into_keys().collect::<Vec<_>>(), names);

    dcs(&format!(
        "render --set gitopsEnforcement.enabled=false --output-dir {out}"
    ))
    .exits(0)
    .says("kubectl delete");
    assert_eq!(contents(&out).into_keys().collect::<Vec<_>>(), names[3..]);
    assert!(contents(&out)["kustomization.yaml"].ends_with("resources: []\n"));
}

#[test]
fn check_prints_a_diff_and_writes_nothing() {
    let scratch = Scratch::new();
    let (out, check) = (scratch.path("out"), |more: &str| {
        dcs(&format!(
            "render {PRODUCTION} --output-dir {} --check {more}",
            scratch.path("out")
        ))
    });
    check("").exits(1).says("+kind: ClusterRole");
    assert!(!std::path::Path::new(&out).exists());
    dcs(&format!("render {PRODUCTION} --output-dir {out}")).exits(0);
    scratch.write(
        "out/kustomization.yaml",
        contents(&out)["kustomization.yaml"].replace('\n', "\r\n"),
    );
    let before = contents(&out);
    assert_eq!(check("").exits(0).out, "");
    check("--set gitopsEnforcement.action=warn")
        .exits(1)
        .says("-  validationActions: [Deny, Audit]\n+  validationActions: [Warn, Audit]");
    check("--set gitopsEnforcement.createBreakGlassRole=false")
        .exits(1)
        .says("-kind: ClusterRole");
    assert_eq!(contents(&out), before);
}

#[test]
fn a_failure_leaves_the_folder_as_it_was() {
    let scratch = Scratch::new();
    let out = scratch.path("out");
    dcs(&format!("render {PRODUCTION} --output-dir {out}")).exits(0);
    scratch.write("out/values.yaml", "mine: true\n");
    let before = contents(&out);
    dcs(&format!("render {STRICT} --output-dir {out} --format helm"))
        .refuses("values.yaml` is in the way");
    dcs(&format!(
        "render -f values/production.yaml -n dcs-system --output-dir {out}"
    ))
    .refuses("a forgotten flag");
    dcs(&format!(
        "render {STRICT} --set gitopsEnforcement.failurePolicy=Ignore --strict --output-dir {out}"
    ))
    .refuses("Ignore");
    // A limit on file size stands in for a full disk.
    for target in [out.clone(), format!("{out}/new/deeper")] {
        let script = format!(
            "trap '' XFSZ; ulimit -f 4; exec {BINARY} render {STRICT} --output-dir {target}"
        );
        support::run(
            Command::new("sh").args(["-c", &script]).current_dir(ROOT),
            "",
        )
        .refuses("the folder is as it was");
    }
    assert_eq!(contents(&out), before);
}

#[test]
fn a_kill_in_mid_write_changes_no_file_and_the_next_run_tidies_up() {
    let scratch = Scratch::new();
    let out = scratch.path("out");
    dcs(&format!("render {PRODUCTION} --output-dir {out}")).exits(0);
    let before = contents(&out);
    // The signal for an oversized file kills it inside a write.
    let script =
        format!("ulimit -c 0; ulimit -f 4; exec {BINARY} render {STRICT} --output-dir {out}");
    support::run(
        Command::new("sh").args(["-c", &script]).current_dir(ROOT),
        "",
    )
    .exits(-1);
    assert_eq!(
        contents(&out)
            .into_iter()
            .filter(|(name, _)| !name.starts_with('.'))
            .collect::<BTreeMap<_, _>>(),
        before
    );
    dcs(&format!("render {STRICT} --output-dir {out}")).exits(0);
    assert!(contents(&out).keys().all(|name| !name.starts_with('.')));
}

#[test]
fn renders_into_one_folder_take_turns() {
    let scratch = Scratch::new();
    for round in 0..5 {
        let out = scratch.path(&format!("{round}/out"));
        std::thread::scope(|scope| {
            for flags in [STRICT, PRODUCTION, STRICT, PRODUCTION] {
                let line = format!("render {flags} --output-dir {out}");
                scope.spawn(move || dcs(&line).exits(0));
            }
        });
        let checks = [STRICT, PRODUCTION]
            .map(|flags| dcs(&format!("render {flags} --output-dir {out} --check")).code);
        assert!(checks.contains(&0), "the folder is a mix of both");
    }
}

#[test]
fn a_charts_version_changes_with_its_content_and_only_then() {
    let version = |flags: &str| {
        let out = Scratch::new();
        dcs(&format!(
            "render {flags} --format helm --output-dir {}",
            out.path("")
        ))
        .exits(0);
        let chart = std::fs::read_to_string(out.path("Chart.yaml")).unwrap();
        chart
            .lines()
            .find(|line| line.starts_with("version: "))
            .unwrap()
            .to_owned()
    };
    assert_eq!(version(PRODUCTION), version(PRODUCTION));
    assert_ne!(
        version(PRODUCTION),
        version(&format!("{PRODUCTION} --set gitopsEnforcement.action=warn"))
    );
}

#[test]
fn the_list_carries_its_warnings_and_is_not_printed_when_they_fail_the_run() {
    let line = "render -f values/production.yaml --crds fixtures/crds -o json";
    assert_eq!(
        dcs(line).exits(0).json()["problems"][0]["code"],
        "assumed-namespace"
    );
    dcs(&format!("{line} --strict")).refuses("assumed-namespace");
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Command::new(BINARY)
        .args(format!("render {PRODUCTION}").split(' '))
        .current_dir(ROOT)
        .stdout(writer)
        .output()
        .unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}
