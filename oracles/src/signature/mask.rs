//! Takes out of a message whatever changes as a shader is reduced or renamed.

use regex::Captures;

use super::pattern;

/// A longer message is cut, since some compilers print a whole function after the colon.
const LONGEST_MESSAGE: usize = 400;

/// Masks numbers, addresses, paths, ids, registers, types and quoted names. Opcodes, intrinsics
/// and the numbers of Vulkan's rules stay, because they tell bugs apart.
pub fn mask(text: &str) -> String {
    let text = &text[..text.floor_char_boundary(10 * LONGEST_MESSAGE)];
    if let Some(short) = instruction_to_opcode(text) {
        return short;
    }
    let variable = pattern!(
        r#"(?x-u)
          (?<rule>VUID-[\w-]+)
        | ['"]?[@%]?(?<intrinsic>\b(?:llvm|dx\.op)\.[\w.]+)['"]?
        | (?<quoted>\B(?u:'[^']*'|"[^"]*"|`[^`']*[`'])\B)
        | (?<path>(?:\b[A-Za-z]:[\\/]|\B\.{0,2}/)(?u:[^\ \t:,()'"])+(?::\d+)*
            | (?u:[^\ \t:,()'"])+\.(?i:hlsli?|glsl|slang|fx|usf|ll|bc|spv|spvasm|cpp|h)\b(?::\d+)*)
        | (?<id>\b\d+\[%(?u:[^\]])*\] | [%@$](?u:"[^"]*")|[%@$][\w.$]+(?::\w+)?(?:\((?u:[^()])*\))?
            | \b_Z\w+ | \?\w+@@[\w@?$]*)
        | (?<type>[<\[]\d+\ x\ [\w\ <\[]+[>\]]+
            | \b(?:(?:v\d+)?[isufp](?:1|8|16|32|64|128)
                | (?:float|half|double|u?int|bool)(?:\d+_t)?\d(?:x\d)?)\b)
        | (?<number>\B-\d+(?:\.\d+)?\b | \b0[xX][0-9a-fA-F]+\b | \b\d+(?:\.\d+)?(?:e[-+]?\d+)?\b)"#
    );
    tidy(&variable.replace_all(&unquoted_names(text), |found: &Captures| {
        if let Some(intrinsic) = found.name("intrinsic") {
            return without_overload(intrinsic.as_str());
        }
        let masks =
            [("quoted", "'_'"), ("path", "PATH"), ("id", "ID"), ("type", "TYPE"), ("number", "N")];
        let mask = masks.iter().find(|(group, _)| found.name(group).is_some());
        mask.map_or(&found[0], |(_, mask)| mask).to_owned()
    }))
}

/// Masks the user's names that DXC and its validator print without quotes.
pub(super) fn unquoted_names(text: &str) -> String {
    let sentences = pattern!(
        r"(?x) \b(?: (Resource\ ) \S+ (\ with\ base)
            | (CBuffer\ ) \S+ (\ has\ (?:offset|unaligned)|\ size\ insufficient)
            | (signature\ (?:element\ )?) \S+ (\ at\ location|\ specifies)
            | (Function\ ) \S+ (\ with\ parameter)
            | ((?:Entry\ point|Attribute)\ ) \S+ (\ must\ have)
            | (Interpolation\ mode\ on\ ) \S+ (\ used)
            | (elements\ of\ output\ ) \S+ (\ were)
            | (Semantic\ name\ ) \S+ (\ does)
            | (SV_StencilRef,\ ) \S+ (\ found)
            | (unregistered\ decl\ ) \S+ () )"
    );
    let masked = sentences.replace_all(text, |found: &Captures| {
        let around: Vec<&str> = found.iter().skip(1).flatten().map(|part| part.as_str()).collect();
        around.join("'_'")
    });
    masked.into_owned()
}

/// Collapses white space and bounds the length.
pub(super) fn tidy(text: &str) -> String {
    let mut tidy = text.split_whitespace().collect::<Vec<_>>().join(" ");
    tidy.truncate(tidy.floor_char_boundary(LONGEST_MESSAGE));
    tidy
}

/// A complaint with its instruction cut to the opcode, since all the rest varies with the shader.
fn instruction_to_opcode(text: &str) -> Option<String> {
    let complaint = pattern!(r"(?i-u)^(?:cannot select|unable to [a-z ]+ instruction): ");
    let complaint = complaint.find(text)?.as_str();
    let instruction = &text[complaint.len()..];
    let machine = pattern!(r"(?-u)(?:^| )(G_[A-Z0-9_]+|Op[A-Z]\w+)").captures(instruction);
    let opcode = machine.or_else(|| {
        pattern!(r"(?-u)(?:= |^)(?:(?:tail|nnan|ninf|nsz|arcp|contract|afn|reassoc|nuw|nsw) )*([A-Za-z_][\w:]*\w)(?:[ <]|$)")
            .captures(instruction)
    })?;
    let mut short = format!("{complaint}{}", &opcode[1]);
    if let Some(intrinsic) = pattern!(r"(?-u)\bllvm\.[\w.]+").find(instruction) {
        short = format!("{short} {}", without_overload(intrinsic.as_str()));
    }
    Some(short)
}

/// An intrinsic's name without its types: `llvm.powi` for `llvm.powi.v4f32.i32`.
fn without_overload(intrinsic: &str) -> String {
    let types = pattern!(r"(?-u)\.(?:[vaifp]\d|bf16|s_|sl_|tdx\b|tspirv\b)");
    let end = types.find(intrinsic).map_or(intrinsic.len(), |suffix| suffix.start());
    intrinsic[..end].to_owned()
}
