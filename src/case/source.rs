//! The user's input, read once and never written: its files, and each way to make one text of them.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use oracles::command::Command;
use reducers::edit::Document;
use reducers::language::Hints;
use reducers::preprocess::{self, Origins, SourceLocation};

use super::includes::Disk;
use super::units::Units;
use super::{Format, Layout, assemble_spirv, bitcode, disassemble_spirv};

/// How deep brackets may nest. Compilers stop at a few hundred, or overflow their stacks.
const MAX_NESTING: usize = 10_000;

pub(crate) struct SourceFile {
    /// The file's path: relative to the command's folder, or absolute.
    pub(crate) path: PathBuf,
    pub(crate) text: Arc<str>,
    line_starts: OnceLock<Vec<usize>>,
}

impl SourceFile {
    pub(super) fn new(path: impl Into<PathBuf>, text: impl Into<Arc<str>>) -> SourceFile {
        SourceFile { path: path.into(), text: text.into(), line_starts: OnceLock::new() }
    }

    /// The line of an offset, from 1.
    pub(crate) fn line_of(&self, offset: usize) -> usize {
        self.line_starts()
            .partition_point(|&start| start <= offset.min(self.text.len().saturating_sub(1)))
    }

    /// The column of an offset, in characters from 1.
    pub(crate) fn column_of(&self, offset: usize) -> usize {
        let before = self.text.get(self.start_of_line(self.line_of(offset))..offset);
        before.map_or(1, |before| before.chars().count() + 1)
    }

    pub(crate) fn line(&self, number: usize) -> &str {
        self.text[self.start_of_line(number)..].lines().next().unwrap_or_default()
    }

    pub(super) fn start_of_line(&self, line: usize) -> usize {
        self.line_starts().get(line.saturating_sub(1)).copied().unwrap_or(self.text.len())
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            [0].into_iter().chain(self.text.match_indices('\n').map(|(at, _)| at + 1)).collect()
        })
    }
}

pub(crate) struct Source {
    /// The command as the user gave it.
    pub(crate) command: Command,
    pub(crate) format: Format,
    /// The main file first, then all that it may include, import or be linked with.
    pub(crate) files: Vec<SourceFile>,
    /// Whether some compiler might refuse the files as they are saved, but not their plain text.
    pub(crate) is_respelt: bool,
    units: Option<Units>,
    bitcode: Option<bitcode::Tools>,
}

impl Source {
    /// Runs no compiler, so that input past a limit is refused at once.
    pub(crate) fn load(command: &Command) -> Result<Arc<Source>> {
        command.verify_input()?;
        Source::read(command, Disk::new(command))
    }

    /// The source as it would be with other texts in its files, in their order.
    pub(crate) fn with_texts<'t>(
        &self,
        texts: impl Iterator<Item = &'t str>,
    ) -> Result<Arc<Source>> {
        let mut disk = Disk::new(&self.command);
        disk.overlay = self
            .files
            .iter()
            .zip(texts)
            .map(|(file, text)| (file.path.clone(), text.into()))
            .collect();
        Source::read(&self.command, disk)
    }

    /// A case's files, as if they were the user's.
    pub(crate) fn of_case(case: &super::Case) -> Result<Arc<Source>> {
        let mut disk = Disk::new(&case.command);
        disk.overlay =
            case.texts().into_iter().map(|(name, text)| (name.into(), text.into())).collect();
        Source::read(&case.command, disk)
    }

    fn read(command: &Command, mut disk: Disk<'_>) -> Result<Arc<Source>> {
        let input = Path::new(command.input().unwrap_or_default());
        let bytes = disk.read(input)?;
        let format = Format::of(command, &bytes);
        let bitcode = matches!(format, Format::Bitcode | Format::Dxil)
            .then(|| bitcode::Tools::of(command, &bytes));
        let bitcode = bitcode.transpose()?;
        let disassembled = match &bitcode {
            Some(tools) => Some(tools.disassemble(&bytes)?),
            None if format == Format::Spirv => Some(
                disassemble_spirv(&bytes)
                    .with_context(|| format!("cannot read {} as SPIR-V", input.display()))?,
            ),
            None => None,
        };
        disk.add(input, disassembled.as_ref().map_or(&bytes, |text| text.as_bytes()));
        ensure_is_text(&disk.files[0])?;
        // The source that clang leaves beside a crash script has the compiler's headers in it.
        if format.has_preprocessor()
            && let Some(text) = preprocess::without_system_headers(&disk.files[0].text)
        {
            (disk.files[0].text, disk.is_respelt) = (text.into(), true);
        }
        let units = format.has_preprocessor().then(|| Units::read(&mut disk, command, format));
        let units = units.transpose()?;
        let deepest = match &units {
            Some(units) => units.expanded().map(|unit| nesting(&unit.text)).max().unwrap_or(0),
            None => nesting(&disk.files[0].text),
        };
        ensure!(
            deepest <= MAX_NESTING,
            "brackets in {} nest deeper than the limit of {MAX_NESTING}",
            input.display()
        );
        let Disk { files, is_respelt, .. } = disk;
        Ok(Arc::new(Source { command: command.clone(), format, files, is_respelt, units, bitcode }))
    }

    pub(super) fn text(&self, layout: Layout) -> Result<(Document, Origins)> {
        if let Some(units) = &self.units {
            return units.join(&self.files, layout);
        }
        let (mut text, mut origins, mut offset) = (String::new(), Origins::default(), 0);
        for part in self.files[0].text.split_inclusive("\r\n") {
            origins.mark(text.len(), SourceLocation { file: 0, offset });
            text += &part.replace("\r\n", "\n");
            offset += part.len();
        }
        Ok((Document::new(text), origins))
    }

    /// Whether a file that the compiler has read is the source's, or one that they may name.
    pub(crate) fn may_hold(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default();
        self.files
            .iter()
            .any(|file| file.path.ends_with(name) || file.text.contains(&*name.to_string_lossy()))
    }

    /// Each unit with its macros expanded. IR has none.
    pub(crate) fn expansions(&self) -> Vec<&preprocess::Preprocessed> {
        self.units.iter().flat_map(Units::expanded).collect()
    }

    pub(super) fn linked_names(&self) -> impl Iterator<Item = String> {
        self.units.iter().flat_map(Units::linked_names)
    }

    /// A module that the shader imports, and that is neither the user's nor the compiler's own.
    pub(crate) fn missing_module(&self) -> Option<&str> {
        self.units.as_ref()?.missing_module.as_deref()
    }

    /// The bytes that a compiler reads, or else why the text cannot be assembled.
    pub(super) fn encode(&self, text: &str) -> Result<Result<Vec<u8>, String>> {
        match &self.bitcode {
            Some(tools) => tools.assemble(text),
            None if self.format == Format::Spirv => {
                Ok(assemble_spirv(text).map_err(|error| error.to_string()))
            }
            None => Ok(Ok(text.into())),
        }
    }

    /// What the bytes from `encode` say, as text.
    pub(crate) fn decode(&self, bytes: &[u8]) -> Result<String> {
        match &self.bitcode {
            Some(tools) => {
                // The comments are the disassembler's own.
                let text = Document::new(tools.disassemble(bytes)?);
                let tidying = self.format.language(Hints::default()).format(text.text());
                Ok(text.apply(&tidying).text().to_owned())
            }
            None if self.format == Format::Spirv => Ok(disassemble_spirv(bytes)?),
            None => Ok(String::from_utf8_lossy(bytes).into_owned()),
        }
    }
}

fn ensure_is_text(file: &SourceFile) -> Result<()> {
    let name = file.path.display();
    ensure!(
        !file.text.trim_end_matches('\0').contains('\0'),
        "{name} has NUL bytes, so it is not a shader, LLVM IR or SPIR-V; \
         if it is UTF-16, save it with a byte order mark"
    );
    Ok(())
}

fn nesting(text: &str) -> usize {
    let (mut depth, mut deepest) = (0_usize, 0);
    for byte in text.bytes() {
        match byte {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}
