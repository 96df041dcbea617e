//! Short logs in each format, and what must be read from them.

use super::*;

fn one(log: &str) -> Signature {
    let mut all = read(log);
    assert_eq!(all.len(), 1, "{all:#?}");
    all.remove(0)
}

#[track_caller]
fn check(log: &str, kind: Kind, message: &str) {
    let signature = one(log);
    assert_eq!((signature.kind, signature.message.as_str()), (kind, message));
}

fn crash(pass: &str, address: &str, caller: &str) -> Signature {
    one(&format!(
        "Stack dump:\n0.\tProgram arguments: cc a.hlsl\n1.\tRunning pass '{pass}' on function '@f'\n\
         0  libLLVM.so 0x00007f0000001111 llvm::sys::PrintStackTrace(llvm::raw_ostream&, int) + 61\n\
         1  libLLVM.so 0x00007f0000002222\n2  libc.so.6  0x00007f0000003050\n\
         3  libLLVM.so {address}\n4  libLLVM.so 0x00007f0000005555 {caller}\n\
         5  libLLVM.so 0x00007f0000006666 llvm::FPPassManager::runOnFunction(llvm::Function&) + 9\n"
    ))
}

#[test]
fn an_assertion_reads_alike_on_every_system() {
    let logs = [
        "cc: /s/Fold.cpp:41: void llvm::Folder::fold(T *) [T = int]: Assertion `N == 2 && \"pair\"' failed.",
        "Assertion failed: (N == 2 && \"pair\"), function fold, file Fold.cpp, line 41.",
        "Assertion failed: N == 2 && \"pair\", file C:\\a b\\Fold.cpp, line 41",
        "Assertion failed: N == 2 && \"pair\" (/s/Fold.cpp: fold: 41)",
        "pairError: assert(N == 2 && \"pair\")\nFile:\n/s/Fold.cpp(41)\nFunc:\tfold",
    ];
    for log in logs {
        check(log, Kind::Assertion, "N == 2 && \"pair\"");
        assert_eq!(one(log).location.as_deref(), Some("Fold.cpp:41"));
        assert_eq!(one(log).across_builds(&one(logs[0])), Likeness::Same);
    }
}

#[test]
fn causes() {
    use Kind::*;
    check("No room.\nUNREACHABLE executed at /s/A.cpp:5!", Unreachable, "No room.");
    check(
        "Internal Compiler error: No room.\nUNREACHABLE executed at A.cpp:5!",
        Unreachable,
        "No room.",
    );
    check("  |   ^\nUNREACHABLE executed at /s/A.cpp:5!", Unreachable, "");
    check("Internal Compiler error: LLVM ERROR: no slot 3", Fatal, "no slot N");
    check("dxc failed : Internal Compiler Error - bad cast", Internal, "bad cast");
    check(
        "Internal compiler error: access violation. Attempted to read from address 0x8",
        Signal,
        "access violation",
    );
    check("Internal compiler error: LLVM Assert", Assertion, "LLVM Assert");
    check("Terminal Error 0xC0000409", Signal, "exception 0xc0000409");
    check("run.sh: line 3:  812 Segmentation fault      (core dumped) dxc a.hlsl", Signal, "");
    check(
        "Missing functionality: matrix swizzle",
        Internal,
        "Missing functionality: matrix swizzle",
    );
    check("fatal error: generated SPIR-V is invalid: ID '7[%x]' is odd", Invalid, "ID '_' is odd");
    check(
        "error: validation errors\n\na.hlsl:3:1: error: Loop must have break.\nValidation failed.",
        Invalid,
        "Loop must have break.",
    );
    check(
        "Function: main: error: Loop must have break.\nValidation failed.",
        Invalid,
        "Loop must have break.",
    );
    check(
        "terminate called after throwing an instance of 'std::out_of_range'\n  what():  at 4\nAborted",
        Internal,
        "std::out_of_range at N",
    );
    check(
        "Bad phi!\n  %1 = phi\nin function f\nLLVM ERROR: Broken function found",
        Fatal,
        "Bad phi! Broken function found",
    );
    let aborted = "Slang compilation aborted due to an exception of";
    check(
        &format!("(0): error 99999: {aborted} class Slang::InternalError: unexpected: op"),
        Internal,
        "unexpected: op",
    );
    check(
        &format!("error[E99997]: {aborted} N5Slang13InternalErrorE assert failure: ir.cpp(7): x"),
        Assertion,
        "x",
    );
    for (instruction, opcode) in [
        ("let  %1\t: _\t= Ptr(%2, %3)", " Ptr"),
        ("[nameHint(\"lamp\")]\nlet  %lamp\t: Float\t= param", " param"),
        ("store(%1, %2)", " store"),
        ("For assistance, file an issue", ""),
    ] {
        let message = "unimplemented: Unhandled local inst in spirv-emit:";
        let log = format!("error[E99997]: {aborted} Error {message}\n{instruction}\n");
        check(&log, Internal, &format!("{message}{opcode}"));
    }
}

#[test]
fn a_validator_that_repeats_itself_is_one_failure() {
    let once = "error: line 9: Bad type 4.\n  %2 = OpX\n\nerror: line 0: Validation failed after pass merge\n";
    let signature = one(&once.repeat(2));
    assert_eq!(signature.title(), "Invalid output in merge: Bad type 4.");
    assert_eq!(compile_error(once), None);
}

#[test]
fn masking_keeps_what_tells_bugs_apart() {
    for (raw, masked) in [
        (
            "cannot select: %5:fid(s64) = nnan afn G_FPOWI %1:fid, %2:iid(s64)",
            "cannot select: G_FPOWI",
        ),
        (
            "unable to legalize instruction: G_STORE %1:_(<8 x s32>), %2",
            "unable to legalize instruction: G_STORE",
        ),
        (
            "cannot select: %1:id = G_INTRINSIC intrinsic(@llvm.spv.any), %2",
            "cannot select: G_INTRINSIC llvm.spv.any",
        ),
        ("Cannot select: t12: v4f32 = fpow nnan t3, t4", "Cannot select: fpow"),
        ("Cannot select: intrinsic %llvm.dx.dot.v4f32", "Cannot select: intrinsic llvm.dx.dot"),
        ("can't lower 'Secret' of <4 x float> at 0x7f12", "can't lower '_' of TYPE at N"),
        ("in /home/me/é.hlsl:3:4 and C:\\x\\y.h, load/store", "in PATH and PATH, load/store"),
        ("[VUID-A-b-04633] <id> 12[%secret] of @g is -1", "[VUID-A-b-04633] <id> ID of ID is N"),
    ] {
        assert_eq!(mask(raw), masked);
    }
}

#[test]
fn every_stack_format_gives_the_same_frames() {
    for log in [
        " #0 0x01 llvm::sys::PrintStackTrace(llvm::raw_ostream&, int) /s/Signals.inc:8:1\n #1 0x02 (/lib/libc.so.6+0x3c)\n #2 0x03 (anonymous namespace)::Low::run(llvm::X<int (int)>&) const /s/Low.cpp:7:2\n #3 0x04 bool llvm::go<int>(int) (/b/cc+0x44)\n #4 0x05 main /s/m.cpp:1:1",
        "Exception Code: 0xC0000005\n#0 0x01 llvm::Use::set D:\\s\\Use.h:9:0\n#1 0x01 `anonymous namespace'::Low::run C:\\Program Files\\Low.cpp:7:0\n#2 0x02 llvm::go<class A *>(class A *) D:\\go.cpp:1:0",
        "0x00007FF601, C:\\b\\cc.exe(0x00007FF600) + 0x1234 byte(s), Low::run() + 0x4 byte(s), C:\\s\\Low.cpp, line 7 + 0x2 byte(s)\n0x00007FF602, C:\\b\\cc.exe(0x00007FF600) + 0x99 byte(s), llvm::go() + 0x1 byte(s)",
        "/b/cc(_ZN4llvm3sys15PrintStackTraceERNS_11raw_ostreamEi+0x3)[0x55a1]\n/lib/libc.so.6(+0x3c050)[0x7f01]\n/b/cc(_ZN12_GLOBAL__N_13Low3runEv+0x9)[0x55a2]\n/b/cc(_ZN4llvm2goIiEEbT_+0x9)[0x55a3]",
        "0  cc 0x0000000100000001 SignalHandler(int) + 3\n1  libsystem_platform.dylib 0x0000000180000002 _sigtramp + 56\n2  cc 0x0000000100000003 (anonymous namespace)::Low::run() + 8\n3  cc 0x0000000100000004 llvm::go(int) + 4",
        "  * frame #0: 0x01 cc`(anonymous namespace)::Low::run(this=0x1) at Low.cpp:7:2\n    frame #1: 0x02 cc`llvm::go(n=1) at go.cpp:1\n  thread #2\n    frame #0: 0x03 cc`idle + 4",
        "Program received signal SIGSEGV, Segmentation fault.\n#0  Low::run (this=0x0) at /s/Low.cpp:7\n#1  0x02 in llvm::go (n=1)\n    at /s/go.cpp:1",
        "==1==ERROR: AddressSanitizer: heap-use-after-free on address 0x1\n #0 0x01 in Low::run() /s/Low.cpp:7:2\n #1 0x02 in llvm::go(int) /s/go.cpp:1\nfreed by thread T0 here:\n #0 0x03 in free",
    ] {
        assert_eq!(one(log).frames, ["Low::run", "llvm::go"], "{log}");
    }
}

#[test]
fn a_crash_in_the_crash_handler_does_not_hide_the_first() {
    let log = "Stack dump:\n4.\tRunning pass \"sroa<modify-cfg>\" on function \"Stack dump without symbol names:\n\
        0  l.so 0x00007f0000000001 llvm::sys::PrintStackTrace(llvm::raw_ostream&, int) + 5\n\
        1  libc.so.6 0x00007f0000000050\n2  l.so 0x00007f0000000002 llvm::Value::getName() const + 1\n\
        3  l.so 0x00007f0000000003 llvm::sys::CleanupOnSignal(unsigned long) + 2\n4  l.so 0x00007f0000000004\n\
        5  libc.so.6 0x00007f0000000050\n6  l.so 0x00007f000000043d llvm::Type::get() + 3\n7  l.so 0x00007f0000000007\n";
    let signature = one(log);
    assert_eq!(signature.title(), "Crash in sroa, at llvm::Type::get");
    assert_eq!((signature.site.unwrap().offset, signature.function), (0x43d, None));
    assert_eq!(clean_stack(log), ["llvm::Type::get", "l.so (no symbols)"]);
}

#[test]
fn the_site_parts_crashes_within_a_build_only() {
    let first = crash("Select", "0x00007f00000043b4", "");
    assert!(first.same_in_build(&crash("Select", "0x00007f11122253b4", "")));
    let moved = crash("Select", "0x00007f0000004777", "");
    assert!(!first.same_in_build(&moved));
    assert_eq!(first.across_builds(&moved), Likeness::Same);
    assert!(!first.is_weak() && Signature::new(Kind::Signal, "").is_weak());
}

#[test]
fn across_builds_names_may_drift() {
    let at = "0x00007f0000004444";
    let old = crash("SPIRV legalize bitcast pass", at, "");
    assert_eq!(
        old.across_builds(&crash("SPIRV legalize pointer cast pass", at, "")),
        Likeness::Weak
    );
    assert_eq!(old.across_builds(&crash("SPIRV emit intrinsics", at, "")), Likeness::Different);
    assert_eq!(
        crash("P", at, "a() + 1").across_builds(&crash("P", at, "b() + 1")),
        Likeness::Different
    );
}

#[test]
fn colours_stamps_and_line_ends_change_nothing() {
    let log = "LLVM ERROR: no slot\nStack dump:\n1.\tRunning pass 'P' on module 'm'.\n #0 0x01 f() a.cpp:1:1\n";
    for prefix in [
        "2026-01-02T03:04:05.1234567Z ",
        "[2026-01-02T03:04:05.123Z] ",
        "[03:04:05] ",
        "12>",
        "job\tstep\t2026-01-02T03:04:05.1Z ##[error]",
    ] {
        let dressed: String =
            log.lines().map(|line| format!("{prefix}\x1b[1;31m{line}\x1b[0m\r\n")).collect();
        assert_eq!(read(&dressed), read(log), "{prefix}");
    }
    assert_eq!(read(&log.repeat(3)).len(), 3);
}

#[test]
fn ordinary_errors_are_not_failures() {
    for error in [
        "a b.hlsl:1:2: error: use of undeclared identifier 'assert'",
        "a.hlsl:1:2: fatal error: 'x.h' file not found",
        "ERROR: a.hlsl:1: 'x' : unknown variable",
        "error[E30015]: undefined identifier",
        "a.slang(3): error 30015: undefined identifier",
    ] {
        let log = format!(
            "a.hlsl:1:1: warning: internal compiler error: no\n    1 | // LLVM ERROR: x\n{error}\n"
        );
        assert_eq!((read(&log), compile_error(&log).as_deref()), (vec![], Some(error)));
    }
    assert_eq!(compile_error("cc: error: clang frontend command failed with exit code 139"), None);
}

#[test]
fn dxc_fails_in_many_words() {
    use Kind::*;
    let cast = "cast<X>() argument of incompatible type!";
    check(&format!("error: {cast}"), Internal, cast);
    check(&format!("Internal Compiler error: llvm::{cast}"), Internal, cast);
    assert!(one(&format!("error: {cast}")).is_weak());
    check("error: LLVM ERROR: no slot", Fatal, "no slot");
    check(
        "a.hlsl:1:1: fatal error: found unregistered decl gTide",
        Internal,
        "found unregistered decl '_'",
    );
    check(
        "fatal error: failed to trim capabilities: x",
        Internal,
        "failed to trim capabilities: x",
    );
    check("dxc failed : error code 0x80aa0018.", Internal, "error code 0x80aa0018");
    check("Invalid record\nValidation failed.", Invalid, "Invalid record");
    assert_eq!(read("dxc failed : error code 0x80070002."), []);
}

#[test]
fn a_name_that_the_validator_does_not_quote_is_masked() {
    for rule in [
        "Resource NAME with base 0 size 1 overlap with other resource with base 0 size 1 in space 0.",
        "CBuffer NAME has offset overlaps at 4.",
        "Entry point NAME must have at least one argument.",
        "Not all elements of output NAME were written.",
    ] {
        let of = |name| one(&format!("error: {}\nValidation failed.", rule.replace("NAME", name)));
        assert_eq!(of("gTide"), of("buf0"), "{rule}");
    }
}

#[test]
fn only_an_exception_in_a_windows_status_is_a_crash() {
    let message = |status: u32| exception_in_status(status as i32).map(|it| it.message);
    assert_eq!(message(0xc000_0005).as_deref(), Some("access violation"));
    // An error in the shader, a missing library, and Ctrl-C.
    assert_eq!([0x8000_4005, 0xc000_0135, 0xc000_013a].map(message), [None, None, None]);
}

#[test]
fn within_one_pass_the_innermost_function_decides() {
    let silent = |frames: &str| Signature {
        pass: Some("Lower".into()),
        frames: frames.split(' ').map(String::from).collect(),
        ..Signature::new(Kind::Signal, "")
    };
    for (ours, theirs, likeness) in [
        ("A::load A::run", "A::load A::run", Likeness::Same),
        ("A::load A::run", "A::store A::run", Likeness::Different),
        ("A::load A::run", "A::run", Likeness::Weak),
        ("Impl::load Legacy::run", "A::run", Likeness::Weak),
    ] {
        assert_eq!(silent(ours).across_builds(&silent(theirs)), likeness, "{ours} and {theirs}");
    }
}
