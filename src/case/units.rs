//! Reads a shader's units, which are the files that are preprocessed on their own: the input, the
//! shaders linked with it, and Slang's modules. Makes one text of them for the search.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use oracles::command::{Command, Purpose, Role};
use reducers::analysis::Reference;
use reducers::edit::{Boundary, Document, Patch};
use reducers::files::stem;
use reducers::language::Hints;
use reducers::preprocess::{
    self, FileId, Include, MAX_DEPTH, Macros, Origins, Preprocessed, SourceLocation,
    preprocess_file,
};

use super::includes::Disk;
use super::{Format, Layout, SourceFile};

pub(super) struct Units {
    /// Every unit, the input first.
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
    /// The name in the unit's `module` declaration.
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
        let named = macros_named_by(command);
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
            let stage = stage_of(command, &disk.files[file].path);
            let defines = stage.all_defines();
            disk.include_folders = stage.values(Role::IncludeDir).map(Into::into).collect();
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
                let within =
                    form.origins.place(reference.span.start).map_or(unit.file, |it| it.file);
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

    pub(super) fn expanded(&self) -> impl Iterator<Item = &Preprocessed> {
        self.all.iter().map(|unit| &unit.expanded)
    }

    /// The names that a case gives to the linked shaders, in the command's order.
    pub(super) fn linked_names(&self) -> impl Iterator<Item = String> {
        let units =
            self.linked.iter().filter_map(|&file| self.all.iter().find(|it| it.file == file));
        units.map(|unit| format!("{}.{}", stem(unit.file), unit.extension))
    }

    /// One unit after the other, with each module under the name that the case gives to its file.
    pub(super) fn join(&self, files: &[SourceFile], layout: Layout) -> Result<(Document, Origins)> {
        let (mut joined, mut names) = (Joined::default(), Vec::new());
        for unit in &self.all {
            if unit.file != 0 {
                joined.part(Boundary::Unit { file: unit.file, extension: unit.extension.clone() });
            }
            let start = joined.text.len();
            match (layout, &unit.macros_kept) {
                (Layout::Expanded, _) => joined.append(&unit.expanded),
                (Layout::MacrosKept, Err(error)) => bail!("{error}"),
                (Layout::MacrosKept, Ok(kept)) => {
                    ensure!(
                        self.modules.is_none() || !unit.names_module_by_macro(kept),
                        "a macro names a module, so the module can only be renamed once it is expanded"
                    );
                    joined.append(kept);
                }
                (Layout::Tree, kept) => {
                    let mut includes: Vec<_> =
                        kept.as_ref().unwrap_or(&unit.expanded).includes.iter().collect();
                    includes.sort_by_key(|include| (include.within, include.span.start));
                    let tree = Tree { files, includes, header_extension: self.header_extension };
                    tree.append(unit.file, &mut HashSet::from([unit.file]), 0, &mut joined);
                }
            }
            let Some(modules) = &self.modules else { continue };
            for Reference { is_own_name, name, span, .. } in references(&joined.text[start..]) {
                let span = start + span.start..start + span.end;
                let within = joined.origins.place(span.start).map_or(unit.file, |it| it.file);
                let file =
                    if is_own_name { Some(&unit.file) } else { modules.get(&(within, name)) };
                names.extend(file.map(|file| Patch::replace(span, stem(*file))));
            }
        }
        Ok((Document::of_files(joined.text, joined.boundaries).apply(&names), joined.origins))
    }
}

/// The one text of a case, while it is put together.
#[derive(Default)]
struct Joined {
    text: String,
    origins: Origins,
    boundaries: Vec<(usize, Boundary)>,
}

impl Joined {
    fn append(&mut self, unit: &Preprocessed) {
        self.origins.append(self.text.len(), &unit.origins);
        self.text += &unit.text;
    }

    fn part(&mut self, boundary: Boundary) {
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            self.text.push('\n');
        }
        self.boundaries.push((self.text.len(), boundary));
    }
}

/// A unit's files just as they are, comments and all, apart from the names in their `#include` lines.
struct Tree<'a> {
    files: &'a [SourceFile],
    /// The directives, by their file and their place in it.
    includes: Vec<&'a Include>,
    header_extension: &'a str,
}

impl Tree<'_> {
    fn append(
        &self,
        file: FileId,
        entered: &mut HashSet<FileId>,
        depth: usize,
        joined: &mut Joined,
    ) {
        let (source, mut done) = (&self.files[file].text, 0);
        let copy = |joined: &mut Joined, span: std::ops::Range<usize>| {
            joined.origins.mark(joined.text.len(), SourceLocation { file, offset: span.start });
            joined.text += &source[span];
        };
        let own = &self.includes[self.includes.partition_point(|it| it.within < file)..];
        for include in own.iter().take_while(|it| it.within == file) {
            copy(joined, std::mem::replace(&mut done, include.span.end)..include.span.start);
            if depth < MAX_DEPTH && entered.insert(include.file) {
                joined.part(Boundary::Include { file: include.file });
                self.append(include.file, entered, depth + 1, joined);
                joined.part(Boundary::End);
            } else {
                joined.text +=
                    &format!("#include \"{}.{}\"", stem(include.file), self.header_extension);
            }
        }
        copy(joined, done..source.len());
    }
}

/// slangc reads references to modules in any language.
fn references(text: &str) -> Vec<Reference> {
    Format::Slang.language(Hints::default()).references(text)
}

/// The stage that compiles `file`, whose macros and folders of includes apply to it.
fn stage_of(command: &Command, file: &Path) -> Command {
    let mut later = command.stages[1..]
        .iter()
        .map(|stage| Command { stages: vec![stage.clone()], ..Command::default() });
    let own =
        later.find(|stage| stage.values(Role::Linked).any(|linked| Path::new(linked) == file));
    own.unwrap_or(Command { stages: command.stages[..1].into(), ..Command::default() })
}

/// The macros that the compiler reads by itself, such as a root signature's.
fn macros_named_by(command: &Command) -> Vec<&str> {
    let named = command.args_for(Purpose::NamesMacro).map(|arg| arg.value());
    let makes_root_signature = command.profile().is_some_and(|it| it.starts_with("rootsig_"));
    named.chain(command.entry().filter(|_| makes_root_signature)).collect()
}
