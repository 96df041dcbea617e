//! Names the addresses of a stack from their modules' symbol tables and debug information.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use addr2line::gimli::{BaseAddresses, EhFrame, EhFrameHdr, NativeEndian, UnwindSection};
use memmap2::Mmap;
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use crate::sys::Address;

/// What a module says of one address.
#[derive(Clone, Default)]
pub(crate) struct Names {
    /// The name as the symbol table spells it.
    pub(crate) symbol: Option<String>,
    /// The offset at which the address's function starts. Stripping leaves this in the unwind table.
    pub(crate) entry: Option<u64>,
    /// From debug information: the functions that were inlined here, innermost first, and last
    /// the one that holds them. Each comes with its file and line, if those are known.
    pub(crate) functions: Vec<(String, Option<String>)>,
    /// Whether the module has debug information, read or not.
    pub(crate) has_debug_info: bool,
}

/// The names looked up so far, since tries fault in the same places again and again.
#[derive(Default)]
pub(crate) struct Symbols {
    names: Mutex<HashMap<Query, Names>>,
    /// For each module, the start of the function that holds each offset.
    starts: Mutex<HashMap<Build, HashMap<u64, Option<u64>>>>,
}

/// A module, and when it was built.
type Build = (PathBuf, Option<SystemTime>);

/// A module and when it was built, an offset in it, and whether debug information is read.
type Query = (PathBuf, Option<SystemTime>, u64, bool);

impl Symbols {
    /// The names of each address. Debug information can take seconds to read, so it is optional.
    pub(crate) fn name(&self, stack: &[Address], reads_debug_info: bool) -> Vec<Names> {
        let query = |(depth, Address { module, offset }): (usize, &Address)| {
            (module.clone(), built(module), looked_up(depth, *offset), reads_debug_info)
        };
        let queries: Vec<Query> = stack.iter().enumerate().map(query).collect();
        let mut known = self.names.lock().expect("no holder panics");
        let mut new: Vec<&Query> = queries.iter().filter(|it| !known.contains_key(*it)).collect();
        new.sort_unstable();
        for of_module in new.chunk_by(|a, b| a.0 == b.0) {
            let mut wanted: Vec<_> = of_module.iter().map(|it| (it.2, Names::default())).collect();
            name_in(&of_module[0].0, &mut wanted, reads_debug_info);
            known.extend(of_module.iter().zip(wanted).map(|(&it, (_, names))| (it.clone(), names)));
        }
        queries.iter().map(|query| known[query].clone()).collect()
    }

    /// The offset at which each frame's function starts. It takes no symbols, and little time.
    pub(crate) fn function_starts(&self, stack: &[Address]) -> Vec<Option<u64>> {
        let (mut modules, mut starts) = (self.starts.lock().expect("no holder panics"), Vec::new());
        for frames in stack.chunk_by(|inner, outer| inner.module == outer.module) {
            let module = &frames[0].module;
            let known = modules.entry((module.clone(), built(module))).or_default();
            let bytes = LazyCell::new(|| map(module));
            let file = LazyCell::new(|| object::File::parse(&**bytes.as_ref()?).ok());
            for frame in frames {
                let offset = looked_up(starts.len(), frame.offset);
                starts.push(
                    *known.entry(offset).or_insert_with(|| function_start(file.as_ref()?, offset)),
                );
            }
        }
        starts
    }
}

fn built(module: &Path) -> Option<SystemTime> {
    module.metadata().and_then(|file| file.modified()).ok()
}

/// A return address may lie past the end of its function, so the call is looked up.
fn looked_up(depth: usize, offset: u64) -> u64 {
    offset.saturating_sub(u64::from(depth > 0))
}

fn map(module: &Path) -> Option<Mmap> {
    // SAFETY: the file is only read, and a compiler is not rebuilt while it is being run.
    unsafe { Mmap::map(&File::open(module).ok()?).ok() }
}

/// What turns an offset into one of the file's own addresses.
fn base(file: &object::File) -> Option<u64> {
    let text = file.section_by_name(".text")?;
    Some(match file.format() {
        object::BinaryFormat::Pe => file.relative_address_base(),
        _ => text.address().wrapping_sub(text.file_range()?.0),
    })
}

fn function_start(file: &object::File, offset: u64) -> Option<u64> {
    let base = base(file)?;
    match file.format() {
        object::BinaryFormat::Pe => pe_function_start(file, u32::try_from(offset).ok()?),
        _ => Some(elf_function_start(file, offset.wrapping_add(base))?.wrapping_sub(base)),
    }
}

/// Microsoft's compiler cuts a function into parts, each with an entry in the unwind table that is
/// chained to the one before.
fn pe_function_start(file: &object::File, offset: u32) -> Option<u64> {
    const IS_CHAINED: u8 = 4 << 3;
    /// Windows allows no longer chain.
    const LONGEST_CHAIN: usize = 32;
    let read = |offset: u32, size| {
        let address = file.relative_address_base() + u64::from(offset);
        file.sections().find_map(|section| section.data_range(address, size).ok()?)
    };
    let earlier_part = |&[_, _, unwind_info]: &[u32; 3]| {
        let &[flags, _, codes, _] = read(unwind_info, 4)? else { return None };
        let after_codes = unwind_info + 4 + 2 * u32::from(codes).next_multiple_of(2);
        pe_entries(read(after_codes, 12).filter(|_| flags & IS_CHAINED != 0)?).first().map(decoded)
    };
    let table = pe_entries(file.section_by_name(".pdata")?.data().ok()?);
    let before = table.partition_point(|entry| (1..=offset).contains(&decoded(entry)[0]));
    let part = table[..before].last().map(decoded).filter(|&[_, end, _]| offset < end);
    std::iter::successors(part, earlier_part)
        .take(LONGEST_CHAIN)
        .last()
        .map(|[start, ..]| start.into())
}

/// The entries of an unwind table: a function's start, its end and its unwind information.
fn pe_entries(table: &[u8]) -> &[[[u8; 4]; 3]] {
    table.as_chunks::<4>().0.as_chunks::<3>().0
}

fn decoded(entry: &[[u8; 4]; 3]) -> [u32; 3] {
    entry.map(u32::from_le_bytes)
}

/// `wanted` is in order. `None` if the module cannot be read, which leaves it without names.
fn name_in(module: &Path, wanted: &mut [(u64, Names)], reads_debug_info: bool) -> Option<()> {
    let bytes = map(module)?;
    let file = object::File::parse(&*bytes).ok()?;
    let base = base(&file)?;
    wanted.iter_mut().for_each(|(address, _)| *address = address.wrapping_add(base));
    // A symbol's size matters: the nearest exported name is often another function's.
    let symbols = file.dynamic_symbols().chain(file.symbols());
    let pe_ends = pe_function_ends(&file);
    for symbol in symbols.filter(|symbol| symbol.kind() == SymbolKind::Text) {
        let start = symbol.address();
        let end = pe_ends.get(&start).copied().unwrap_or(start + symbol.size());
        let first = wanted.partition_point(|(address, _)| *address < start);
        for (_, names) in wanted[first..].iter_mut().take_while(|(address, _)| *address < end) {
            names.symbol = names.symbol.take().or_else(|| symbol.name().ok().map(str::to_owned));
        }
    }
    for (address, names) in &mut *wanted {
        let in_pe = pe_ends.range(..=*address).next_back().filter(|(_, end)| *address < **end);
        let start = in_pe.map(|(start, _)| *start).or_else(|| elf_function_start(&file, *address));
        names.entry = start.map(|start| start.wrapping_sub(base));
        names.has_debug_info = file.has_debug_symbols();
    }
    if reads_debug_info && file.has_debug_symbols() {
        let debug_info = addr2line::Loader::new(module).ok()?;
        for (address, names) in wanted {
            names.functions = functions_at(&debug_info, *address).unwrap_or_default();
        }
    }
    Some(())
}

/// Where each function ends, by its start. In a PE file, only the unwind table says so.
fn pe_function_ends(file: &object::File) -> BTreeMap<u64, u64> {
    let table = file.section_by_name(".pdata").and_then(|section| section.data().ok());
    let address = |offset: u32| file.relative_address_base() + u64::from(offset);
    let entries = pe_entries(table.unwrap_or_default()).iter().map(decoded);
    entries.map(|[start, end, _]| (address(start), address(end))).collect()
}

fn elf_function_start(file: &object::File, address: u64) -> Option<u64> {
    let (index, table) =
        file.section_by_name(".eh_frame_hdr").zip(file.section_by_name(".eh_frame"))?;
    let bases =
        BaseAddresses::default().set_eh_frame_hdr(index.address()).set_eh_frame(table.address());
    let address_size = if file.is_64() { 8 } else { 4 };
    let index =
        EhFrameHdr::new(index.data().ok()?, NativeEndian).parse(&bases, address_size).ok()?;
    let table = EhFrame::new(table.data().ok()?, NativeEndian);
    let function =
        index.table()?.fde_for_address(&table, &bases, address, EhFrame::cie_from_offset);
    Some(function.ok()?.initial_address())
}

fn functions_at(
    debug_info: &addr2line::Loader,
    address: u64,
) -> Option<Vec<(String, Option<String>)>> {
    let (mut frames, mut functions) = (debug_info.find_frames(address).ok()?, Vec::new());
    while let Some(frame) = frames.next().ok()? {
        let source = frame.location.and_then(|at| Some(format!("{}:{}", at.file?, at.line?)));
        functions.push((frame.function?.raw_name().ok()?.into_owned(), source));
    }
    Some(functions)
}
