//! Reads a shader's units, which are the files that are preprocessed on their own: the input, the
//! shaders linked with it, and Slang's modules. Makes one text of them for the search.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use oracles::command::{Command, Role};
use reducers::edit::{Document, Patch};
use reducers::hlsl::modules::{references, stem};
use reducers::preprocess::{
    self, FileId, FileStart, LineMap, Macros, Place, Preprocessed, preprocess_file,
};

use super::includes::Disk;
use super::{Format, Layout, SourceFile, tree};

pub(super) struct Units {
    /// The input first.
    all: Vec<Unit>,
    /// The file of each linked shader, in the command's order.
    linked: Vec<FileId>,
    /// The file that a module's name means within a file. `None` unless the compiler has modules.
    modules: Option<HashMap<(FileId, String), FileId>>,
    /// The first module that the compiler will look for, and that was not found.
    pub(super) missing_module: Option<String>,
    header_extension: &'static str,
}

struct Unit {
    file: FileId,
    extension: String,
    /// What follows its `module`.
    module_name: Option<String>,
    expanded: Preprocessed,
    /// Keeping every branch can pass a limit that the taken branches alone do not.
    macros_kept: Result<Preprocessed, preprocess::Error>,
}

impl Unit {
    fn declares_module(&self, name: &str) -> bool {
        self.module_name.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name))
    }

    /// Whether expanding the macros makes a reference to a module that is not there before.
    fn names_module_by_macro(&self, macros_kept: &Preprocessed) -> bool {
        let spelt = references(&macros_kept.text);
        references(&self.expanded.text)
            .iter()
            .any(|used| spelt.iter().all(|it| it.name != used.name))
    }
}

impl Units {
    pub(super) fn read(disk: &mut Disk<'_>, command: &Command, format: Format) -> Result<Units> {
        disk.is_slang = format == Format::Slang || command.compiler().imports_modules;
        let linked = command.values(Role::Linked).map(|path| disk.open(Path::new(path)));
        let mut units = Units {
            all: Vec::new(),
            linked: linked.collect::<Result<_>>()?,
            modules: disk.is_slang.then(HashMap::new),
            missing_module: None,
            header_extension: format.header_extension(),
        };
        let (defines, named) = (command.all_defines(), macros_named_by(command));
        let mut pending: Vec<FileId> = units.linked.iter().rev().copied().chain([0]).collect();
        while let Some(file) = pending.pop() {
            if units.all.iter().any(|unit| unit.file == file) {
                continue;
            }
            let extension = match file == 0 || units.linked.contains(&file) {
                true => {
                    format.extension(&disk.files[file].path.to_string_lossy(), command.compiler())
                }
                false => "slang".into(),
            };
            let expanded = preprocess_file(disk, file, &defines, Macros::Expand, &named)?;
            let macros_kept = preprocess_file(disk, file, &defines, Macros::Keep, &[]);
            let declarations = units.modules.iter().flat_map(|_| references(&expanded.text));
            let module_name = declarations.into_iter().find(|it| it.is_own_name).map(|it| it.name);
            let unit = Unit { file, extension, module_name, expanded, macros_kept };
            pending.splice(..0, units.find_modules(&unit, disk)?.into_iter().rev());
            units.all.push(unit);
        }
        Ok(units)
    }

    fn find_modules(&mut self, unit: &Unit, disk: &mut Disk<'_>) -> Result<Vec<FileId>> {
        let (Some(modules), mut found) = (&mut self.modules, Vec::new()) else {
            return Ok(Vec::new());
        };
        let forms = [(Some(&unit.expanded), true), (unit.macros_kept.as_ref().ok(), false)];
        for (form, is_needed) in
            forms.into_iter().filter_map(|(form, is_needed)| Some((form?, is_needed)))
        {
            for reference in
                references(&form.text).into_iter().filter(|it| !it.is_own_name && it.name != "glsl")
            {
                let within = form.lines.place(reference.span.start).map_or(unit.file, |it| it.file);
                // `implementing` may use the name after `module`, which need not be the file's.
                let declared = self.all.iter().find(|it| it.declares_module(&reference.name));
                let on_disk = disk.find_module(&reference, within)?;
                if let Some(file) = on_disk.or(declared.map(|unit| unit.file)) {
                    modules.insert((within, reference.name), file);
                    found.push(file);
                } else if is_needed && !reference.is_built_in() {
                    if let Some(path) = disk.precompiled_module(&reference, within) {
                        bail!(
                            "the module `{}` is only there as {}, which cannot be reduced or \
                             anonymised; give the folder of its source with -I",
                            reference.name,
                            path.display()
                        );
                    }
                    self.missing_module.get_or_insert(reference.name);
                }
            }
        }
        Ok(found)
    }

    pub(super) fn expanded(&self) -> impl Iterator<Item = &str> {
        self.all.iter().map(|unit| unit.expanded.text.as_str())
    }

    /// The names that a case gives to the linked shaders, in the command's order.
    pub(super) fn linked_names(&self) -> impl Iterator<Item = String> {
        let units =
            self.linked.iter().filter_map(|&file| self.all.iter().find(|it| it.file == file));
        units.map(|unit| format!("{}.{}", stem(unit.file), unit.extension))
    }

    /// One unit after the other, with each module under the name that the case gives to its file.
    pub(super) fn join(&self, files: &[SourceFile], layout: Layout) -> Result<(Document, LineMap)> {
        let (mut text, mut lines, mut names) = (String::new(), LineMap::default(), Vec::new());
        for unit in &self.all {
            if unit.file != 0 {
                lines.mark(text.len(), Place { file: unit.file, line: 1 });
                text +=
                    &format!("\n{}\n", FileStart { file: unit.file, extension: &unit.extension });
            }
            let (own, own_lines) = self.text_of(unit, files, layout)?;
            for reference in self.modules.iter().flat_map(|_| references(&own)) {
                let within = own_lines.place(reference.span.start).map_or(unit.file, |it| it.file);
                let file = match reference.is_own_name {
                    true => Some(unit.file),
                    false => self
                        .modules
                        .as_ref()
                        .and_then(|it| it.get(&(within, reference.name)).copied()),
                };
                let span = text.len() + reference.span.start..text.len() + reference.span.end;
                names.extend(file.map(|file| Patch::replace(span, stem(file))));
            }
            lines.append(text.len(), &own_lines);
            text += &own;
        }
        Ok((Document::new(text).apply(&names), lines))
    }

    fn text_of(
        &self,
        unit: &Unit,
        files: &[SourceFile],
        layout: Layout,
    ) -> Result<(String, LineMap)> {
        let preprocessed = match layout {
            Layout::Expanded => &unit.expanded,
            Layout::MacrosKept => {
                let kept = unit.macros_kept.as_ref().map_err(|error| anyhow!("{error}"))?;
                ensure!(
                    self.modules.is_none() || !unit.names_module_by_macro(kept),
                    "a macro names a module, so the module can only be renamed once it is expanded"
                );
                kept
            }
            Layout::Tree => {
                let widest = unit.macros_kept.as_ref().unwrap_or(&unit.expanded);
                return Ok(tree::join(files, unit.file, &widest.includes, self.header_extension));
            }
        };
        Ok((preprocessed.text.clone(), preprocessed.lines.clone()))
    }
}

/// The macros that the compiler reads by itself, such as a root signature's.
fn macros_named_by(command: &Command) -> Vec<&str> {
    let flags = ["rootsig-define", "fdx-rootsignature-define", "binding-table-define"];
    let named = command.args().filter(|arg| flags.contains(&arg.flag())).map(|arg| arg.value());
    let makes_root_signature = command.profile().is_some_and(|it| it.starts_with("rootsig_"));
    named.chain(command.entry().filter(|_| makes_root_signature)).collect()
}
