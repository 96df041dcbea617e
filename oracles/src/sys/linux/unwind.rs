//! Walks a stopped thread's stack by its modules' unwind tables, which stripping leaves in place.

use std::fs::File;
use std::os::unix::fs::FileExt;

use framehop::{
    CacheNative, ExplicitModuleSectionInfo, MayAllocateDuringUnwind, Module, UnwindRegsNative,
    Unwinder, UnwinderNative,
};
use libc::{pid_t, user_regs_struct};
use memmap2::Mmap;
use object::{Object, ObjectSection};

use super::stack::Mapping;

/// Enough frames to reach `main` from anything but a runaway recursion.
const DEEPEST: usize = 256;

/// The return addresses, innermost first. `None` if the thread cannot be read.
pub(super) fn return_addresses(thread: pid_t, mappings: &[Mapping]) -> Option<Vec<u64>> {
    let memory = File::open(format!("/proc/{thread}/mem")).ok()?;
    let mut read_word = |address: u64| {
        let mut bytes = [0; 8];
        memory.read_exact_at(&mut bytes, address).map(|()| u64::from_ne_bytes(bytes)).map_err(drop)
    };
    // SAFETY: the files are only read, and Linux refuses writes to a program while it runs.
    let map = |mapping: &Mapping| unsafe { Mmap::map(&File::open(mapping.file).ok()?).ok() };
    let files: Vec<Option<Mmap>> = mappings.iter().map(map).collect();
    let mut unwinder = UnwinderNative::<&[u8], MayAllocateDuringUnwind>::new();
    for (mapping, bytes) in mappings.iter().zip(&files) {
        if let Some(module) = bytes.as_ref().and_then(|bytes| module(mapping, bytes)) {
            unwinder.add_module(module);
        }
    }
    let is_code = |address: u64| mappings.iter().any(|mapping| mapping.holds(address));
    let start = Start::of(&registers(thread)?, &is_code, &mut read_word);
    let mut cache = CacheNative::new();
    let mut walk = unwinder.iter_frames(start.address, start.registers, &mut cache, &mut read_word);
    let frames = std::iter::from_fn(|| Some(walk.next().ok()??.address()));
    Some(frames.skip(usize::from(!start.is_caller)).take(DEEPEST).collect())
}

fn module<'a>(mapping: &Mapping, bytes: &'a [u8]) -> Option<Module<&'a [u8]>> {
    let elf = object::File::parse(bytes).ok()?;
    let range = |name: &str| {
        elf.section_by_name(name).map(|found| found.address()..found.address() + found.size())
    };
    let data = |name: &str| elf.section_by_name(name)?.data().ok();
    let (text, (start, end)) = (elf.section_by_name(".text")?, mapping.map.address);
    let loaded_text = (start + text.file_range()?.0).checked_sub(mapping.map.offset)?;
    let sections = ExplicitModuleSectionInfo {
        text_svma: range(".text"),
        got_svma: range(".got"),
        eh_frame_svma: range(".eh_frame"),
        eh_frame: data(".eh_frame"),
        eh_frame_hdr_svma: range(".eh_frame_hdr"),
        eh_frame_hdr: data(".eh_frame_hdr"),
        ..ExplicitModuleSectionInfo::default()
    };
    Some(Module::new(String::new(), start..end, loaded_text.checked_sub(text.address())?, sections))
}

pub(super) fn registers(thread: pid_t) -> Option<user_regs_struct> {
    // SAFETY: the struct is plain data, and the kernel writes at most `iov_len` bytes of it.
    let mut registers: user_regs_struct = unsafe { std::mem::zeroed() };
    let mut buffer =
        libc::iovec { iov_base: (&raw mut registers).cast(), iov_len: size_of_val(&registers) };
    let set = libc::c_long::from(libc::NT_PRSTATUS);
    let status = unsafe { libc::ptrace(libc::PTRACE_GETREGSET, thread, set, &raw mut buffer) };
    // A 32-bit program has fewer registers.
    (status == 0 && buffer.iov_len == size_of_val(&registers)).then_some(registers)
}

/// Where the walk begins. A call through a bad pointer leads to no code and has made no frame,
/// so then it begins in the caller.
struct Start {
    address: u64,
    registers: UnwindRegsNative,
    is_caller: bool,
}

type ReadWord<'a> = &'a mut dyn FnMut(u64) -> Result<u64, ()>;

impl Start {
    #[cfg(target_arch = "x86_64")]
    fn of(thread: &user_regs_struct, is_code: &dyn Fn(u64) -> bool, read_word: ReadWord) -> Start {
        let (address, stack, is_caller) = match read_word(thread.rsp) {
            Ok(caller) if !is_code(thread.rip) => (caller, thread.rsp + 8, true),
            _ => (thread.rip, thread.rsp, false),
        };
        Start { address, registers: UnwindRegsNative::new(address, stack, thread.rbp), is_caller }
    }

    #[cfg(target_arch = "aarch64")]
    fn of(thread: &user_regs_struct, is_code: &dyn Fn(u64) -> bool, _: ReadWord) -> Start {
        let (frame, link, is_caller) = (thread.regs[29], thread.regs[30], !is_code(thread.pc));
        let address = if is_caller { link } else { thread.pc };
        Start { address, registers: UnwindRegsNative::new(link, thread.sp, frame), is_caller }
    }
}
