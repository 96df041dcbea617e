//! Every job asks one question about one set of files.

use crate::common::{Scratch, assert_lacks};

/// Fails on a first argument, or a header of it, that has `sin`.
const TOY: &str = r#"cc -E -P -x c "$1" -o all.i || exit 1
grep -q sin all.i && { echo 'LLVM ERROR: sine' >&2; exit 1; }; exit 0"#;

#[test]
fn every_job_reads_a_line_alike() {
    let scratch = Scratch::new();
    scratch.script("toy", TOY);
    scratch.write("my a.hlsl", "int a; sin");
    scratch.write("list", "./toy \"$NAME\".hlsl>log 2>&1 # why");
    let run = |job: &str| scratch.sh(format!("NAME='my a' shaderbug {job}"));
    run("check -- \"$(cat list)\"").exits(1).says("sine");
    run("triage --no-reduce --commands list").exits(1).says("sine");
    run("reduce -o out -- \"$(cat list)\"").exits(0).says("sine");
    run("check -- './toy a.hlsl $UNSET'").exits(2).says("$UNSET, which is not set");
    // No shell reads what a crashed compiler has printed.
    scratch.write("a.hlsl", "sin");
    run("check -- '0. Program arguments: ./toy a.hlsl -DA=$B>(1;2)'")
        .exits(1)
        .says("'-DA=$B>(1;2)'");
}

#[test]
fn every_job_knows_a_compiler_that_does_not_start() {
    let scratch = Scratch::new();
    scratch.script("toy", "exec no-such-compiler");
    scratch.write("a.hlsl", "sin");
    for job in ["check -- ./toy a.hlsl", "reduce -- ./toy a.hlsl", "triage a.hlsl -- ./toy {}"] {
        scratch.sh(format!("shaderbug {job}")).exits(2).says("the compiler cannot start");
    }
    scratch.sh("shaderbug check --git-bisect -- ./toy a.hlsl").exits(125);
}

#[test]
fn the_kernel_refuses_a_write_that_no_word_of_the_command_tells_of() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "int a; sin");
    let kept = scratch.path("kept").display().to_string();
    scratch.write("plan", &kept);
    let vandal = r#"read -r folder <plan; echo spoilt >"$folder/a"; true >"$folder/b"; rm "$folder/c"
mv "$folder/d" "$folder/e"; mkdir "$folder/f"; ln "$folder/a" link && echo spoilt >link; truncate -s0 "$folder/a""#;
    scratch.script("toy", format!("{vandal}\n{TOY}"));
    ["a", "c", "d"].iter().for_each(|name| scratch.write(format!("kept/{name}"), "mine"));
    let before = scratch.sh("find kept -printf '%p %s %T@\\n'").stdout;
    for (job, status) in [
        ("check -- ./toy a.hlsl", 1),
        ("reduce -- ./toy a.hlsl", 0),
        ("triage a.hlsl -- ./toy {}", 1),
        ("check a.hlsl --test ./toy", 2),
    ] {
        scratch.sh(format!("shaderbug {job}")).exits(status);
        assert_eq!(scratch.sh("find kept -printf '%p %s %T@\\n'").stdout, before, "{job}");
    }
    scratch.sh("SHADERBUG_WRITABLE=$PWD/kept shaderbug check -- ./toy a.hlsl").exits(1);
    assert_eq!(scratch.sh("grep -rl mine kept").stdout, "kept/e\n");
}

#[test]
fn a_wrapper_may_write_where_its_own_text_points() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "int a;");
    scratch.write("logs/old", "");
    scratch.script("toy", format!("echo ran >>'{}' || exit 1", scratch.path("logs/new").display()));
    scratch.sh("shaderbug check -- ./toy a.hlsl").exits(0).says("compiled");
    assert_eq!(scratch.read("logs/new"), "ran\n");
}

#[test]
fn a_spool_and_a_shard_hold_what_the_compile_reads_and_no_more() {
    let scratch = Scratch::new();
    scratch
        .script("toy", format!("ls -lR >/dev/null; name=flags; . \"settings/$name.$name\"\n{TOY}"));
    scratch.write("game/settings/flags.flags", "# SETTINGS");
    scratch.write("game/a.hlsl", "#define QUOTE(name) #name\n#include QUOTE(made/up.h)\n");
    scratch.write("game/made/up.h", "sin // HEADER");
    for name in [".env", "keys/signing.pem", "made/other.h", "settings/other"] {
        scratch.write(format!("game/{name}"), "PRECIOUS");
    }
    scratch.sh("cd game && shaderbug watch --spool ../spool -- ../toy a.hlsl --root .").exits(1);
    scratch
        .sh("cd game && shaderbug triage a.hlsl --shard 1/1 -o ../shard -- ../toy {} --root .")
        .exits(0);
    for stored in ["spool", "shard"].map(|folder| scratch.read_all(folder)) {
        assert_lacks(&stored, "PRECIOUS");
        assert!(stored.contains("SETTINGS") && stored.contains("HEADER"), "{stored}");
    }
    scratch.sh("rm -r game/*; shaderbug triage merge shard --allow=--root").exits(1).says("sine");
    assert!(scratch.read_all("shaderbug-out/groups").contains("best.hlsl:\nsin"));
}

#[test]
fn libraries_that_dxc_links_are_reduced_together() {
    let scratch = Scratch::new();
    let dxc = r#"[ "$1" = -link ] || exec cp "$3" "$5"
all=$(cat $(echo "$2" | tr ';' ' ')) || exit 1
grep -q sqrt "${2%%;*}" && exit 0
case $all in *SV_Target*sqrt*) echo 'LLVM ERROR: cannot link' >&2; exit 1 ;; esac"#;
    scratch.script("dxc", dxc);
    scratch.write(
        "a.hlsl",
        "float tone(float x); float4 shade(float v : V) : SV_Target { return tone(v) + 2; }",
    );
    scratch.write("b.hlsl", "export float tone(float x) { float y = x * 3; return sqrt(y); }");
    scratch.write("c.hlsl", "export float idle(float x) { return x; }");
    let stages =
        ["a", "c", "b"].map(|it| format!("./dxc -T lib_6_3 {it}.hlsl -Fo {it}.lib && ")).concat();
    let line = format!("{stages}./dxc -link 'a.lib;c.lib;b.lib' -T ps_6_3 -E shade -Fo d.dxil");
    scratch.shaderbug(&["reduce", "--", &line]).exits(0);
    let shared = scratch.read_all("shaderbug-out/share");
    assert_lacks(&shared, "idle tone");
    assert_eq!(
        scratch.read("shaderbug-out/share/repro.sh").matches("lib_6_3").count(),
        2,
        "{shared}"
    );
    scratch
        .sh("cd shaderbug-out/share && PATH=$PWD/../..:$PATH sh repro.sh")
        .exits(1)
        .says("cannot link");
}

#[test]
fn a_comment_is_never_taken_for_a_boundary_between_files() {
    let scratch = Scratch::new();
    scratch.script("toy", "grep -q '^#{ 2' \"$1\" && grep -q '^#= 1 frag' \"$1\" && { echo 'LLVM ERROR: a'; exit 1; }; exit 0");
    scratch.write("a.hlsl", "void main() { /*\n#{ 2\n#= 1 frag\n*/ }");
    scratch.sh("shaderbug reduce --keep-names -- ./toy a.hlsl").exits(0);
    assert!(scratch.read("shaderbug-out/share/repro.hlsl").contains("#{ 2\n#= 1 frag"));
}

#[test]
fn output_is_matched_in_the_short_form_and_may_go_to_a_folder_of_another_machine() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "float main(float x : A) : SV_Target { return tanh(x); }");
    scratch.sh("shaderbug check a.hlsl -T ps_6_0 --output-has Tanh").exits(1).says("Wrong output");
    scratch
        .sh("shaderbug check -- shaderbug compile a.hlsl -T ps_6_0 -Fo /app/out/a.spv")
        .exits(0)
        .says("compiled");
}

#[test]
fn no_more_compilers_run_at_once_than_there_are_jobs() {
    let scratch = Scratch::new();
    let running = scratch.path("running").display().to_string();
    let count = format!(
        "touch {running}/$$; sleep 0.02; ls {running} | wc -l >>{running}.log; rm {running}/$$"
    );
    scratch.script("toy", format!("{count}\n{TOY}"));
    scratch.write("a.hlsl", "void main() { int a = 1; float b = sin(a); }");
    scratch.sh("mkdir running; shaderbug reduce -j1 --also ./toy -- ./toy a.hlsl -x -y").exits(0);
    assert_eq!(scratch.sh("sort -u running.log").stdout, "1\n");
}

#[test]
fn validity_and_renaming_see_through_the_macros_of_files_that_must_stay() {
    let scratch = Scratch::new();
    let toy = r#"grep -q '#include' "$1" && grep -q '^[A-Z0-9]* *(' "$1" || exit 0
cc -E -P -x c "$1" | grep -Eq 'clamp *\( *\w+ *\( *\) *, *[a-z]\w* *,' && { echo 'LLVM ERROR: a'; exit 1; }; exit 0"#;
    scratch.script("toy", toy);
    scratch.write(
        "a.h",
        "#define MARK(level)\n#define GETTER(name) float Get##name() { return 2; }\n",
    );
    let main = "float4 main(float tide : T) : SV_Target { float low = tide; return clamp(GetSwell(), low, 3); }";
    scratch.write("a.hlsl", format!("#include \"a.h\"\nGETTER(Swell)\nMARK(5)\n{main}\n"));
    scratch.sh("shaderbug reduce -- ./toy a.hlsl -T ps_6_0 -E main").exits(0);
    assert_lacks(&scratch.read_all("shaderbug-out/share"), "Swell GETTER tide");
    scratch.sh("cc -E -P -x c shaderbug-out/share/repro.hlsl -o b.hlsl && shaderbug compile b.hlsl -T ps_6_0").exits(0);
    assert!(scratch.read("shaderbug-out/share/repro.hlsl").contains("SV_Target"));
}

#[test]
fn hidden_files_that_only_a_wrapper_reads_are_not_stored() {
    let scratch = Scratch::new();
    scratch.script("toy", format!("git describe --always >&2; cat .env >/dev/null\n{TOY}"));
    scratch.write("game/a.hlsl", "#include \".made/a.h\"\n");
    scratch.write("game/.made/a.h", "sin // HEADER");
    scratch.write("game/.env", "PRECIOUS");
    scratch.sh("cd game && git init -q && git remote add origin PRECIOUS").exits(0);
    scratch.sh("cd game && shaderbug watch --spool ../spool -- ../toy a.hlsl").exits(1);
    scratch.sh("cd game && shaderbug triage a.hlsl --shard 1/1 -o ../shard -- ../toy {}").exits(0);
    for stored in ["spool", "shard"].map(|folder| scratch.read_all(folder)) {
        assert_lacks(&stored, "PRECIOUS");
        assert!(stored.contains("HEADER"), "{stored}");
    }
}

#[test]
fn a_wrapper_beside_the_shader_opens_no_way_to_it_and_a_refused_write_is_no_pass() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "int a;");
    scratch.write("plan", scratch.path("a.d").display().to_string());
    scratch.script("real", "cp plan \"$(cat plan)\"");
    let remark = format!("# See {} > $LOG", scratch.path("README").display());
    scratch
        .script("toy", format!("{remark}\nexec \"$(dirname \"$0\")/real\" \"$@\" 2>&1 >/dev/null"));
    for job in ["check -- ./toy a.hlsl", "triage a.hlsl -- ./toy {}"] {
        scratch.sh(format!("shaderbug {job}")).exits(2).says("SHADERBUG_WRITABLE");
    }
    assert!(!scratch.path("a.d").exists());
}

#[test]
fn each_library_that_dxc_links_has_its_own_includes() {
    let scratch = Scratch::new();
    let dxc = r#"[ "$1" = -link ] || exec cc -E -P -x c "$3" -o "$5" $6 $7
cat $(echo "$2" | tr ';' ' ') | grep -q sqrt && { echo 'LLVM ERROR: cannot link' >&2; exit 1; }; exit 0"#;
    scratch.script("dxc", dxc);
    for (name, code) in [("a", "x"), ("b", "sqrt(x)")] {
        scratch.write(format!("{name}.hlsl"), "#include <own.h>\n");
        scratch.write(
            format!("{name}/own.h"),
            format!("export float {name}(float x) {{ return {code}; }}"),
        );
    }
    let stages =
        ["a", "b"].map(|it| format!("./dxc -T lib_6_3 {it}.hlsl -Fo {it}.lib -I {it} && "));
    let line = format!("{}./dxc -link 'a.lib;b.lib' -T lib_6_3 -Fo d.dxil", stages.concat());
    scratch.shaderbug(&["reduce", "--", &line]).exits(0);
    assert_lacks(&scratch.read_all("shaderbug-out/share"), "#include");
    scratch
        .sh("cd shaderbug-out/share && COMPILER=../../dxc sh repro.sh")
        .exits(1)
        .says("cannot link");
}
