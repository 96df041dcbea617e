//! What a compile has made, as far as two compiles are compared: its code and its bindings.

use std::collections::{BTreeMap, HashMap};

use oracles::command::{Command, Purpose, Role};
use oracles::pattern;
use oracles::run::Run;

use super::{disassemble_spirv, render};

pub(crate) struct Product {
    /// The SPIR-V module, if it is one.
    pub module: Option<Vec<u8>>,
    /// Its disassembly, or the text of any other output.
    text: String,
}

impl Product {
    /// The command with which a compiler writes a module where it makes SPIR-V, and else a listing.
    /// Only compilers with DXC's flags need a change for that.
    pub(crate) fn command(command: &Command) -> Command {
        let mut changed = command.clone();
        if command.stages.len() == 1
            && command.compiler().purposes_of("spirv").contains(&Purpose::Spirv)
        {
            changed.retain(|arg| arg.role != Role::Output);
            if command.compiler().is_embedded() || command.args_for(Purpose::Spirv).next().is_some()
            {
                changed.stages[0].push(&["-Fo", "out.spv"]);
            }
        }
        changed
    }

    pub(crate) fn of(run: &Run) -> Product {
        let all = [&run.stdout].into_iter().chain(run.outputs.iter().map(|(_, bytes)| bytes));
        let module =
            all.rev().find_map(|bytes| Some((bytes.clone(), disassemble_spirv(bytes).ok()?)));
        match module {
            Some((module, text)) => Product { module: Some(module), text },
            None => Product { module: None, text: run.product(render) },
        }
    }

    /// The lines of the functions' code. Empty unless the product is SPIR-V or LLVM IR, as DXIL is.
    fn code(&self) -> Vec<&str> {
        let mut is_inside = false;
        let is_code = |line: &&str| {
            let starts = line.starts_with("define ") || line.contains("= OpFunction ");
            is_inside |= starts;
            let is_code = is_inside;
            is_inside &= !matches!(line.trim(), "}" | "OpFunctionEnd");
            is_code
        };
        self.text
            .lines()
            .filter(is_code)
            .filter(|line| !line.trim().is_empty() && !is_debug_information(line))
            .collect()
    }

    /// `None` if the product's form is not known.
    pub(crate) fn instructions(&self) -> Option<usize> {
        Some(self.operations()?.values().sum())
    }

    /// How many instructions there are of each opcode. A call of an intrinsic goes by its name.
    pub(crate) fn operations(&self) -> Option<BTreeMap<&str, usize>> {
        let is_frame = pattern!(
            r#"^define |^\}|^\s*[;\]]|^(?:[\w.$-]+|"[^"]*"):|^\s*i\d+ |^\s*#dbg_|\bOp(?:Function|FunctionEnd|FunctionParameter|Label)\b"#
        );
        let operation = pattern!(
            r#"(?x)^\s* (?:%(?:"[^"]*"|\S+)\ =\ )? (?:
                (?:\w+\ )?call\ [^@]*@(dx\.op\.\w+|llvm\.(?:dx\.|spv\.)?\w+) | (?:(?:must|no)?tail\ )? (\w+) )"#
        );
        let code = Some(self.code()).filter(|code| !code.is_empty())?;
        let mut counts = BTreeMap::new();
        for line in code.into_iter().filter(|line| !is_frame.is_match(line)) {
            if let Some(name) =
                operation.captures(line).and_then(|found| found.get(1).or(found.get(2)))
            {
                *counts.entry(name.as_str()).or_default() += 1;
            }
        }
        Some(counts)
    }

    /// Whether two products differ in nothing but names, debug information and the order of declarations.
    pub(crate) fn is_same_code(&self, other: &Product) -> bool {
        !self.code().is_empty() && self.canonical() == other.canonical()
    }

    /// The code and then the declarations, with each local name numbered by its first use.
    fn canonical(&self) -> Vec<String> {
        let name = pattern!(r"%[\w.]+");
        fn bare(line: &str) -> &str {
            line.split_once("; ")
                .filter(|_| !line.contains('"'))
                .map_or(line, |(code, _)| code)
                .trim()
        }
        let code = self.code();
        let in_code: std::collections::HashSet<*const u8> =
            code.iter().map(|line| line.as_ptr()).collect();
        let is_declaration = |line: &&str| {
            !in_code.contains(&line.as_ptr())
                && !line.trim_start().starts_with(';')
                && !is_debug_information(line)
        };
        let declarations: Vec<&str> = self.text.lines().filter(is_declaration).map(bare).collect();
        let defining: HashMap<&str, &str> = declarations
            .iter()
            .filter_map(|line| Some((line.split_once(" = ")?.0, *line)))
            .collect();
        let (mut numbers, mut pending) = (
            HashMap::new(),
            std::collections::VecDeque::from_iter(code.iter().map(|line| bare(line))),
        );
        while let Some(line) = pending.pop_front() {
            for found in name.find_iter(line).map(|found| found.as_str()) {
                if !numbers.contains_key(found) {
                    numbers.insert(found, numbers.len());
                    pending.extend(defining.get(found));
                }
            }
        }
        let renamed = |line: &str| {
            let number = |found: &regex::Captures| {
                numbers.get(&found[0]).map_or(found[0].to_owned(), |number| format!("%#{number}"))
            };
            name.replace_all(line, number).into_owned()
        };
        let mut declared: Vec<String> = declarations.into_iter().map(renamed).collect();
        declared.sort();
        code.into_iter().map(|line| renamed(bare(line))).chain(declared).collect()
    }

    /// Where each resource is bound, by its name.
    pub(crate) fn bindings(&self) -> BTreeMap<String, String> {
        let mut bindings: BTreeMap<String, String> = BTreeMap::new();
        let names: HashMap<&str, &str> = pattern!(r#"OpName (%\w+) "(.+)""#)
            .captures_iter(&self.text)
            .map(|found| found.extract().1.into())
            .collect();
        for (_, [id, place]) in pattern!(r"OpDecorate (%\w+) ((?:Binding|DescriptorSet) \d+)")
            .captures_iter(&self.text)
            .map(|found| found.extract())
        {
            let known = bindings.entry((*names.get(id).unwrap_or(&id)).to_owned()).or_default();
            known.insert_str(if place.starts_with('B') { known.len() } else { 0 }, place);
        }
        let row = pattern!(
            r"(?m)^; (\S+) +(?:cbuffer|sampler|texture|tbuffer|UAV) .* (?:CB|S|T|U)\d+ +(\S+) +\S+\s*$"
        );
        bindings.extend(
            row.captures_iter(&self.text).map(|found| (found[1].to_owned(), found[2].to_owned())),
        );
        bindings
    }

    /// Whether each resource that both products have is bound alike.
    pub(crate) fn binds_like(&self, other: &Product) -> bool {
        let others = other.bindings();
        self.bindings()
            .iter()
            .all(|(name, place)| others.get(name).is_none_or(|other| other == place))
    }
}

fn is_debug_information(line: &str) -> bool {
    pattern!(r"\bOp(?:Name|MemberName|Source\w*|String|Line|NoLine|ModuleProcessed)\b|@llvm\.dbg\.")
        .is_match(line)
}
