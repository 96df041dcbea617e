use crate::common::{INVALID, Scratch, assert_lacks, with_corpus};

/// A canary in each place where a shader can hold one. Each starts with `Qz`.
const CANARIES: &str = r#"// QzComment
#include "QzFolder/QzHeader.hlsli"
#pragma QzPragma
#line 7 "QzLineFile.hlsl"
#define QzMacro(QzMacroParameter) ((QzMacroParameter) * 73519)
#ifdef QzUntaken
void QzDeadBranch() {}
#endif
namespace QzSpace { float QzHelper(float QzParameter) { return QzParameter * 0.918273; } }
struct QzType { float QzMember; float xy; };
typedef QzType QzAlias;
cbuffer QzConstants { float QzConstant; };
static const int QzTable[3] = { 40961, 50923, 60917 };
RWByteAddressBuffer QzBuffer;
[RootSignature("QzSignatureWord")]
[numthreads(1, 1, 1)]
void QzEntry(uint QzInput : QzSemantic3) {
    /* QzBlockComment */
    QzAlias QzLocal;
    QzLocal.xy = QzSpace::QzHelper(QzConstant) + QzHeaderFunction();
    uint QzResult;
    QzBuffer.InterlockedAdd(QzMacro(QzTable[QzInput]), QzLocal.xy + QzDefine, QzResult);
}
"#;

#[test]
fn no_canary_reaches_share() {
    for job in
        ["anonymise", "anonymize", "reduce", "reduce --max-tries 1 --allow unfinished-search"]
    {
        let scratch = Scratch::new();
        scratch.write("QzProject/QzShader.hlsl", CANARIES);
        scratch
            .write("QzInclude/QzFolder/QzHeader.hlsli", "float QzHeaderFunction() { return 1; }");
        let command = "QzVariable=QzValue shaderbug compile QzProject/QzShader.hlsl -T cs_6_0 -E QzEntry \
                       -I QzInclude -D QzDefine=80837 -D QzSpare=QzSpareValue -Fo QzOutput.spv";
        scratch.sh(format!("USER=QzUser HOSTNAME=QzHost shaderbug {job} -- {command}")).exits(0);
        let shared = scratch.read_all("shaderbug-out/share");
        assert_lacks(
            &shared,
            &format!("Qz 73519 918273 40961 50923 60917 80837 {}", scratch.root().display()),
        );
        assert!(shared.contains("report.md") && shared.contains("AtomicIAdd"), "{shared}");
        scratch.sh("cd shaderbug-out/share && sh repro.sh").exits(1).says("AtomicIAdd");
    }
}

#[test]
fn the_owner_can_trace_what_remains() {
    let scratch = with_corpus(Scratch::new());
    scratch
        .sh("shaderbug reduce -o out corpus/hlsl/histogram.hlsl -T cs_6_0 -E CountPixels")
        .exits(0);
    let names = scratch.read("out/private/names.tsv");
    assert!(
        names.contains("buf0\tbrightnessBins\tbuffer\tcorpus/hlsl/histogram.hlsl:16\n"),
        "{names}"
    );
    let origins = scratch.read("out/private/origins.txt");
    let call = origins.lines().find(|line| line.contains("brightnessBins.InterlockedAdd")).unwrap();
    assert!(call.ends_with("histogram.hlsl:37"), "{origins}");
    let audit = scratch.read("out/private/audit.txt");
    assert!(audit.contains("longest run"), "{audit}");
}

#[test]
fn a_name_that_the_failure_needs_blocks_share_until_it_is_allowed() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "void main() { float dampening; orcaScale = dampening; }");
    let call = "shaderbug reduce a.hlsl -T cs_6_0 --expect \"'orcaScale' : unknown\"";
    scratch.sh(call).exits(2).says("PRIVATE WORDS SURVIVE").says("`orcaScale`");
    assert!(!scratch.path("shaderbug-out/share").exists());
    scratch.sh(format!("{call} --allow orcaScale")).exits(0);
    let survivors = &scratch.json("shaderbug-out/result.json")["survivors"];
    assert_eq!((&survivors[0]["word"], survivors.get(1)), (&"orcaScale".into(), None));
}

#[test]
fn the_users_own_secrets_are_denied_even_if_they_are_public_words() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", INVALID);
    scratch.write("secrets.txt", "\u{feff}interlocked\r\n\r\n");
    for flag in ["--deny INTERLOCKED", "--deny-file secrets.txt", "--keep-names --deny bins"] {
        scratch
            .sh(format!("shaderbug reduce a.hlsl -T cs_6_0 {flag}"))
            .exits(2)
            .says("PRIVATE WORDS SURVIVE");
        assert!(!scratch.path("shaderbug-out/share").exists());
    }
    scratch
        .sh("shaderbug reduce a.hlsl -T cs_6_0 --keep-names")
        .exits(0)
        .says("bins")
        .says("NOT anonymised");
}

#[test]
fn a_whole_shader_compiles_to_the_same_code() {
    let scratch = with_corpus(Scratch::new());
    let flags = "-T cs_6_0 -E StepEmbers -D BIN_INTO_TILES=0";
    scratch
        .sh(format!(
            "shaderbug anonymise --constants=no --used-only=no corpus/hlsl/embers.hlsl {flags}"
        ))
        .exits(0);
    assert_lacks(&scratch.read_all("shaderbug-out/share"), "ember hearth kelvin swirl tile");
    scratch
        .sh(format!("shaderbug compile corpus/hlsl/embers.hlsl {flags} -Fo before.spv"))
        .exits(0);
    let script = scratch.read("shaderbug-out/share/repro.sh");
    scratch
        .sh(format!(
            "cd shaderbug-out/share && {} -Fo ../../after.spv",
            script.lines().last().unwrap()
        ))
        .exits(0);
    let [before, after] = ["before.spv", "after.spv"].map(|name| {
        let text =
            reducers::spirv::disassemble(&std::fs::read(scratch.path(name)).unwrap()).unwrap();
        let is_code = |line: &&str| !line.contains("Name ") && !line.contains("OpEntryPoint");
        text.lines().filter(is_code).map(String::from).collect::<Vec<_>>()
    });
    assert!(before.len() > 500 && before == after);
}

#[test]
fn a_variable_that_the_failure_needs_must_be_allowed() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "int a;");
    scratch.script("cc", "[ -z \"$ORCA_MODE\" ] || kill -SEGV $$");
    let command = "-- ORCA_MODE=1 ./cc a.hlsl";
    scratch.sh(format!("shaderbug anonymise {command}")).exits(2).says("`ORCA_MODE`");
    scratch.sh(format!("shaderbug anonymise --allow ORCA_MODE {command}")).exits(0);
}

#[test]
fn constants_stay_only_when_asked() {
    let scratch = Scratch::new();
    scratch.write("a.hlsl", "float gain() { return 0.918273; }");
    for (flag, is_kept) in [("", false), ("--constants=no", true), ("--constants", false)] {
        scratch.sh(format!("shaderbug anonymise a.hlsl {flag}")).exits(0);
        let text = scratch.read("shaderbug-out/share/repro.hlsl");
        assert_eq!((text.contains("918273"), text.contains("gain")), (is_kept, false), "{text}");
    }
}
