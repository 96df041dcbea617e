//! The user's input, read once and never written: its files, and each way to make one text of them.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use oracles::command::Command;
use reducers::edit::Document;
use reducers::language::Hints;
use reducers::preprocess::{self, LineMap};
use reducers::spirv;

use super::includes::Disk;
use super::units::Units;
use super::validator::Validator;
use super::{Format, Layout, SecondOpinion, bitcode};
use crate::progress::Progress;

/// How deep brackets may nest. Compilers stop at a few hundred, or overflow their stacks.
const MAX_NESTING: usize = 10_000;

pub(crate) struct SourceFile {
    /// Relative to the command's folder, or absolute.
    pub(crate) path: PathBuf,
    pub(crate) text: Arc<str>,
}

pub(crate) struct Source {
    /// As the user gave it.
    pub(crate) command: Command,
    pub(crate) format: Format,
    /// The main file first, then all that it may include, import or be linked with.
    pub(crate) files: Vec<SourceFile>,
    /// Whether some compiler might refuse the files as they are saved, but not their plain text.
    pub(crate) is_respelt: bool,
    /// Once it is set, it must accept each candidate that shows the failure.
    pub(crate) second_opinion: OnceLock<SecondOpinion>,
    units: Option<Units>,
    bitcode: Option<bitcode::Tools>,
    validator: OnceLock<Option<Validator>>,
}

impl Source {
    /// Runs no compiler, so that input past a limit is refused at once.
    pub(crate) fn load(command: &Command) -> Result<Arc<Source>> {
        command.verify_input()?;
        let input = Path::new(command.input().unwrap_or_default());
        let mut disk = Disk::new(command);
        let bytes = disk.read(input)?;
        let format = Format::of(command, &bytes);
        let bitcode = matches!(format, Format::Bitcode | Format::Dxil)
            .then(|| bitcode::Tools::of(command, &bytes));
        let bitcode = bitcode.transpose()?;
        let disassembled = match &bitcode {
            Some(tools) => Some(tools.disassemble(&bytes)?),
            None if format == Format::Spirv => Some(
                spirv::disassemble(&bytes)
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
            Some(units) => units.expanded().map(nesting).max().unwrap_or(0),
            None => nesting(&disk.files[0].text),
        };
        ensure!(
            deepest <= MAX_NESTING,
            "brackets in {} nest deeper than the limit of {MAX_NESTING}",
            input.display()
        );
        let Disk { files, is_respelt, .. } = disk;
        Ok(Arc::new(Source {
            command: command.clone(),
            format,
            files,
            is_respelt,
            units,
            bitcode,
            validator: OnceLock::new(),
            second_opinion: OnceLock::new(),
        }))
    }

    pub(super) fn text(&self, layout: Layout) -> Result<(Document, LineMap)> {
        if let Some(units) = &self.units {
            return units.join(&self.files, layout);
        }
        let text = self.files[0].text.replace("\r\n", "\n");
        let lines = LineMap::of_one_file(&text);
        Ok((Document::new(text), lines))
    }

    pub(super) fn linked_names(&self) -> impl Iterator<Item = String> {
        self.units.iter().flat_map(Units::linked_names)
    }

    /// A module that the shader imports, and that is neither the user's nor the compiler's own.
    pub(crate) fn missing_module(&self) -> Option<&str> {
        self.units.as_ref()?.missing_module.as_deref()
    }

    /// From now on, `admits` holds SPIR-V to the rules that the original meets.
    pub(super) fn choose_validator(&self, progress: &Progress) {
        if matches!(self.format, Format::Spirv | Format::SpirvText) {
            self.validator.get_or_init(|| Validator::of(&self.files[0].text, progress));
        }
    }

    /// Whether a text is as valid as the original, as far as that can be checked.
    pub(super) fn admits(&self, text: &str) -> Result<bool> {
        self.validator.get().and_then(Option::as_ref).map_or(Ok(true), |it| it.accepts(text))
    }

    /// The bytes that a compiler reads, or else why the text cannot be assembled.
    pub(super) fn encode(&self, text: &str) -> Result<Result<Vec<u8>, String>> {
        match &self.bitcode {
            Some(tools) => tools.assemble(text),
            None if self.format == Format::Spirv => {
                Ok(spirv::assemble(text).map_err(|error| error.to_string()))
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
            None if self.format == Format::Spirv => Ok(spirv::disassemble(bytes)?),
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
