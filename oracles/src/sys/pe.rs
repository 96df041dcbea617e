//! The stacks and exceptions of Windows programs, whether Windows or Wine runs them. Stacks are
//! walked by each module's unwind tables, so no symbols are needed.

use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;

use memmap2::Mmap;
use object::pe::{IMAGE_DIRECTORY_ENTRY_EXCEPTION, ImageNtHeaders32, ImageNtHeaders64};
use object::read::pe::{ImageNtHeaders, ImageOptionalHeader, PeFile, PeFile64};
use pe_unwind_info::x86_64::{FunctionTableEntries, Register, UnwindState, XmmRegister};

use super::Address;

/// Enough frames to reach `main` from anything but a runaway recursion.
const DEEPEST: usize = 256;
const PAGE_SIZE: usize = 4096;
/// What Microsoft's C++ runtime raises for `throw`: 0xe0 and "msc".
const MSVC_THROW: u32 = 0xe06d_7363;

/// The most bytes that are read of a text that a program gives to its debugger.
const LONGEST_DEBUG_STRING: usize = 1 << 14;

/// The x64 integer registers, in the order of their encoding: rax, rcx, rdx, rbx, rsp and so on.
pub(super) type Registers = [u64; 16];

/// A stopped process.
pub(super) trait Memory {
    /// Fills `into` from memory. False if not all the bytes can be read.
    fn read(&self, address: u64, into: &mut [u8]) -> bool;

    /// The last module that starts at or before the address.
    fn module_before(&self, address: u64) -> Option<&Module>;

    /// The lines that a program has passed to `OutputDebugString`. `size` counts the closing zero.
    fn debug_string(&self, address: u64, size: usize) -> Vec<u8> {
        let mut text = vec![0; size.saturating_sub(1).min(LONGEST_DEBUG_STRING)];
        if self.read(address, &mut text) {
            [text.trim_ascii_end(), b"\n"].concat()
        } else {
            Vec::new()
        }
    }
}

/// A program or library in a process.
pub(super) struct Module {
    base: u64,
    size: u64,
    path: PathBuf,
    bytes: Mmap,
}

impl Module {
    /// `None` unless the file is a 64-bit or 32-bit Windows module.
    pub(super) fn open(base: u64, path: PathBuf) -> Option<Module> {
        // SAFETY: the file is only read, and a compiler is not rebuilt while it is being run.
        let bytes = unsafe { Mmap::map(&File::open(&path).ok()?).ok()? };
        let size =
            image_size::<ImageNtHeaders64>(&bytes).or(image_size::<ImageNtHeaders32>(&bytes))?;
        Some(Module { base, size: size.into(), path, bytes })
    }

    /// The address of an exported function.
    #[cfg(unix)]
    pub(super) fn export(&self, function: &[u8]) -> Option<u64> {
        let table = PeFile64::parse(&*self.bytes).ok()?.export_table().ok()??;
        let (_, index) =
            table.name_iter().find(|&(name, _)| table.name_from_pointer(name) == Ok(function))?;
        Some(self.base + u64::from(table.address_by_index(index).ok()?))
    }
}

fn image_size<Headers: ImageNtHeaders>(bytes: &[u8]) -> Option<u32> {
    Some(PeFile::<Headers>::parse(bytes).ok()?.nt_headers().optional_header().size_of_image())
}

/// What an exception says about the program that raised it.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Exception {
    /// The program has crashed, even if it goes on to catch the exception. The name is that of the
    /// signal for the same fault, so that a bug has one signature on all systems.
    Crash(&'static str),
    Throw,
    /// A notice for a debugger, a C++ `throw;` that passes an exception on, or the like.
    Harmless,
}

impl Exception {
    /// `thrown` is the exception's second parameter, which for C++ is the object.
    pub(super) fn of(code: u32, thrown: u64) -> Exception {
        Exception::Crash(match code {
            MSVC_THROW if thrown != 0 => return Exception::Throw,
            // Access violation, page error, stack overflow.
            0xc000_0005 | 0xc000_0006 | 0xc000_00fd => "SIGSEGV",
            // Illegal and privileged instructions.
            0xc000_001d | 0xc000_0096 => "SIGILL",
            0xc000_008d..=0xc000_0095 => "SIGFPE",
            // A breakpoint, in 64-bit and in 32-bit code.
            0x8000_0003 | 0x4000_001f => "SIGTRAP",
            // A corrupt heap, `abort`, an assertion, and DXC's assertion, unreachable and fatal error.
            0xc000_0374 | 0xc000_0409 | 0xc000_0420 | 0xe000_0001..=0xe000_0003 => "SIGABRT",
            _ => return Exception::Harmless,
        })
    }
}

/// The instruction at `address`, then each return address. Without `registers`, only the first.
pub(super) fn stack(
    memory: &impl Memory,
    mut address: u64,
    registers: Option<Registers>,
) -> Vec<Address> {
    let mut thread = registers.map(|registers| Thread { memory, registers, page: None });
    let mut stack = Vec::new();
    while stack.len() < DEEPEST {
        let module = memory.module_before(address);
        let caller = match module.filter(|module| address - module.base < module.size) {
            Some(module) => {
                let offset = address - module.base;
                stack.push(Address { module: module.path.clone(), offset });
                thread
                    .as_mut()
                    .and_then(|thread| thread.unwind(&module.bytes, offset as u32, stack.len() > 1))
            }
            // A call through a bad pointer has left its return address on top of the stack.
            None if stack.is_empty() => {
                stack.push(Address::unmapped());
                let leaf = FunctionTableEntries::parse(&[]);
                thread.as_mut().and_then(|thread| leaf.unwind_frame(thread, |_| None, 0))
            }
            None => None,
        };
        let Some(caller) = caller else { break };
        address = caller;
    }
    stack
}

struct Thread<'a, M> {
    memory: &'a M,
    registers: Registers,
    /// The address and bytes of the page that was read last. Each read of a process is slow.
    page: Option<(u64, [u8; PAGE_SIZE])>,
}

impl<M: Memory> Thread<'_, M> {
    /// Leaves the function at this offset of the image, and gives its return address.
    fn unwind(&mut self, image: &[u8], offset: u32, is_return_address: bool) -> Option<u64> {
        let file = PeFile64::parse(image).ok()?;
        let sections = file.section_table();
        let table = file.data_directory(IMAGE_DIRECTORY_ENTRY_EXCEPTION)?;
        let functions = FunctionTableEntries::parse(table.data(image, &sections).ok()?);
        // The unwinder takes any `jmp` for the end of an epilog. In the body, it is shown the prolog instead.
        let range = functions
            .lookup(offset)
            .map(|entry| entry.begin_address.get()..entry.end_address.get());
        let target = jump_target(sections.pe_data_at(image, offset).unwrap_or_default(), offset);
        let is_in_body = |range: &Range<u32>| {
            is_return_address || target.is_some_and(|target| range.contains(&target))
        };
        let code = range.filter(is_in_body).map_or(offset, |range| range.start);
        let read = move |at| sections.pe_data_at(image, if at == offset { code } else { at });
        functions.unwind_frame(self, read, offset)
    }
}

/// Where the instruction that starts `code` jumps to, if it is a direct `jmp` at this offset.
fn jump_target(code: &[u8], offset: u32) -> Option<u32> {
    match *code {
        [0xeb, distance, ..] => (offset + 2).checked_add_signed((distance as i8).into()),
        [0xe9, a, b, c, d, ..] => (offset + 5).checked_add_signed(i32::from_le_bytes([a, b, c, d])),
        _ => None,
    }
}

impl<M: Memory> UnwindState for Thread<'_, M> {
    fn read_register(&mut self, register: Register) -> u64 {
        self.registers[register as usize]
    }

    fn write_register(&mut self, register: Register, value: u64) {
        self.registers[register as usize] = value;
    }

    fn read_stack(&mut self, address: u64) -> Option<u64> {
        let start = address - address % PAGE_SIZE as u64;
        if self.page.as_ref().is_none_or(|(known, _)| *known != start) {
            let mut bytes = [0; PAGE_SIZE];
            self.page = self.memory.read(start, &mut bytes).then_some((start, bytes));
        }
        let (_, bytes) = self.page.as_ref()?;
        bytes[(address - start) as usize..].first_chunk().copied().map(u64::from_le_bytes)
    }

    fn write_xmm_register(&mut self, _: XmmRegister, _: u128) {}
}
