//! Builds the library that is preloaded into compilers, for `src/sys/linux/preload.rs` to embed.

use std::path::PathBuf;
use std::{env, fs};

const SOURCE: &str = "src/sys/linux/preload.c";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    if env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return;
    }
    let library = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")).join("preload.so");
    let built = cc::Build::new().opt_level(2).debug(false).try_get_compiler().is_ok_and(|cc| {
        let mut cc = cc.to_command();
        // The library is in no file, so a stack is walked through it by its frame pointers.
        cc.args(["-shared", "-fPIC", "-fno-omit-frame-pointer", "-fno-delete-null-pointer-checks"]);
        cc.args(["-w", SOURCE, "-ldl"]);
        cc.arg("-o").arg(&library).status().is_ok_and(|status| status.success())
    });
    if !built {
        println!("cargo::warning=cannot build {SOURCE}, so every try will start its compiler anew");
        fs::write(&library, "").expect("OUT_DIR is writable");
    }
}
