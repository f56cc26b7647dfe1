//! Links the release binary so that it starts sooner on Linux, where loading it takes half of a `render`.
//!
//! Nothing here changes an answer, and what the linker does not take is left out.

use std::env;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The kernel maps code 64 KiB at a time, so those that most runs need are put side by side.
const STARTUP_FUNCTIONS: &str = include_str!("packaging/startup-functions.txt");
/// As Go links Helm and kubectl. Relocating takes a quarter of a `render`.
const AT_A_FIXED_ADDRESS: &str = "-no-pie";
/// One shared library fewer to load.
const WITH_OWN_UNWINDER: &str = "-Wl,--whole-archive,-l:libgcc_eh.a,--no-whole-archive";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    if setting("PROFILE") != "release" || !setting("TARGET").starts_with("x86_64-unknown-linux-") {
        return Ok(());
    }
    let folder = PathBuf::from(setting("OUT_DIR"));
    let script = folder.join("startup.ld");
    fs::write(&script, linker_script())?;
    let mut arguments = vec![format!("-T{}", script.display())];
    // A static build is linked by other flags, and `packaging/build` sets its own.
    let is_static = setting("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if setting("CARGO_CFG_TARGET_ENV") == "gnu" && !is_static {
        arguments.extend([AT_A_FIXED_ADDRESS, WITH_OWN_UNWINDER].map(String::from));
    }
    for argument in arguments {
        if linker_takes(&argument, &folder)? {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
    Ok(())
}

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

fn linker_script() -> String {
    let mut script = String::from("SECTIONS { .text.startup : {\n");
    for name in STARTUP_FUNCTIONS.lines() {
        script += &format!("  *(.text.{name}* .text.unlikely.{name}*)\n");
    }
    script + "} } INSERT BEFORE .text;\n"
}

/// Tries it on an empty program, with the linker and the flags of this build.
fn linker_takes(argument: &str, folder: &Path) -> io::Result<bool> {
    fs::write(folder.join("empty.rs"), "fn main() {}")?;
    let mut rustc = Command::new(setting("RUSTC"));
    rustc
        .arg(folder.join("empty.rs"))
        .arg("--out-dir")
        .arg(folder);
    rustc.args([
        "--target",
        &setting("TARGET"),
        &format!("-Clink-arg={argument}"),
    ]);
    rustc.args(setting("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Ok(rustc.output()?.status.success())
}
