//! Finds and reads a shader's files as its compiler would. It is the one scanner of includes.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use oracles::command::{Command, Role};
use oracles::compiler::IncludeOrder;
use oracles::extension::Content;
use oracles::files::in_any_case;
use oracles::run::Named;
use oracles::text::decode;
use reducers::analysis::Reference;
use reducers::preprocess::{FileId, Files, Header, MAX_BYTES, Macros, preprocess_file};

use super::units::Units;
use super::{Format, SourceFile};

/// Every file that the command's shaders may include or import, in any branch. A shader that is past
/// a limit gives those that were found by then.
pub(crate) fn scan(command: &Command, named: &Named) -> Vec<PathBuf> {
    let mut disk =
        Disk { more_folders: named.folders.iter().cloned().collect(), ..Disk::new(command) };
    let format = Format::of(command, &[]);
    if format.has_preprocessor()
        && command.input().is_some_and(|input| disk.open(input.as_ref()).is_ok())
    {
        Units::read(&mut disk, command, format).ok();
        let implicit = command
            .compiler()
            .implicit_includes
            .iter()
            .map(|name| Header { name: name.clone(), angled: false });
        let implicit: Vec<_> = implicit.filter_map(|header| disk.locate(&header, &[0])).collect();
        // A flag such as `-include` names a file that has includes of its own.
        let is_text =
            |path: &&PathBuf| Content::of(&path.to_string_lossy()).is_none_or(Content::is_source);
        for path in implicit.iter().chain(named.files.iter().filter(is_text)) {
            if let Some(root) =
                Some(disk.files.len()).filter(|new| disk.open(path).ok() == Some(*new))
            {
                preprocess_file(&mut disk, root, &command.all_defines(), Macros::Keep, &[]).ok();
            }
        }
    }
    disk.paths.into_iter().map(|path| command.folder.join(path)).collect()
}

/// The user's files. Paths are relative to the command's folder, or absolute.
pub(super) struct Disk<'c> {
    command: &'c Command,
    pub(super) files: Vec<SourceFile>,
    by_real_path: HashMap<PathBuf, FileId>,
    /// Each path under which a file has been found.
    paths: std::collections::BTreeSet<PathBuf>,
    /// The `-I` folders of the stage whose shader is being read.
    pub(super) include_folders: Vec<PathBuf>,
    /// Where includes are looked for last.
    more_folders: Vec<PathBuf>,
    bytes_left: usize,
    /// Texts that stand in for the files at their paths.
    pub(super) overlay: HashMap<PathBuf, Arc<str>>,
    /// Whether a file is not plain UTF-8, or an `#include` is spelt in a way that not all take.
    pub(super) is_respelt: bool,
    /// Whether slangc's rules apply, which they also do to the HLSL that it is given.
    pub(super) is_slang: bool,
}

impl<'c> Disk<'c> {
    pub(super) fn new(command: &'c Command) -> Self {
        Disk {
            command,
            files: Vec::new(),
            by_real_path: HashMap::new(),
            paths: Default::default(),
            include_folders: Vec::new(),
            more_folders: Vec::new(),
            bytes_left: MAX_BYTES,
            overlay: HashMap::new(),
            is_respelt: false,
            is_slang: false,
        }
    }

    /// Refuses a file by its size, before reading any of it.
    pub(super) fn read(&mut self, path: &Path) -> Result<Vec<u8>> {
        if let Some(text) = self.overlay.get(path) {
            return Ok(text.as_bytes().to_vec());
        }
        let cannot = || format!("cannot read {}", path.display());
        let whole = self.command.folder.join(path);
        let size = fs::metadata(&whole).with_context(cannot)?.len();
        ensure!(
            size <= self.bytes_left as u64,
            "{} takes the input past the limit of {} MB",
            path.display(),
            MAX_BYTES >> 20
        );
        self.bytes_left -= size as usize;
        fs::read(&whole).with_context(cannot)
    }

    pub(super) fn add(&mut self, path: &Path, bytes: &[u8]) -> FileId {
        let text = decode(bytes);
        self.is_respelt |= text.as_bytes() != bytes || includes_by_macro(&text);
        self.by_real_path.insert(self.real(path), self.files.len());
        self.files.push(SourceFile::new(path, text));
        self.files.len() - 1
    }

    /// Reads a file, unless it is known already under some name.
    pub(super) fn open(&mut self, path: &Path) -> Result<FileId> {
        self.paths.insert(path.to_owned());
        if let Some(&file) = self.by_real_path.get(&self.real(path)) {
            return Ok(file);
        }
        let bytes = self.read(path)?;
        Ok(self.add(path, &bytes))
    }

    /// The first of `names` that is beside the file `within`, or else in a folder of includes.
    fn locate_module(&self, names: &[String], within: FileId) -> Option<PathBuf> {
        let near = self.files[within].path.parent();
        let folders =
            || near.into_iter().chain(self.command.values(Role::IncludeDir).map(Path::new));
        let mut paths =
            names.iter().flat_map(|name| folders().map(move |folder| folder.join(name)));
        paths.find(|path| self.is_file(path))
    }

    /// The source of the module that `reference`, in the file `within`, names.
    pub(super) fn find_module(
        &mut self,
        reference: &Reference,
        within: FileId,
    ) -> Result<Option<FileId>> {
        self.locate_module(&reference.paths(), within).map(|path| self.open(&path)).transpose()
    }

    pub(super) fn precompiled_module(
        &mut self,
        reference: &Reference,
        within: FileId,
    ) -> Option<PathBuf> {
        let names: Vec<String> =
            reference.paths().into_iter().map(|path| path + "-module").collect();
        self.locate_module(&names, within).inspect(|path| _ = self.paths.insert(path.clone()))
    }

    fn is_file(&self, path: &Path) -> bool {
        self.overlay.contains_key(path) || self.command.folder.join(path).is_file()
    }

    fn real(&self, path: &Path) -> PathBuf {
        let whole = self.command.folder.join(path);
        whole.canonicalize().unwrap_or(whole)
    }

    /// Finds a header in the compiler's own order, and then wherever any other compiler would look.
    fn locate(&self, header: &Header, includers: &[FileId]) -> Option<PathBuf> {
        let near = || includers.iter().rev().filter_map(|&file| self.files[file].path.parent());
        let own = self.include_folders.iter().map(PathBuf::as_path);
        let named = own.chain(self.command.values(Role::IncludeDir).map(Path::new));
        let first = near().take(match self.command.compiler().include_order {
            _ if header.angled => 0,
            IncludeOrder::DirectIncluder => 1,
            IncludeOrder::AllIncluders => usize::MAX,
        });
        let name = header.name.replace('\\', "/");
        let folders = first.chain(named).chain(near()).chain([Path::new("")]);
        let folders = folders.chain(self.more_folders.iter().map(PathBuf::as_path));
        let is_file = |path: &PathBuf| self.is_file(path);
        let folders: Vec<&Path> = folders.collect();
        let as_spelt = folders.iter().map(|folder| folder.join(&name)).find(is_file);
        // Shaders that are written on Windows often spell a file's name in another case.
        let respelt = |folder: &&Path| {
            let whole = in_any_case(&self.command.folder.join(folder).join(&name))?;
            Some(whole.strip_prefix(&self.command.folder).unwrap_or(&whole).to_owned())
        };
        as_spelt.or_else(|| folders.iter().filter_map(respelt).find(is_file))
    }
}

impl Files for Disk<'_> {
    fn find(&mut self, header: &Header, includers: &[FileId]) -> Result<Option<FileId>, String> {
        let Some(path) = self.locate(header, includers) else { return Ok(None) };
        self.is_respelt |= !path.to_string_lossy().ends_with(&header.name);
        if self.real(&path).ancestors().any(|folder| folder.ends_with("lib/clang")) {
            return Ok(None);
        }
        self.open(&path).map(Some).map_err(|error| format!("{error:#}"))
    }

    fn has_sigils(&self) -> bool {
        self.is_slang
    }

    fn text(&self, file: FileId) -> Arc<str> {
        self.files[file].text.clone()
    }

    fn name(&self, file: FileId) -> String {
        self.files[file].path.display().to_string()
    }
}

fn includes_by_macro(text: &str) -> bool {
    let operand = |line: &'_ str| {
        let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
        rest.trim_start().chars().next()
    };
    text.lines().filter_map(operand).any(|first| !['"', '<'].contains(&first))
}
