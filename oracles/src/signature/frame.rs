//! Parses one line of a stack, as a compiler, a debugger or a crash handler prints it.

use super::compare::PAGE;
use super::{base_name, pattern};

#[derive(Clone, Default)]
pub(super) struct Frame<'a> {
    /// The function's name, without return type, template arguments and parameters.
    pub(super) name: Option<String>,
    /// The base name of the executable or library, or empty.
    pub(super) module: &'a str,
    /// The offset from the module's start, if the line says.
    pub(super) offset: Option<u64>,
    /// The offset at which the function starts, where the process and not a log gave the frame.
    pub(super) entry: Option<u64>,
    address: Option<u64>,
    /// The source location, as `File.cpp:12`.
    pub(super) source: Option<String>,
}

/// A line that is known to be a frame. Most are never parsed further, which keeps reading fast.
#[derive(Clone, Copy)]
pub(super) struct FrameLine<'a> {
    /// The frame's number, in the formats that have one.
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
    /// `MODULE!FUNC(args) Line 1`, from Visual Studio, WinDbg, Unreal and Breakpad.
    Qualified,
    /// `at 0xADDR: FUNC (FILE:1)`
    Valgrind,
    /// `[3] FUNC(args) (FILE:1)` from Godot or, without the number, VS Code;
    /// and `C  [MODULE+0xOFF]  FUNC+0x1` from Java.
    Host,
    /// `#03 pc OFF MODULE (FUNC+12)`
    Android,
    /// `3 0xADDR FUNC+0x1() in MODULE (+0xOFF) (0xFRAME)`
    Wine,
}

/// An offset this far from a symbol means that the symbol is only the nearest exported one.
const LONGEST_FUNCTION: u64 = 0x8000;

impl<'a> FrameLine<'a> {
    /// The frame on a trimmed line, if it has one.
    pub(super) fn recognise(line: &'a str) -> Option<Self> {
        let numbered = |text: &'a str, format| {
            let (number, rest) = text.split_once([' ', '\t'])?;
            let number = Some(number.trim_end_matches([':', ']']).parse().ok()?);
            Some(FrameLine { number, format, rest: rest.trim_start() })
        };
        let unnumbered = |format, rest| Some(FrameLine { number: None, format, rest });
        // ndk-stack puts these words before Android's own frames.
        let line = line.trim_start_matches("Stack frame ");
        if let Some(text) = line.trim_start_matches("* ").strip_prefix("frame #") {
            numbered(text, Format::Lldb)
        } else if let Some(frame) = FrameLine::qualified(line) {
            Some(frame)
        } else if let Some(text) = line.strip_prefix('#') {
            let frame = numbered(text, Format::Symbolised)?;
            match frame.rest.strip_prefix("pc ") {
                Some(rest) => Some(FrameLine { format: Format::Android, rest, ..frame }),
                None => is_symbolised(frame.rest).then_some(frame),
            }
        } else if let Some(frame) = line.strip_prefix('[').and_then(|it| numbered(it, Format::Host))
        {
            let inner = FrameLine::recognise(frame.rest).or_else(|| {
                let is_frame =
                    pattern!(r"^(?:[\w:~<]+.* \(.*:[0-9?]+\)|error\(-1\): no debug info.*)$");
                is_frame.is_match(frame.rest).then_some(frame)
            })?;
            Some(FrameLine { number: frame.number, ..inner })
        } else if line.starts_with("0x") && line.contains(" byte(s)") {
            unnumbered(Format::Windows, line)
        } else if line.starts_with("C  [") && line.contains("+0x") || is_unnumbered_call(line) {
            unnumbered(Format::Host, line)
        } else if !line.contains("0x") {
            None
        } else if let Some(found) =
            pattern!(r"^(?:==[0-9]+== +)?(?:at|by) (0x[0-9A-F]+: .*)").captures(line)
        {
            unnumbered(Format::Valgrind, found.get(1)?.as_str())
        } else if let Some(frame) = numbered(line.trim_start_matches("=>"), Format::Wine)
            && pattern!(r"^0x[0-9a-f]{8,} (?:.* )?in [^ ]+ \(").is_match(frame.rest)
        {
            Some(frame)
        } else if let Some(frame) = pattern!(r"^(.*\[0x[0-9a-f]+\])(?: \(.*\))?$").captures(line)
            && !line.contains(": ")
        {
            unnumbered(Format::Backtrace, frame.get(1)?.as_str())
        } else {
            numbered(line, Format::Columns).filter(|frame| {
                let address = frame.rest.split_whitespace().nth(1);
                !frame.rest.starts_with(['|', '='])
                    && address.is_some_and(|a| a.len() >= 10 && hex(a).is_some())
            })
        }
    }

    /// A frame in `Format::Qualified`. A number, addresses and a mark may precede the module.
    fn qualified(line: &'a str) -> Option<Self> {
        if !line.contains('!') && !line.contains("+0x") || line.ends_with([';', '{', ',']) {
            return None;
        }
        let frame = pattern!(
            r"(?x)^ (?:\[Callstack\]\ +)? (?:\#?(?<number>[0-9a-f]{1,3})[\ \t]+)?
              (?<addresses>(?:(?:0x)?[0-9a-f`-]{8,}\ +|:\ +|\(Inline[\ \w]*\)\ +)*) (?:\[Inline[\ \w]*\]\ +)?
              (?<frame>[\w.+-]+ (?: ![\w`~\[<(].* | (?<bare>\+0x[0-9a-f]+:?) )) $"
        );
        let found = frame.captures(line)?;
        let is_lone_offset = found.name("bare").is_some() && found["addresses"].is_empty();
        // WinDbg counts in hexadecimal and Breakpad in decimal, but only the order matters.
        let number = found.name("number").and_then(|it| u32::from_str_radix(it.as_str(), 16).ok());
        let rest = found.name("frame")?.as_str();
        let is_prose = !pattern!(r"::|\(|\+ ?0x|\.(?:dll|exe|so)|^\w+![\w`]+$").is_match(rest);
        (!is_prose && (!is_lone_offset || number.is_some())).then_some(FrameLine {
            number,
            format: Format::Qualified,
            rest,
        })
    }

    /// Whether a program printed this frame about itself, with the C library's `backtrace`.
    pub(super) fn is_from_handler(&self) -> bool {
        matches!(self.format, Format::Backtrace)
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
            Format::Qualified => frame.take_qualified(self.rest),
            Format::Valgrind => {
                let (address, rest) = self.rest.split_once(": ").unwrap_or_default();
                frame.address = hex(address);
                frame.take_bracketed(rest)
            }
            Format::Host => {
                match self.rest.strip_prefix("C  [").and_then(|it| it.split_once(']')) {
                    Some((place, function)) => {
                        let (module, offset) = place.rsplit_once('+').unwrap_or_default();
                        (frame.module, frame.offset) = (module, hex(offset));
                        function.trim()
                    }
                    None if self.rest.starts_with("error(") => "",
                    None => frame.take_bracketed(self.rest),
                }
            }
            Format::Wine => {
                let rest = frame.take_address(self.rest);
                let (function, place) = (rest.strip_prefix("in ").map(|place| ("", place)))
                    .or(rest.rsplit_once(" in "))
                    .unwrap_or_default();
                let (module, rest) = first_word(place);
                frame.module = module;
                frame.offset = rest.strip_prefix("(+").and_then(|it| hex(it.split(')').next()?));
                function
            }
            Format::Android => {
                let (offset, rest) = first_word(self.rest);
                let (module, rest) = first_word(rest);
                frame.module = base_name(module);
                frame.offset = u64::from_str_radix(offset, 16).ok();
                let mut notes = rest.strip_prefix('(').unwrap_or_default().split(") (");
                let is_function =
                    |note: &&str| !note.starts_with("BuildId") && !note.starts_with("offset ");
                notes.find(is_function).unwrap_or_default()
            }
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
        // A paste may keep only the module.
        if let Some(module) = rest.strip_prefix('(').and_then(|it| it.strip_suffix(')'))
            && !module.contains(['(', ' '])
            && !module.contains("+0x")
        {
            self.module = base_name(module);
            return "";
        }
        let rest = self.take_module(rest);
        // systemd's word for no symbol.
        if rest.starts_with("n/a ") { "" } else { self.take_source(rest) }
    }

    fn take_qualified(&mut self, text: &'a str) -> &'a str {
        let Some((module, rest)) = text.split_once('!') else {
            let (module, offset) = text.trim_end_matches(':').rsplit_once('+').unwrap_or_default();
            (self.module, self.offset) = (module, hex(offset));
            return "";
        };
        self.module = module;
        let source = pattern!(r"[(\[\\/ ]([\w.+-]+\.\w+)(?::| [@:] )([0-9]+)[^()\[\]]*[)\]]\s*$");
        self.source = source.captures(rest).map(|found| format!("{}:{}", &found[1], &found[2]));
        if let Some(address) = pattern!(r"^(?:0x)?([0-9a-fA-F]{8,16})\b").captures(rest) {
            self.address = u64::from_str_radix(&address[1], 16).ok();
            return "";
        }
        let end = pattern!(r"\+(0x[0-9a-f]+)|\t| Line [0-9]| \[|  ").captures(rest);
        let distance = end.as_ref().and_then(|end| hex(end.get(1)?.as_str()));
        if distance > Some(LONGEST_FUNCTION) || rest.starts_with("UnknownFunction") {
            // The distance is not the offset in the module, but tells places apart as well.
            self.offset = distance;
            return "";
        }
        &rest[..end.map_or(rest.len(), |end| end.get_match().start())]
    }

    /// Takes a closing `(FILE:LINE)` or `(in MODULE)`.
    fn take_bracketed(&mut self, text: &'a str) -> &'a str {
        let Some((function, place)) = text.strip_suffix(')').and_then(|it| it.rsplit_once(" ("))
        else {
            return text;
        };
        match place.strip_prefix("in ") {
            Some(module) => self.module = base_name(module),
            None if place.starts_with("??") => {}
            None => self.source = Some(base_name(place).to_owned()),
        }
        function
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
        let (Some(offset), Some((function, path))) = (hex(offset.trim()), before.rsplit_once('('))
        else {
            return text;
        };
        (self.module, self.offset) = (base_name(path.trim()), Some(offset));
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
        let symbol =
            cpp_demangle::Symbol::new(declaration.split(['.', '@', ' ', '+']).next()?).ok()?;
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

fn is_unnumbered_call(line: &str) -> bool {
    line.ends_with(')')
        && pattern!(r"^[\w:]*\w::.*\)(?: const)? \((?:/|[A-Za-z]:).*\.\w+:[0-9]+\)$").is_match(line)
}

/// Whether this is a frame, after its `#3`. gdb leaves the address out of an inlined frame, and
/// people leave it out to save room.
fn is_symbolised(text: &str) -> bool {
    text.starts_with("0x")
        || text == "<signal handler called>"
        || text.contains(" (") && (text.contains('=') || text.contains(") at "))
        || pattern!(r"^(?:\([^ ]+\)$|[^ ]*\w::[\w~]|[(`]anonymous |\w+\(|.* [^ ]+\.\w+:[0-9:]+$)")
            .is_match(text)
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once([' ', '\t']).unwrap_or((text, ""));
    (word, rest.trim_start())
}

fn hex(word: &str) -> Option<u64> {
    u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()
}

/// Splits `TEXT:12`.
fn split_number(text: &str) -> Option<(&str, &str)> {
    text.rsplit_once(':').filter(|(_, number)| number.parse::<u32>().is_ok())
}
