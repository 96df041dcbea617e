//! Buffers as files, and as text for a reader.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use execution::{Buffers, Field, Resource, Slot};

/// Vulkan promises a storage buffer no more than this.
const MOST_BYTES: u64 = 1 << 27;

/// Such as `0.u1.bin`.
pub(crate) fn file_name(slot: Slot) -> String {
    format!("{slot}.bin")
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    let cannot = || format!("cannot read {}", path.display());
    let length = fs::metadata(path).with_context(cannot)?.len();
    ensure!(length > 0, "the buffer {} is empty", path.display());
    ensure!(
        length <= MOST_BYTES,
        "the buffer {} has more than {} MB",
        path.display(),
        MOST_BYTES >> 20
    );
    fs::read(path).with_context(cannot)
}

/// Each `.bin` file of a folder, as the buffer that its name says.
pub(crate) fn read_folder(folder: &Path) -> Result<Buffers> {
    let mut buffers = Buffers::new();
    for entry in
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?
    {
        let path = entry?.path();
        if let Some(name) = path.file_name().and_then(|it| it.to_str()?.strip_suffix(".bin")) {
            buffers.insert(name.parse().map_err(|why: String| anyhow!(why))?, read(&path)?.into());
        }
    }
    ensure!(!buffers.is_empty(), "{} holds no buffer, such as 0.u1.bin", folder.display());
    Ok(buffers)
}

/// Each scalar of a buffer, with its bits.
pub(crate) fn values<'a>(
    resource: &'a Resource,
    bytes: &'a [u8],
) -> impl Iterator<Item = (Field, u64)> + 'a {
    let fields = resource.layout.fields(bytes.len());
    fields.filter_map(|field| Some((field, field.numeric.read(bytes, field.offset)?)))
}

/// The values in one line. Four or more that are equal are given once, as `0 (12 times)`.
pub(crate) fn spell(values: impl Iterator<Item = (Field, u64)>) -> String {
    let words: Vec<String> = values.map(|(field, bits)| field.numeric.spell(bits)).collect();
    let run = |run: &[String]| match run.len() {
        ..4 => run.join(", "),
        count => format!("{} ({count} times)", run[0]),
    };
    words.chunk_by(|a, b| a == b).map(run).collect::<Vec<_>>().join(", ")
}
