//! The words in which other shader compilers, drivers, engines and checkers report a failure.

use std::sync::LazyLock;

use regex::Regex;

use super::cause::{Place, located};
use super::{Kind, Signature, pattern};

/// Patterns for a failure, of which the first match wins. `message` captures its text, and `file`
/// and `line` a place in the compiler. `cause::may_be_cause` must let each wording through.
const WORDINGS: &[(Kind, &str)] = &[
    // Tint.
    (
        Kind::Assertion,
        r"(?<file>[^ ]+):(?<line>[0-9]+):? internal compiler error: TINT_ASSERT\((?<message>.*)\)",
    ),
    (
        Kind::Internal,
        r"(?<file>[^ ]+\.(?:cc|h)):(?<line>[0-9]+):? internal compiler error: (?<message>.*)",
    ),
    // Chromium's and Abseil's checks, then SwiftShader's.
    (
        Kind::Assertion,
        r"(?<file>[\w.-]+)[(:](?<line>[0-9]+)\)?\] (?:Check|DCHECK) failed: (?<message>.*?)\.? *$",
    ),
    (Kind::Assertion, r"(?<file>[^ ]+):(?<line>[0-9]+) ABORT: ASSERT\((?<message>.*)\)"),
    (Kind::Unreachable, r"(?<file>[^ ]+):(?<line>[0-9]+) ABORT: UNREACHABLE: (?<message>.*)"),
    // LLVM's DirectX back end words what it cannot lower as an error in the shader.
    (
        Kind::Fatal,
        r"error: (?:.*: )?(?<message>Unsupported intrinsic [^ ]+ for DXIL lowering|Cannot create \w+ operation: (?:Invalid overload type|Wrong number of arguments|No valid overloads).*)",
    ),
    // Mesa's drivers.
    (Kind::Fatal, r"LLVM triggered Diagnostic Handler: (?:.*\): )?(?<message>.*)"),
    (Kind::Fatal, r"(?<message>(?:Unimplemented|Unsupported|Unhandled|Unknown) NIR [\w ]*\w)"),
    // NVIDIA's compiler.
    (Kind::Internal, r"fatal error C9999: (?<message>.*)"),
    (Kind::Internal, r"(?<message>NVVM compilation failed)"),
    // Metal, whose compiler is a service.
    (
        Kind::Internal,
        r"Compil\w+ failed (?:with|due to an interrupted connection:) (?<message>XPC_ERROR_\w+)",
    ),
    (Kind::Internal, r"(?<message>Compiler encountered (?:an internal error|XPC_ERROR_\w+))"),
    // fxc.
    (Kind::Invalid, r"error X8000: (?:D3D1[01] Internal Compiler [Ee]rror: )?(?<message>.*)"),
    // Vulkan's validation layer, which runs spirv-val.
    (Kind::Invalid, r"SPIR-V module not valid: (?<message>.*)"),
    (Kind::Invalid, r"\(spirv-val produced an error\): (?<message>.+)"),
    // Fossilize and dxil-spirv, which run spirv-val too.
    (Kind::Invalid, r"(?:ERROR: spirv-val|\[ERROR\]: SPIRV-Tools message): (?<message>.+)"),
    // Unity and Unreal, whose compilers are child processes.
    (Kind::Internal, r"(?<message>Internal error communicating with the shader compiler process)"),
    (Kind::Internal, r"(?<message>ShaderCompileWorker (?:crashed|terminated unexpectedly))"),
    // wgpu, then shaderc, fxc and many more. After `error: `, these may be a shader's own words.
    (Kind::Internal, r"Internal error in .* shader: (?<message>.*)"),
    (Kind::Internal, r"(?i)^(?:(?:[^ ]*[^r ]|[^ ]*[^o ]r) ?: )?internal error: (?<message>.*)"),
    // Rust before 1.73, and its report of a full stack.
    (
        Kind::Internal,
        r"thread '.*' panicked at '(?<message>.*)', (?<file>[^ ]+?):(?<line>[0-9]+)(?::[0-9]+)?$",
    ),
    (Kind::Internal, r"thread '.*' panicked at '(?<message>.*)"),
    (Kind::Signal, r"fatal runtime error: (?<message>stack overflow)"),
];

pub(super) fn on_one_line(Place { line, .. }: Place) -> Option<Signature> {
    static COMPILED: LazyLock<Vec<(Kind, Regex)>> = LazyLock::new(|| {
        let compile = |&(kind, wording)| (kind, Regex::new(wording).expect("it is valid"));
        WORDINGS.iter().map(compile).collect()
    });
    // Most lines that come this far are ordinary errors, for which nothing need be compiled.
    let hint = pattern!(
        r"(?i-u)internal|check failed|ABORT: |DXIL|operation: |Handler: |NIR |C9999|NVVM|XPC_|X8000|spir-?v|Worker|panicked|runtime error"
    );
    if !hint.is_match(line) {
        return None;
    }
    let (kind, found) =
        COMPILED.iter().find_map(|(kind, wording)| Some((*kind, wording.captures(line)?)))?;
    let signature = Signature::new(kind, &found["message"]);
    Some(match found.name("file") {
        Some(file) => located(signature, file.as_str(), &found["line"]),
        None => signature,
    })
}

/// Mesa's SPIR-V reader and its ACO back end: a banner, then the place and the message.
pub(super) fn mesa(Place { line, after, .. }: Place) -> Option<Signature> {
    let banner = pattern!(r"(SPIR-V parsing FAILED|ACO ERROR):$").captures(line)?;
    let place = pattern!(r"^In file (.+):([0-9]+)$");
    let details = after.iter().take(2).map(|text| text.trim());
    let said = details.clone().find(|text| !place.is_match(text)).unwrap_or_default();
    // ACO quotes the instruction after a colon.
    let said = said.split(": ").next().filter(|_| &banner[1] == "ACO ERROR").unwrap_or(said);
    let message = format!("{}: {said}", &banner[1]);
    let signature = Signature::new(Kind::Fatal, message.trim_end_matches([':', ' ']));
    Some(match details.clone().find_map(|text| place.captures(text)) {
        Some(found) => located(signature, &found[1], &found[2]),
        None => signature,
    })
}

/// A NIR validation failure. Mesa then prints the shader, each complaint under its instruction.
pub(super) fn nir_validator(Place { line, after, .. }: Place) -> Option<Signature> {
    let (_, when) = line.split_once("NIR validation failed")?;
    let complaint = pattern!(r"error: (.*) \([^ ]*nir_validate\.c:[0-9]+\)");
    let own = after.iter().take_while(|text| !text.contains("NIR validation failed"));
    let message = own.filter_map(|text| complaint.captures(text)).next();
    let message = message.as_ref().map_or("NIR validation failed", |found| &found[1]);
    let pass = when.strip_prefix(" after ").and_then(|pass| pass.split(' ').next());
    Some(Signature { pass: pass.map(str::to_owned), ..Signature::new(Kind::Invalid, message) })
}

/// The validation layer's newer form, with spirv-val's words on the next line.
pub(super) fn validation_layer(Place { line, after, .. }: Place) -> Option<Signature> {
    line.ends_with("(spirv-val produced an error):")
        .then(|| Signature::new(Kind::Invalid, after.first().unwrap_or(&"")))
}

/// One of Memcheck's errors. Its stack follows.
pub(super) fn valgrind(Place { line, .. }: Place) -> Option<Signature> {
    let error = pattern!(
        r"^(?:==[0-9]+== )?(Invalid (?:read|write)|Use of uninitialised value|(?:Invalid|Mismatched) free|Conditional jump or move depends on uninitialised value|Jump to the invalid address)(?: of size [0-9]+$|\(| stated)"
    );
    Some(Signature::new(Kind::Signal, &format!("Valgrind: {}", &error.captures(line)?[1])))
}
