//! Walks the files line by line and obeys their directives.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::lex::{Gap, Lexed, Line, Symbol, Symbols, Token, is_name};
use super::macros::{Expander, Macro, closing, quoted};
use super::writer::{SourceLocation, Writer};
use super::{
    Condition, Error, FileId, Files, Header, Include, MAX_DEPTH, Macros, Preprocessed, Refusal,
    WORK_PER_TOKEN, condition,
};

pub(super) fn run(
    files: &mut dyn Files,
    root: FileId,
    defines: &[String],
    macros: Macros,
    named: &[&str],
) -> Result<Preprocessed, Error> {
    let mut walk = Walk {
        files,
        root,
        macros,
        expander: Expander::new(),
        writer: Writer::default(),
        sources: HashMap::new(),
        includers: Vec::new(),
        branches: Vec::new(),
        pending: Vec::new(),
        entered: HashSet::new(),
        once: HashSet::new(),
        pasted: Vec::new(),
        pushed: HashMap::new(),
        counter: 0,
        includes: Vec::new(),
        listed: HashSet::new(),
        missing: Vec::new(),
        conditions: Vec::new(),
        has_dubious_directive: false,
    };
    walk.expander.symbols.has_sigils = walk.files.has_sigils();
    defines.iter().for_each(|define| walk.define_from_flag(define));
    if let Err(refusal) =
        walk.file(root).and_then(|()| walk.flush()).and_then(|()| walk.restate(named))
    {
        let at =
            walk.expander.position.map(|token| (token.file as FileId, line(&walk.sources, &token)));
        let (file, line) = at.unwrap_or((root, 1));
        return Err(Error { file: walk.files.name(file), line, refusal });
    }
    let (text, origins) = walk.writer.finish();
    let Walk { includes, missing, conditions, has_dubious_directive, .. } = walk;
    Ok(Preprocessed { text, origins, includes, missing, conditions, has_dubious_directive })
}

struct Source {
    lexed: Lexed,
    /// The macro of an `#ifndef` that spans the whole file.
    guard: Option<Symbol>,
    says_once: bool,
}

/// An open `#if`.
struct Branch {
    active: bool,
    /// No later branch can be active: one was taken, or the whole `#if` is being skipped.
    settled: bool,
    /// The length of `Walk::pasted` at its start. An include guard has none, since what it holds
    /// is there whenever the file is.
    pasted: Option<usize>,
}

struct Walk<'f> {
    files: &'f mut dyn Files,
    root: FileId,
    macros: Macros,
    expander: Expander,
    writer: Writer,
    sources: HashMap<FileId, Rc<Source>>,
    includers: Vec<FileId>,
    branches: Vec<Branch>,
    /// Text not yet expanded. A macro's arguments may span lines, and even conditionals.
    pending: Vec<Token>,
    entered: HashSet<FileId>,
    /// The files whose `#pragma once` has been obeyed.
    once: HashSet<FileId>,
    /// When macros are kept: the files that are pasted by now whichever branches were taken.
    pasted: Vec<FileId>,
    pushed: HashMap<Symbol, Vec<Option<Rc<Macro>>>>,
    counter: usize,
    includes: Vec<Include>,
    listed: HashSet<(FileId, u32)>,
    missing: Vec<Header>,
    conditions: Vec<Condition>,
    has_dubious_directive: bool,
}

impl Walk<'_> {
    fn define_from_flag(&mut self, define: &str) {
        let (name, value) = define.split_once('=').unwrap_or((define, "1"));
        let lexed = Lexed::new(&format!("{name} {value}"), self.root, &mut self.expander.symbols);
        let in_no_file = |token: &Token| Token { spelt: [u32::MAX, 0], ..*token };
        self.define(&Vec::from_iter(lexed.all().iter().map(in_no_file)));
    }

    fn define(&mut self, tokens: &[Token]) {
        if let Some((name, definition)) = Macro::parse(tokens, &mut self.expander.symbols) {
            self.expander.set(name, Some(Rc::new(definition)));
        }
    }

    /// Defines each of these macros again, as all that it expands to at the end of the shader.
    fn restate(&mut self, names: &[&str]) -> Result<(), Refusal> {
        for name in names {
            let lexed = Lexed::new(name, self.root, &mut self.expander.symbols);
            let [token] = lexed.all() else { continue };
            if self.expander.get(token.symbol).is_some() {
                let expanded = self.expander.expanded(&[*token])?;
                let line = format!("#define {name} {}", self.expander.symbols.spell(&expanded));
                self.write_line(&line, token)?;
            }
        }
        Ok(())
    }

    fn active(&self) -> bool {
        self.branches.last().is_none_or(|branch| branch.active)
    }

    fn source(&mut self, file: FileId) -> Rc<Source> {
        let source = self.sources.entry(file).or_insert_with(|| {
            let lexed = Lexed::new(&self.files.text(file), file, &mut self.expander.symbols);
            self.expander.budget += lexed.all().len() * WORK_PER_TOKEN;
            let symbols = &self.expander.symbols;
            let says_once = lexed.lines.iter().any(|line| is_once(symbols, lexed.tokens(line)));
            Rc::new(Source { guard: guard(&lexed, symbols), says_once, lexed })
        });
        source.clone()
    }

    fn file(&mut self, file: FileId) -> Result<(), Refusal> {
        if self.includers.len() > MAX_DEPTH {
            return Err(Refusal::IncludesTooDeep);
        }
        let source = self.source(file);
        self.expander.spend(source.lexed.all().len())?;
        self.includers.push(file);
        let outer_branches = self.branches.len();
        for line in &source.lexed.lines {
            let tokens = source.lexed.tokens(line);
            self.expander.position = Some(tokens[0]);
            if self.expander.symbols.at(tokens, 0) == "#" {
                self.directive(&source, line, outer_branches)?;
            } else if self.macros == Macros::Keep {
                self.write(tokens)?;
            } else if self.active() {
                self.pending.extend_from_slice(tokens);
            }
        }
        self.has_dubious_directive |= self.branches.len() > outer_branches;
        self.branches.truncate(outer_branches);
        self.includers.pop();
        Ok(())
    }

    fn directive(&mut self, source: &Source, line: &Line, outer: usize) -> Result<(), Refusal> {
        let tokens = source.lexed.tokens(line);
        let name = self.expander.symbols.at(tokens, 1).to_owned();
        let operands = tokens.get(2..).unwrap_or_default();
        let mut passes_through = false;
        match name.as_str() {
            "include" | "include_next" => return self.include(tokens, line.end),
            // Line markers name the user's files and mean nothing once those are one text.
            "" | "line" => {
                self.has_dubious_directive |= self.active()
                    && operands.iter().any(|token| is_name(self.expander.symbols.text(token)));
                return Ok(());
            }
            _ if name.starts_with(|first: char| first.is_ascii_digit()) => return Ok(()),
            _ if is_once(&self.expander.symbols, tokens) => {
                if self.active() {
                    self.once.insert(tokens[0].file as FileId);
                }
                return Ok(());
            }
            "if" | "ifdef" | "ifndef" => {
                let reachable = self.active();
                let active = reachable && self.holds(&name, operands)?;
                let is_guard = source.guard.is_some() && self.branches.len() == outer;
                let pasted = (!is_guard).then_some(self.pasted.len());
                self.branches.push(Branch { active, settled: active || !reachable, pasted });
            }
            "elif" | "elifdef" | "elifndef" | "else" | "endif" => {
                self.has_dubious_directive |= self.branches.len() <= outer;
                if self.branches.len() > outer {
                    self.next_branch(&name, operands)?;
                }
            }
            _ if !self.active() => {}
            _ => {
                self.flush()?;
                passes_through = self.obey(&name, operands);
            }
        }
        if passes_through || self.macros == Macros::Keep { self.write(tokens) } else { Ok(()) }
    }

    fn next_branch(&mut self, name: &str, operands: &[Token]) -> Result<(), Refusal> {
        let Some(ended) = self.branches.pop() else { return Ok(()) };
        self.pasted.truncate(ended.pasted.unwrap_or(usize::MAX));
        if name != "endif" {
            let active = !ended.settled && (name == "else" || self.holds(&name[2..], operands)?);
            self.branches.push(Branch { active, settled: ended.settled || active, ..ended });
        }
        Ok(())
    }

    /// Obeys a directive that may change macros. Says whether the compiler must see it too.
    fn obey(&mut self, name: &str, operands: &[Token]) -> bool {
        let first = self.expander.symbols.at(operands, 0).to_owned();
        match (name, first.as_str()) {
            ("define", _) => {
                self.has_dubious_directive |=
                    operands.first().is_none_or(|name| self.expander.get(name.symbol).is_some());
                self.define(operands);
            }
            ("undef", _) => operands.iter().for_each(|name| self.expander.set(name.symbol, None)),
            ("pragma", "push_macro" | "pop_macro") => {
                let target = self.expander.symbols.at(operands, 2).trim_matches('"').to_owned();
                let target = self.expander.symbols.intern(&target);
                let saved = self.pushed.entry(target).or_default();
                if first == "push_macro" {
                    saved.push(self.expander.get(target));
                } else if let Some(definition) = saved.pop() {
                    self.expander.set(target, definition);
                }
            }
            ("version", _) => {
                self.define_from_flag(&format!("__VERSION__={first}"));
                if self.expander.symbols.at(operands, 1) == "es" {
                    self.define_from_flag("GL_ES");
                }
                return true;
            }
            _ => return true,
        }
        false
    }

    fn holds(&mut self, directive: &str, operands: &[Token]) -> Result<bool, Refusal> {
        if directive != "if" {
            let name = operands.first();
            let defined = name.is_some_and(|name| self.expander.get(name.symbol).is_some());
            return Ok(
                self.record(defined == (directive == "ifdef"), &operands[..operands.len().min(1)])
            );
        }
        let mut tokens = Vec::new();
        let mut index = 0;
        while let Some(&(mut token)) = operands.get(index) {
            let symbols = &self.expander.symbols;
            if symbols.text(&token) == "__has_include" && symbols.at(operands, index + 1) == "(" {
                let close = closing(symbols, operands, index + 1);
                let header = self.header(&operands[index + 2..close])?;
                let found = header.map_or(Ok(None), |header| self.find(&header))?.is_some();
                token.symbol = self.expander.symbols.intern(if found { "1" } else { "0" });
                index = close;
            }
            tokens.push(token);
            index += 1;
        }
        self.expander.in_condition = true;
        let tokens = self.expander.expanded(&tokens)?;
        self.expander.in_condition = false;
        let (holds, is_well_formed) = condition::holds(&tokens, &self.expander);
        self.has_dubious_directive |= !is_well_formed;
        Ok(self.record(holds, &tokens))
    }

    /// Notes a condition, and passes on whether it holds.
    fn record(&mut self, holds: bool, tokens: &[Token]) -> bool {
        let unexpanded = tokens.iter().filter(|token| self.expander.get(token.symbol).is_none());
        let spellings = unexpanded.map(|token| self.expander.symbols.text(token));
        let those = |test: fn(&str) -> bool| {
            spellings.clone().filter(|it| test(it)).map(str::to_owned).collect()
        };
        let undefined = those(|it| is_name(it) && !matches!(it, "defined" | "true" | "false"));
        let numbers = those(|it| it.starts_with(|first: char| first.is_ascii_digit()));
        self.conditions.push(Condition { holds, undefined, numbers });
        holds
    }

    fn header(&mut self, operands: &[Token]) -> Result<Option<Header>, Refusal> {
        if let Some(header) = spelt_header(&self.expander.symbols.spell(operands)) {
            return Ok(Some(header));
        }
        let expanded = self.expander.expanded(operands)?;
        Ok(spelt_header(&self.expander.symbols.spell(&expanded)))
    }

    fn find(&mut self, header: &Header) -> Result<Option<FileId>, Refusal> {
        // Looking a file up costs far more than handling a token.
        self.expander.spend(WORK_PER_TOKEN)?;
        self.files.find(header, &self.includers).map_err(Refusal::Unreadable)
    }

    fn include(&mut self, tokens: &[Token], end: u32) -> Result<(), Refusal> {
        if !self.active() && self.macros == Macros::Expand {
            return Ok(());
        }
        let header = self.header(&tokens[2..])?;
        let Some(file) = header.as_ref().map_or(Ok(None), |header| self.find(header))? else {
            self.flush()?;
            let Some(header) = header else { return self.write(tokens) };
            let (open, close) = if header.angled { ('<', '>') } else { ('"', '"') };
            self.write_line(&format!("#include {open}{}{close}", header.name), &tokens[0])?;
            if self.active() {
                self.missing.push(header);
            }
            return Ok(());
        };
        let source = self.source(file);
        let guarded = source.guard.is_some_and(|guard| self.expander.get(guard).is_some());
        if self.macros == Macros::Keep {
            self.paste(file, &source, guarded, &tokens[0])?;
        } else if !guarded && !self.once.contains(&file) {
            self.file(file)?;
        }
        let (within, start) = (tokens[0].file as FileId, tokens[0].at);
        if self.listed.insert((within, start)) {
            self.includes.push(Include { within, span: start as usize..end as usize, file });
        }
        Ok(())
    }

    /// Pastes a file so that the text is right whichever branches the compiler takes.
    fn paste(
        &mut self,
        file: FileId,
        source: &Source,
        guarded: bool,
        hash: &Token,
    ) -> Result<(), Refusal> {
        self.expander.spend(self.pasted.len() / 64)?;
        let is_there = self.pasted.contains(&file);
        let needless = match self.active() {
            true => is_there && (guarded || source.says_once),
            false if source.guard.is_some() || source.says_once => is_there,
            false => self.includers.contains(&file),
        };
        if needless {
            return Ok(());
        }
        self.pasted.push(file);
        let is_first = self.entered.insert(file);
        let is_certain = self.branches.iter().all(|branch| branch.pasted.is_none());
        if !source.says_once || (is_first && is_certain) {
            return self.file(file);
        }
        self.write_line(&format!("#ifndef INCLUDED_ONCE_{file}"), hash)?;
        self.write_line(&format!("#define INCLUDED_ONCE_{file}"), hash)?;
        let active = self.active() && !self.once.contains(&file);
        self.branches.push(Branch { active, settled: true, pasted: None });
        self.file(file)?;
        self.branches.pop();
        self.write_line("#endif", hash)
    }

    fn write(&mut self, tokens: &[Token]) -> Result<(), Refusal> {
        let mut write = |token| write(&mut self.writer, self.expander.symbols.text(token), token);
        tokens.iter().try_for_each(&mut write)
    }

    fn write_line(&mut self, text: &str, origin: &Token) -> Result<(), Refusal> {
        let token = Token { gap: Gap { newlines: 1, spaces: 0 }, ..*origin };
        write(&mut self.writer, text, &token)
    }

    fn flush(&mut self) -> Result<(), Refusal> {
        let pending = std::mem::take(&mut self.pending);
        self.expander.expand(&pending, &mut |symbols, token| {
            let made = match symbols.text(&token) {
                "__LINE__" => line(&self.sources, &token).to_string(),
                "__FILE__" => quoted(&self.files.name(token.file as FileId)),
                "__COUNTER__" => {
                    self.counter += 1;
                    (self.counter - 1).to_string()
                }
                spelling => return write(&mut self.writer, spelling, &token),
            };
            write(&mut self.writer, &made, &token)
        })
    }
}

type Sources = HashMap<FileId, Rc<Source>>;

fn line(sources: &Sources, token: &Token) -> usize {
    sources[&(token.file as FileId)].lexed.line_number(token.at)
}

fn write(writer: &mut Writer, text: &str, token: &Token) -> Result<(), Refusal> {
    writer.token(text, token.gap)?;
    writer.mark(SourceLocation { file: token.file as FileId, offset: token.at as usize });
    if token.spelt != [token.file, token.at] {
        writer.mark_spelling(token.spelt);
    }
    Ok(())
}

fn spelt_header(operand: &str) -> Option<Header> {
    let angled = operand.starts_with('<');
    let (open, close) = if angled { ('<', '>') } else { ('"', '"') };
    let (name, _) = operand.strip_prefix(open)?.split_once(close)?;
    Some(Header { name: name.to_owned(), angled })
}

fn is_once(symbols: &Symbols, line: &[Token]) -> bool {
    line.iter().map(|token| symbols.text(token)).eq(["#", "pragma", "once"])
}

fn guard(lexed: &Lexed, symbols: &Symbols) -> Option<Symbol> {
    let mut lines = lexed.lines.iter().map(|line| lexed.tokens(line));
    let opening = lines.find(|line| !is_once(symbols, line))?;
    let spelt: Vec<&str> = opening.iter().take(8).map(|token| symbols.text(token)).collect();
    let name = match spelt[..] {
        ["#", "ifndef", _] => opening[2].symbol,
        ["#", "if", "!", "defined", _] => opening[4].symbol,
        ["#", "if", "!", "defined", "(", _, ")"] => opening[5].symbol,
        _ => return None,
    };
    let (mut depth, mut defines_it) = (1, false);
    while depth > 0 {
        let line = lines.next()?;
        match (symbols.at(line, 0), symbols.at(line, 1)) {
            ("#", "if" | "ifdef" | "ifndef") => depth += 1,
            ("#", "endif") => depth -= 1,
            ("#", "else" | "elif" | "elifdef" | "elifndef") if depth == 1 => return None,
            ("#", "define") => defines_it |= line.get(2).is_some_and(|token| token.symbol == name),
            _ => {}
        }
    }
    (defines_it && lines.next().is_none()).then_some(name)
}
