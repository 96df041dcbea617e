//! shaderbug.exe in front of a Windows compiler.

use std::fs;

use crate::common::Ran;
use crate::wine::{self, NEW, scratch};

const FAILS: &str = "[numthreads(1, 1, 1)] void main(uint lane : SV_GroupIndex) {\r\n\
                     if (lane > 1) { ResourceDescriptorHeap[lane + 2]; } }\r\n";

#[test]
fn a_copy_under_the_compilers_name_changes_nothing_and_catches_a_failure() {
    let scratch = scratch();
    scratch.write("fx/tide.hlsl", "#include \"lib\\body.hlsli\"\r\n");
    scratch.write("fx/lib/body.hlsli", FAILS);
    scratch.write("fx/fine.hlsl", "[numthreads(1, 1, 1)] void main() {}");
    scratch.write("fx/typo.hlsl", "?");
    scratch.write(
        "bin/dxc.exe.watch",
        format!("compiler = ..\\{NEW}\\dxc.exe\r\nspool = ..\\spool\r\n"),
    );
    fs::copy(wine::path_of_shaderbug_exe(), scratch.path("bin/dxc.exe")).unwrap();
    for shader in ["fine", "typo", "tide"] {
        let [alone, watched] = [NEW, "bin"].map(|folder| {
            let line =
                format!(r"{folder}\dxc.exe /T cs_6_6 fx\{shader}.hlsl 2>&1 & echo !errorlevel!");
            Ran::of(wine::command(&scratch, "wine").args(["cmd", "/v:on", "/c", &line])).stdout
        });
        assert_eq!(alone, watched);
        assert_eq!(alone.lines().last() == Some("0"), shader == "fine", "{alone}");
    }
    fs::remove_dir_all(scratch.path("fx")).unwrap();
    let triage = Ran::of(wine::shaderbug_exe(&scratch).args(["triage", "--spool", "spool"]));
    triage.exits(1).says("1 failed, 0 rejected");
    let reproducer = scratch.json("shaderbug-out/result.json")["groups"][0]["reproducer"].take();
    assert!(reproducer.as_str().unwrap().contains("ResourceDescriptorHeap"));
}
