//! Names the addresses of a stack from their modules' symbol tables and debug information.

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
}

/// The names looked up so far, since tries fault in the same places again and again.
#[derive(Default)]
pub(crate) struct Symbols(Mutex<HashMap<Query, Names>>);

/// A module and when it was built, an offset in it, and whether debug information is read.
type Query = (PathBuf, Option<SystemTime>, u64, bool);

impl Symbols {
    /// The names of each address. Debug information can take seconds to read, so it is optional.
    pub(crate) fn name(&self, stack: &[Address], reads_debug_info: bool) -> Vec<Names> {
        let query = |(depth, Address { module, offset }): (usize, &Address)| {
            let built = module.metadata().and_then(|it| it.modified()).ok();
            // A return address may lie past the end of its function, so the call is looked up.
            (module.clone(), built, offset.saturating_sub(u64::from(depth > 0)), reads_debug_info)
        };
        let queries: Vec<Query> = stack.iter().enumerate().map(query).collect();
        let mut known = self.0.lock().expect("no holder panics");
        let mut new: Vec<&Query> = queries.iter().filter(|it| !known.contains_key(*it)).collect();
        new.sort_unstable();
        for of_module in new.chunk_by(|a, b| a.0 == b.0) {
            let mut wanted: Vec<_> = of_module.iter().map(|it| (it.2, Names::default())).collect();
            name_in(&of_module[0].0, &mut wanted, reads_debug_info);
            known.extend(of_module.iter().zip(wanted).map(|(&it, (_, names))| (it.clone(), names)));
        }
        queries.iter().map(|query| known[query].clone()).collect()
    }
}

/// `wanted` is in order. `None` if the module cannot be read, which leaves it without names.
fn name_in(module: &Path, wanted: &mut [(u64, Names)], reads_debug_info: bool) -> Option<()> {
    // SAFETY: the file is only read, and a compiler is not rebuilt while it is being run.
    let bytes = unsafe { Mmap::map(&File::open(module).ok()?).ok()? };
    let file = object::File::parse(&*bytes).ok()?;
    let text = file.section_by_name(".text")?;
    let base = match file.format() {
        object::BinaryFormat::Pe => file.relative_address_base(),
        _ => text.address().wrapping_sub(text.file_range()?.0),
    };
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
    let address =
        |field: [u8; 4]| file.relative_address_base() + u64::from(u32::from_le_bytes(field));
    let (entries, _) = table.unwrap_or_default().as_chunks::<4>().0.as_chunks::<3>();
    entries.iter().map(|&[start, end, _unwind_info]| (address(start), address(end))).collect()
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
