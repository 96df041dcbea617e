//! Parses one line of a stack, as LLVM, a sanitiser, lldb or gdb prints it on any system.

use super::compare::PAGE;
use super::{base_name, pattern};

#[derive(Clone, Default)]
pub(super) struct Frame<'a> {
    /// Without return type, template arguments and parameters.
    pub(super) name: Option<String>,
    /// A base name, or empty.
    pub(super) module: &'a str,
    /// From the module's start, if the line says.
    pub(super) offset: Option<u64>,
    address: Option<u64>,
    /// As `File.cpp:12`.
    pub(super) source: Option<String>,
}

/// A line that is known to be a frame. Most are never parsed further, which keeps reading fast.
#[derive(Clone, Copy)]
pub(super) struct FrameLine<'a> {
    /// Two formats do not number their frames.
    pub(super) number: Option<u32>,
    format: Format,
    rest: &'a str,
}

#[derive(Clone, Copy)]
enum Format {
    /// `#3 0xADDR FUNC FILE:1:2`, from LLVM, gdb and sanitisers.
    Symbolised,
    /// ``frame #3: 0xADDR MODULE`FUNC(args) at FILE:1:2``
    Lldb,
    /// `3  MODULE 0xADDR FUNC + 12`
    Columns,
    /// `MODULE(MANGLED+0xOFF)[0xADDR]`
    Backtrace,
    /// `0xADDR, MODULE(0xBASE) + 0xOFF byte(s), FUNC() + 0xOFF byte(s), FILE, line 1`
    Windows,
}

impl<'a> FrameLine<'a> {
    /// `line` has no white space at its ends.
    pub(super) fn recognise(line: &'a str) -> Option<Self> {
        let numbered = |text: &'a str, format| {
            let (number, rest) = text.split_once(' ')?;
            let number = Some(number.trim_end_matches(':').parse().ok()?);
            Some(FrameLine { number, format, rest: rest.trim_start() })
        };
        let unnumbered = |format| Some(FrameLine { number: None, format, rest: line });
        if let Some(text) = line.trim_start_matches("* ").strip_prefix("frame #") {
            numbered(text, Format::Lldb)
        } else if let Some(text) = line.strip_prefix('#') {
            // gdb leaves the address out of an inlined frame, but then gives arguments.
            numbered(text, Format::Symbolised).filter(|frame| {
                frame.rest.starts_with("0x")
                    || frame.rest == "<signal handler called>"
                    || frame.rest.contains(" (")
                        && (frame.rest.contains('=') || frame.rest.contains(") at "))
            })
        } else if line.starts_with("0x") && line.contains(" byte(s)") {
            unnumbered(Format::Windows)
        } else if line.ends_with(']') && line.contains("[0x") && !line.contains(": ") {
            unnumbered(Format::Backtrace)
        } else {
            numbered(line, Format::Columns).filter(|frame| {
                let address = frame.rest.split_whitespace().nth(1);
                !frame.rest.starts_with(['|', '='])
                    && address.is_some_and(|a| a.len() >= 10 && hex(a).is_some())
            })
        }
    }

    pub(super) fn parse(self) -> Frame<'a> {
        let mut frame = Frame::default();
        let function = match self.format {
            Format::Symbolised => frame.take_symbolised(self.rest),
            Format::Lldb => {
                let rest = frame.take_address(self.rest);
                let (module, rest) = rest.split_once('`').unwrap_or((rest, ""));
                frame.module = module;
                frame.take_source(rest)
            }
            Format::Columns => {
                let (module, rest) = first_word(self.rest);
                frame.module = module;
                let rest = frame.take_address(rest);
                frame.take_module(rest)
            }
            Format::Backtrace => {
                let (place, address) = self.rest.rsplit_once('[').unwrap_or_default();
                frame.address = hex(address.trim_end_matches(']'));
                let (module, symbol) = place.rsplit_once('(').unwrap_or((place, ""));
                frame.module = base_name(module.trim());
                let (symbol, offset) = symbol.split_once('+').unwrap_or_default();
                frame.offset =
                    hex(offset.trim_end_matches([')', ' '])).filter(|_| symbol.is_empty());
                symbol
            }
            Format::Windows => frame.take_windows(self.rest),
        };
        frame.name = function_name(function);
        frame
    }
}

impl<'a> Frame<'a> {
    /// A frame that was read from the process. `function` is a symbol or a plain name.
    pub(super) fn traced(module: &'a str, offset: u64, function: Option<&str>) -> Self {
        let name = function.and_then(function_name);
        Frame { name, module: base_name(module), offset: Some(offset), ..Frame::default() }
    }

    /// The offset in the module or, failing that, in the page.
    pub(super) fn stable_offset(&self) -> Option<u64> {
        self.offset.or(self.address.map(|address| address % PAGE))
    }

    fn take_symbolised(&mut self, text: &'a str) -> &'a str {
        if text == "<signal handler called>" {
            return "__restore_rt";
        }
        let rest = self.take_address(text);
        let rest = rest.strip_prefix("in ").unwrap_or(rest);
        if let Some((function, module)) = rest.rsplit_once(") from ") {
            self.module = base_name(module);
            return function;
        }
        let rest = self.take_module(rest);
        self.take_source(rest)
    }

    fn take_windows(&mut self, text: &'a str) -> &'a str {
        let mut parts = text.split(" byte(s)").map(|part| part.trim_start_matches([',', ' ']));
        let (module, offset) = parts.next().and_then(|p| p.rsplit_once(" + ")).unwrap_or_default();
        self.module = base_name(module.rsplit_once('(').map_or(module, |(path, _)| path));
        self.offset = hex(offset);
        let function = parts.next().unwrap_or_default();
        if let Some((file, line)) = parts.next().and_then(|part| part.split_once(", line ")) {
            self.source = Some(format!("{}:{}", base_name(file), first_word(line).0));
        }
        function
    }

    fn take_address(&mut self, text: &'a str) -> &'a str {
        let (word, rest) = first_word(text);
        self.address = hex(word);
        if self.address.is_some() { rest } else { text }
    }

    /// Takes a closing `(MODULE+0xOFF)`.
    fn take_module(&mut self, text: &'a str) -> &'a str {
        let text = text.split(" (BuildId: ").next().unwrap_or(text);
        let Some((before, offset)) = text.strip_suffix(')').and_then(|t| t.rsplit_once('+')) else {
            return text;
        };
        let (Some(offset), Some((function, path))) = (hex(offset), before.rsplit_once('(')) else {
            return text;
        };
        (self.module, self.offset) = (base_name(path), Some(offset));
        function
    }

    /// Takes a closing `FILE:LINE:COLUMN`, where a Windows path may hold spaces.
    fn take_source(&mut self, text: &'a str) -> &'a str {
        let Some((mut path, mut line)) = split_number(text) else { return text };
        if let Some(without_column) = split_number(path) {
            (path, line) = without_column;
        }
        let drive = path.find(":\\").and_then(|colon| path[..colon].rfind(' '));
        let start = drive.or_else(|| path.find(" /")).or_else(|| path.rfind(' ')).unwrap_or(0);
        let file = base_name(path[start..].trim_start());
        self.source = Some(if line == "0" { file.to_owned() } else { format!("{file}:{line}") });
        path[..start].trim_end_matches(" at")
    }
}

/// The qualified name in a declaration, spelt alike for every compiler and debugger.
pub(super) fn function_name(declaration: &str) -> Option<String> {
    if declaration.starts_with("_Z") {
        // What follows a dot, such as `.cold`, names a part of the function.
        let symbol = cpp_demangle::Symbol::new(declaration.split(['.', '@', ' ']).next()?).ok()?;
        let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
        return function_name(&symbol.demangle_with_options(&options).ok()?);
    }
    let noise = pattern!(
        r"\(anonymous namespace\)::|`anonymous namespace'::|\{anonymous\}::|decltype ?\(auto\)|\[abi:[a-z0-9]+\]"
    );
    let declaration = noise.replace_all(declaration, "");
    let mut bare = String::new();
    let mut depth = 0_usize;
    for character in declaration.chars() {
        match character {
            _ if bare.ends_with("::operator") && !character.is_alphanumeric() => break,
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            '(' | '+' | '[' | '@' if depth == 0 => break,
            _ if depth == 0 => bare.push(character),
            _ => {}
        }
    }
    let name = bare.split_whitespace().next_back()?.trim_start_matches(['*', '&']);
    let name = name.split('.').next().unwrap_or(name);
    let known = name.starts_with(|c: char| c.is_alphabetic() || c == '_');
    (known && !name.starts_with("___lldb_unnamed")).then(|| name.to_owned())
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(' ').unwrap_or((text, ""));
    (word, rest.trim_start())
}

fn hex(word: &str) -> Option<u64> {
    u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()
}

/// Splits `TEXT:12`.
fn split_number(text: &str) -> Option<(&str, &str)> {
    text.rsplit_once(':').filter(|(_, number)| number.parse::<u32>().is_ok())
}
