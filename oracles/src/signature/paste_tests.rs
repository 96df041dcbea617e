//! Logs as people paste them into bug reports: from debuggers, hosts and other compilers, in part,
//! or behind a logger's prefix.

use super::*;

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let wrong: Vec<String> = (cases.iter())
        .map(|(log, title)| (log, title, titles(log)))
        .filter(|(_, title, got)| *title != got)
        .map(|(log, title, got)| format!("{log}\n  wanted {title}\n  got    {got}"))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

fn titles(log: &str) -> String {
    read(log).iter().map(Signature::title).collect::<Vec<_>>().join(" | ")
}

#[test]
fn debuggers_and_crash_handlers_give_the_same_frames() {
    for log in [
        " \tntdll.dll!RtlFreeHeap()\tUnknown\n>\t[Inline Frame] cc.dll!`anonymous namespace'::Low::run(A * a) Line 7\tC++\n \t[External Code]\n \tcc.dll!llvm::go<int>(int n) Line 1\tC++",
        "cc.dll!Low::run() Line 7 (c:\\s\\low.cpp:7)\ncc.dll!00007ffa00001234() (Unknown Source:0)\ncc.dll!llvm::go(int n) Line 1 (c:\\s\\go.cpp:1)",
        "(1f0.2a8): Access violation - code c0000005 (first chance)\ncc!Low::run+0x12:\n00007ffa`00001234 488b01  mov rax,qword ptr [rcx]\n0:000> k\n # Child-SP          RetAddr           Call Site\n00 000000b1`00000010 00007ffa`00002000 cc!Low::run+0x12 [C:\\s\\Low.cpp @ 7]\n01 (Inline Function) --------`-------- cc!llvm::go+0x9 [C:\\s\\go.cpp @ 1]\n02 000000b1`00000020 00007ffa`00003000 cc!CreateInstance+0x1a2b3c\n03 000000b1`00000030 00000000`00000000 cc+0x4000",
        "000000b1`00000010 00007ffa`00002000 : 00000000`00000000 00000000`00000001 : cc!Low::run+0x12\n000000b1`00000020 00007ffa`00003000 : 00000000`00000000 00000000`00000001 : cc!llvm::go+0x9",
        "[2026.01.02-03.04.05:678][  0]LogWindows: Error: [Callstack] 0x00007ffa00001234 Worker.dll!Low::run() [D:\\s\\Low.cpp:7]\n[2026.01.02-03.04.05:679][ 12]LogWindows: Error: [Callstack] 0x00007ffa00002234 Worker.dll!llvm::go() []",
        " 0  libcc.so!Low::run() [Low.cpp : 7 + 0x3]\n    rax = 0x0000000000000000\n    rip = 0x00007f0000001234\n    Found by: given as instruction pointer in context\n 1  libcc.so!llvm::go(int) [go.cpp : 1 + 0x5]",
        "==7== Invalid write of size 4\n==7==    at 0x4A0: Low::run() (Low.cpp:7)\n==7==    by 0x4B0: llvm::go(int) (in /b/libcc.so)\n==7==  Address 0x5c is 0 bytes inside a block of size 8 free'd\n==7==    at 0x4C0: operator delete(void*) (vg_replace_malloc.c:9)\n==7== \n==7== Process terminating with default action of signal 11 (SIGSEGV)\n==7==    at 0x4A0: Low::run() (Low.cpp:7)",
        "handle_crash: Program crashed with signal 11\n[1] /lib/libc.so.6(+0x3c050) [0x7f01] (??:0)\n[2] Low::run() (/s/Low.cpp:7)\n[3] llvm::go(int) (/s/go.cpp:1)",
        "Caught signal 11\n./game(+0x1234) [0x5501]\n/lib/libc.so.6(+0x3c050) [0x7f01]\n./game(_ZN3Low3runEv+0x9) [0x5502]\n./game(_ZN4llvm2goEi+0x9) [0x5503]",
        "#0 0x01 in Game::crashHandler(int) (/b/game+0x10)\n#1 0x02 (/lib/libc.so.6+0x3c)\n#2 0x03 in Low::run() (/b/game+0x20)\n#3 0x04 in llvm::go(int) (/b/game+0x30)",
        "Stack trace of thread 51:\n#0  0x00007f01 _ZN3Low3runEv (libcc.so.1 + 0x10)\n#1  0x00007f02 n/a (libcc.so.1 + 0x20)\n#2  0x00007f03 _ZN4llvm2goEi (libcc.so.1 + 0x30)\n\nStack trace of thread 52:\n#0  0x00007f04 poll (libc.so.6 + 0x40)",
        "01-02 03:04:05.678  91  92 F libc    : Fatal signal 11 (SIGSEGV), code 1\n01-02 03:04:05.700 101 101 F DEBUG   :       #00 pc 00000000000012a0  /vendor/lib64/libcc.so (Low::run()+12) (BuildId: 0a)\n01-02 03:04:05.700 101 101 F DEBUG   :       #01 pc 00000000000022a0  /vendor/lib64/libcc.so (_ZN4llvm2goEi+40)",
        "#  SIGSEGV (0xb) at pc=0x00007f01, pid=1, tid=2\nC  [libcc.so+0x12a0]  Low::run()+0xc\nC  [libcc.so+0x22a0]  llvm::go(int)+0x28",
        "Exception Type:  EXC_BAD_ACCESS (SIGSEGV)\nThread 0:\n0   game \t0x100000010 Game::wait() + 4\n1   game \t0x100000020 Game::play() + 4\n\nThread 1 Crashed:\n0   game \t0x100000030 Low::run() + 8\n1   game \t0x100000040 llvm::go(int) + 4\n\nThread 2:\n0   game \t0x100000050 Game::load() + 4",
        "#0\t0x0000000100000030 in Low::run() at /s/Low.cpp:7\n#1\t0x0000000100000040 in llvm::go(int) at /s/go.cpp:1",
        "Low::run() (/s/Low.cpp:7)\nllvm::go(int) const (/s/go.cpp:1)",
        "Backtrace:\n=>0 0x7a000010 Low::run+0x9() in cc (0x0033fd00)\n  1 0x7a000020 in cc (+0x20) (0x0033fd10)\n  2 0x7a000030 llvm::go+0x9(n=0x1) [/s/go.cpp:1] in cc (0x0033fd20)",
        "Stack frame #00 pc 000012a0  /data/libcc.so (_ZN3Low3runEv+12): Routine Low::run() at /s/Low.cpp:7\nStack frame #01 pc 000022a0  /data/libcc.so (_ZN4llvm2goEi+40): Routine llvm::go(int) at /s/go.cpp:1",
        " #0 HandleAbort Signals.inc:9\n #1 (ucrtbase.dll)\n #2 Low::run Low.cpp:7\n ...\n #9 llvm::go(int)",
        " #0 0x01 (/usr/lib/system/libsystem_c.dylib+0x1)\n #1 0x02 llvm::install_bad_alloc_error_handler() (/b/cc+0x2)\n #2 0x03 Low::run() (/b/cc+0x3)\n #3 0x04 llvm::go(int) (/b/cc+0x4)",
    ] {
        let frames: Vec<_> = read(log).into_iter().map(|failure| failure.frames).collect();
        assert_eq!(frames, [["Low::run", "llvm::go"]], "{log}");
    }
}

#[test]
fn a_death_is_named_by_its_signal_or_exception() {
    check(&[
        ("Program terminated with signal: SIGILL\nCompiler returned: 132", "Crash (SIGILL)"),
        ("* thread #1, stop reason = Exception 0xc00000fd encountered", "Crash: stack overflow"),
        ("gdb: unknown target exception 0xc0000409 at 0x7ff6", "Crash: exception 0xc0000409"),
        ("Compiler returned: 139", "Crash (SIGSEGV)"),
        ("Killed - processing time exceeded\nProgram terminated with signal: SIGKILL", "Hang"),
        ("make: *** [Makefile:3: a.spv] Segmentation fault", "Crash (SIGSEGV)"),
        ("fish: Job 1, 'cc a.hlsl' terminated by signal SIGABRT (Abort)", "Crash (SIGABRT)"),
        ("Command '['cc']' died with <Signals.SIGBUS: 7>.", "Crash (SIGBUS)"),
        ("# error: command failed with exit status: -11", "Crash (SIGSEGV)"),
        ("error MSB6006: \"cc.exe\" exited with code -1073741819.", "Crash: access violation"),
        ("Compiler returned: 3221225725", "Crash: stack overflow"),
        (
            "Unhandled Exception: EXCEPTION_ACCESS_VIOLATION reading address 0x8",
            "Crash: access violation",
        ),
        (
            "Exception thrown at 0x00007FFA0 (cc.dll) in a.exe: 0xC0000005: Access violation reading location 0x0.\n\
             Unhandled exception at 0x00007FFA0 (cc.dll) in a.exe: 0xC0000005: Access violation reading location 0x0.\n\
             cc.dll!Low::run() Line 7",
            "Crash in Low::run: access violation",
        ),
        (
            "Unhandled exception at 0x00007FFA0 in a.exe: Microsoft C++ exception: Low::Error at memory location 0x10.",
            "Internal compiler error: Low::Error",
        ),
        (
            "Unhandled exception at 0x00007FFA0 in a.exe: 0xE0000001.\ncc.dll!llvm_assert(const char * m) Line 2\ncc.dll!Low::run() Line 7",
            "Assertion in Low::run",
        ),
        (
            "Program received signal SIGSEGV\n#0  0x01 in a ()\n#1  0x02 in b ()\nProgram received signal SIGFPE\n#0  0x03 in c ()",
            "Crash (SIGSEGV) in a | Crash (SIGFPE) in c",
        ),
    ]);
}

#[test]
fn a_frames_arguments_stand_for_the_message() {
    let printed =
        &read("cc: /s/Low.cpp:7: void Low::run(): Assertion `N && \"no lanes\"' failed.")[0];
    for log in [
        "#3  0x01 in __GI___assert_fail (assertion=assertion@entry=0x5a \"N && \\\"no lanes\\\"\",\n    file=file@entry=0x5b \"/s/Low.cpp\", line=line@entry=7,\n    function=0x5c <Low::run()::__PRETTY_FUNCTION__> \"void Low::run()\") at assert.c:101\n#4  0x02 in Low::run (this=0x1) at /s/Low.cpp:7",
        "frame #3: 0x01 cc`llvm_assert(Message=\"N && \\\"no lanes\\\"\", File=\"/s/Low.cpp\", Line=7, Function=\"run\") at assert.cpp:9\nframe #4: 0x02 cc`Low::run(this=0x1) at Low.cpp:7",
        "cc.dll!llvm_assert(const char * _Message=0x00007ffa \"N && \\\"no lanes\\\"\", const char * _File=0x00007ffb \"C:\\\\s\\\\Low.cpp\", unsigned int _Line=7) Line 9\tC++\ncc.dll!Low::run() Line 7\tC++",
    ] {
        assert!(read(log)[0].same_in_build(printed), "{log}: {:?}", read(log));
    }
    check(&[
        (
            "#1  0x01 in llvm::llvm_unreachable_internal (msg=0x5a \"No such lane\", file=0x5b \"Low.cpp\", line=7) at E.cpp:2\n#2  0x02 in Low::run () at Low.cpp:7",
            "UNREACHABLE in Low::run: No such lane",
        ),
        (
            "#0  0x01 in Low::say (\n    text=0x5a \"Assertion failed: never\") at Low.cpp:3\n#1  0x02 in Low::run () at Low.cpp:7",
            "Crash in Low::say",
        ),
    ]);
}

#[test]
fn other_compilers_drivers_and_engines() {
    check(&[
        (
            "../src/tint/ir/a.cc:12 internal compiler error: TINT_ASSERT(lanes > 0)",
            "Assertion at a.cc:12: lanes > 0",
        ),
        (
            "../src/tint/ir/a.cc:12 internal compiler error: no lane",
            "Internal compiler error: no lane",
        ),
        (
            "[1:2:0102/030405.678:FATAL:a.cc(12)] Check failed: lanes. ",
            "Assertion at a.cc:12: lanes",
        ),
        ("../src/Pipeline/A.cpp:12 ABORT: UNREACHABLE: OpNop", "UNREACHABLE: OpNop"),
        (
            "ERR: A.cpp:12 (fold): \t! Assert failed in fold (../A.cpp:12): lanes",
            "Assertion in fold: lanes",
        ),
        (
            "SPIR-V parsing FAILED:\n    Bad lane\n    64 bytes into the SPIR-V binary",
            "Fatal error: SPIR-V parsing FAILED: Bad lane",
        ),
        (
            "ACO ERROR:\n    In file ../aco_a.cpp:12\n    Bad lane: v1: %3 = p_x",
            "Fatal error: ACO ERROR: Bad lane",
        ),
        (
            "NIR validation failed after nir_lower_io in ../a.c:3\n1 errors:\nshader: X\nerror: def->lanes == 1 (../nir/nir_validate.c:12)",
            "Invalid output in nir_lower_io: def->lanes == 1",
        ),
        ("0(4) : fatal error C9999: no lane", "Internal compiler error: no lane"),
        (
            "thread 'main' panicked at a.rs:1:2:\ninternal error: no lane",
            "Internal compiler error: internal error: no lane",
        ),
        ("no laneError: assert()\nFile:\n(0)\nFunc:", "Assertion: no lane"),
        ("Fossilize ERROR: spirv-val: No lane", "Invalid output: No lane"),
        ("assert failure: a.cpp(5): lane", "Assertion at a.cpp:5: lane"),
        (
            "error[E99997]: Slang compilation aborted due to an exception of\n  N5Slang13InternalErrorE no lane",
            "Internal compiler error: no lane",
        ),
        ("NVVM compilation failed: 1", "Internal compiler error: NVVM compilation failed"),
        (
            "Compiler failed with XPC_ERROR_CONNECTION_INTERRUPTED\nMTLCompiler: Compilation failed with XPC_ERROR_CONNECTION_INTERRUPTED on 1 try",
            "Internal compiler error: XPC_ERROR_CONNECTION_INTERRUPTED",
        ),
        (
            "error X8000: D3D11 Internal Compiler Error: Invalid Bytecode: no lane",
            "Invalid output: Invalid Bytecode: no lane",
        ),
        ("a.fx(3,4): internal error: no lane", "Internal compiler error: no lane"),
        ("shaderc: internal error: no lane", "Internal compiler error: no lane"),
        (
            "vkCreateShaderModule(): pCode (spirv-val produced an error):\nNo lane",
            "Invalid output: No lane",
        ),
        (
            "Shader error in 'A': Internal error communicating with the shader compiler process.",
            "Internal compiler error: Internal error communicating with the shader compiler process",
        ),
        (
            "Assertion failed: Lanes > 0 [File:D:\\s\\A.cpp] [Line: 12]",
            "Assertion at A.cpp:12: Lanes > 0",
        ),
        (
            "Assertion failed!\n\nProgram: cc.exe\nFile: C:\\s\\A.cpp\nLine: 12\n\nExpression: Lanes",
            "Assertion at A.cpp:12: Lanes",
        ),
        (
            "Error: \tno lane\nFile:\nC:\\s\\A.cpp(12)\nFunc:\tLow::run.",
            "Assertion in Low::run: no lane",
        ),
        (
            "Fatal signal 6 (SIGABRT)\nAbort message: 'a.c:12: void fold(): assertion \"lanes\" failed'",
            "Assertion in fold: lanes",
        ),
        ("thread 'main' panicked at 'no lane', src/a.rs:1:2", "Internal compiler error: no lane"),
        (
            "error: <unknown>:0:0: in function main void (): Unsupported intrinsic llvm.fshl.i32 for DXIL lowering",
            "Fatal error: Unsupported intrinsic llvm.fshl for DXIL lowering",
        ),
    ]);
}

#[test]
fn a_trimmed_message_keeps_what_is_left() {
    check(&[
        (
            "Assertion failed: Lanes\nRunning pass 'Widen' on module 'a'.",
            "Assertion in Widen: Lanes",
        ),
        ("Assertion `Lanes' failed", "Assertion: Lanes"),
        ("cc: A.cpp:3: void fold(): Assertion Lanes' failed.", "Assertion in fold: Lanes"),
        ("\tNo lane\n\tUNREACHABLE executed at A.cpp:3!", "UNREACHABLE: No lane"),
        ("No lane UNREACHABLE executed at A.cpp:3! Aborted", "UNREACHABLE: No lane"),
        ("generated SPIR-V is invalid: No lane", "Invalid output: No lane"),
        (
            "failed to legalize SPIR-V: No lane",
            "Internal compiler error: failed to legalize SPIR-V: No lane",
        ),
        ("3>EXEC : error : validation errors\n3>EXEC : error : No lane", "Invalid output: No lane"),
        ("LLVM\u{a0}ERROR:\u{a0}No lane", "Fatal error: No lane"),
        ("`LLVM ERROR: No lane`", "Fatal error: No lane"),
    ]);
}

#[test]
fn no_prefix_changes_what_is_read() {
    for log in [
        "No lane\nUNREACHABLE executed at A.cpp:3!\nStack dump:\n1.\tRunning pass 'P' on module 'm'.\n #0 0x01 f() a.cpp:1:1\n #1 0x02 g() a.cpp:2:1",
        "error: line 9: Bad type\n  %2 = OpX",
        "Function: main: error: Loop must have break.\nValidation failed.",
        "thread 'main' panicked at src/a.rs:1:2:\nno lane",
        "SPIR-V parsing FAILED:\n    In file a.c:3\n    no lane",
    ] {
        for prefix in [
            "> ",
            ">> ",
            "    ",
            "job #: ",
            "[worker #] ",
            "cook_1  | ",
            "#9 #.25 ",
            "I/Cook (  #): ",
            "stdout: [ +# ms] ",
            "LogShaders: Error: ",
            "Jan  2 03:04:# host cook[12]: ",
        ] {
            let (first, rest) = prefix.split_at(1);
            let prefix = |at: usize| first.to_owned() + &rest.replace('#', &(at * 7).to_string());
            let dressed = log.lines().enumerate().map(|(at, line)| prefix(at) + line + "\n");
            let dressed: String = dressed.collect();
            assert_eq!((read(&dressed), read(log).len()), (read(log), 1), "{dressed}");
        }
    }
}

#[test]
fn talk_of_failures_is_none() {
    for log in [
        "Compiler returned: 1\nProcess completed with exit code 2.\nexit status 137",
        "a.hlsl:3:2: error: internal error: set LANES\n    3 | #error internal error: set LANES",
        "a.hlsl:3:2: error: static assertion failed: lanes\n  return!ready(x);",
        "// CHECK: error: line 3: Bad type\n; CHECK: LLVM ERROR: no lane\nCHECK: Stack dump:",
        "    7 | LLVM ERROR: no lane",
        "#1 in the list (see below)\n[2] see the manual (page 3)\nDone!Next is b.hlsl",
        "[3/40] Building a.spv\nRunning pass: SROAPass on main",
        "Exception thrown at 0x00007FFA0 in a.exe: Microsoft C++ exception: Low::Error at memory location 0x10.",
        "(1f0.2a8): Break instruction exception - code 80000003 (first chance)",
        "==7== 8 bytes in 1 blocks are still reachable in loss record 1 of 1\n==7==    at 0x4C0: malloc (vg.c:9)",
        "error: Cannot create Discard operation: Invalid stage",
        "Program received signal SIGINT, Interrupt.",
    ] {
        assert_eq!(titles(log), "", "{log}");
    }
    let refusal = "SPIRV-Cross threw an exception: This needs a later MSL.";
    assert_eq!(compile_error(refusal).as_deref(), Some(refusal));
}

#[test]
fn one_bug_on_several_systems() {
    use Likeness::*;
    let cast = "isa<T>(V) && \"cast<Ty>() argument of incompatible type!\"";
    let stack =
        |top: &str| format!("#0 0x01 Low::{top}() (/b/cc+0x10)\n#1 0x02 Low::run() (/b/cc+0x20)");
    let studio = |top: &str| format!("cc.dll!Low::{top}() Line 9\ncc.dll!Low::run() Line 3");
    let linux = |condition: &str, place: &str, top: &str| {
        format!(
            "cc: /s/{place}: void llvm::cast(): Assertion `{condition}' failed.\n{}",
            stack(top)
        )
    };
    let windows = |condition: &str, file: &str| {
        format!("Assertion failed: {condition}, file C:\\{file}, line 99\n")
    };
    for (ours, theirs, likeness) in [
        (linux(cast, "Casting.h:5", "load"), windows(cast, "Casting.h") + &studio("load"), Same),
        (
            linux(cast, "Casting.h:5", "load"),
            windows(cast, "Casting.h") + &studio("store"),
            Different,
        ),
        (linux(cast, "Casting.h:5", "load"), windows(cast, "Casting.h"), Different),
        (
            linux("P != __null && \"no lane\"", "A.cpp:5", "load"),
            windows("P != 0 && \"no lane\"", "a.cpp"),
            Same,
        ),
        (linux("P", "A.cpp:5", "load"), windows("P", "A.cpp"), Weak),
        (linux("P", "A.cpp:5", "load"), windows("P", "B.cpp"), Different),
        (linux("P", "A.cpp:5", "load"), windows("Q", "A.cpp") + &studio("load"), Different),
        (linux("0", "A.cpp:5", "load"), windows("0", "A.cpp"), Different),
        (linux("P", "A.cpp:5", "load"), format!("cc.dll!llvm_assert()\n{}", studio("load")), Weak),
        (linux("P", "A.cpp:5", "load"), studio("load"), Weak),
        (stack("load"), format!("Exception Code: 0xC0000005\n{}", studio("load")), Same),
        (stack("load"), stack("load").replace("0x10", "0x18"), Weak),
        (stack("load"), studio("store"), Different),
        ("Segmentation fault".into(), "Compiler returned: 139".into(), Different),
    ] {
        let (a, b) = (&read(&ours)[0], &read(&theirs)[0]);
        assert_eq!([a.across_systems(b), b.across_systems(a)], [likeness; 2], "{ours}\n\n{theirs}");
    }
}

#[test]
fn a_line_that_sums_up_a_failure_is_no_second_one() {
    let summary = "internal error[E99999]: Validation of generated SPIR-V failed.";
    check(&[
        (
            &format!("error: line 3: No such type\n  %1 = OpUndef %9\n{summary}"),
            "Invalid output: No such type",
        ),
        (summary, "Internal compiler error: Validation of generated SPIR-V failed."),
        (
            "Error: assert(Width)\nFile:\nC:\\s\\Low.cpp(7)\nFunc:\tlower\nInternal compiler error: LLVM Assert",
            "Assertion in lower: Width",
        ),
    ]);
}

#[test]
fn a_runaway_recursion_is_one_failure_wherever_it_was_cut_off() {
    let log = |leaf: &str, start: usize| {
        let call = |n: usize| {
            ["visit() (/b/cc+0x20)", "expand() (/b/cc+0x30)", "fold() (/b/cc+0x40)"]
                [(start + n) % 3]
        };
        let calls: String = (1..256).map(|n| format!("#{n} 0x01 {}\n", call(n))).collect();
        format!("#0 0x01 {leaf}\n{calls}")
    };
    let first = read(&log("hash() (/b/cc+0x10)", 0));
    assert_eq!(first[0].frames, ["expand", "fold", "visit"]);
    assert_eq!(first, read(&log("visit() (/b/cc+0x18)", 1)));
}
