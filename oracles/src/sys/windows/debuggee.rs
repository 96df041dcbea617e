//! Reads a process that is stopped at a debug event.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::File;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::AsRawHandle;
use std::path::PathBuf;
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::Storage::FileSystem::GetFinalPathNameByHandleW;
use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::Threading::{ResumeThread, SuspendThread};

use crate::sys::{Address, Tracing, pe};

/// The longest path that Windows allows, in UTF-16 units.
const MAX_PATH_LENGTH: usize = 1 << 15;

pub(super) struct Debuggee {
    /// Windows closes this handle, and those of the threads.
    pub(super) process: HANDLE,
    pub(super) threads: HashMap<u32, HANDLE>,
    /// The modules, by their base addresses.
    pub(super) modules: BTreeMap<u64, Loaded>,
    /// The loader stops for a debugger once, and in a 32-bit process once more with another code.
    pub(super) loader_breakpoints: Vec<i32>,
    /// The last text that the process has passed to `OutputDebugString`.
    pub(super) debug_string: Vec<u8>,
}

/// A module, which is opened only if a stack passes through it.
pub(super) struct Loaded {
    file: File,
    module: OnceCell<Option<pe::Module>>,
}

impl From<File> for Loaded {
    fn from(file: File) -> Loaded {
        Loaded { file, module: OnceCell::new() }
    }
}

impl Debuggee {
    /// `address` is the instruction that raised the exception. Only x64 code gives more than that.
    pub(super) fn stack(&self, thread: u32, address: u64, tracing: Tracing) -> Vec<Address> {
        let thread = self.threads.get(&thread).filter(|_| tracing != Tracing::Site);
        pe::stack(self, address, thread.copied().and_then(registers).map(|(_, all)| all))
    }

    /// The stack of a thread that no event has stopped.
    pub(super) fn running_stack(&self, thread: HANDLE) -> Option<Vec<Address>> {
        // SAFETY: the handle is open.
        unsafe { SuspendThread(thread) };
        let stack = registers(thread).map(|(address, all)| pe::stack(self, address, Some(all)));
        // SAFETY: the handle is open.
        unsafe { ResumeThread(thread) };
        stack
    }
}

impl pe::Memory for Debuggee {
    fn read(&self, address: u64, into: &mut [u8]) -> bool {
        let (start, size) = (into.as_mut_ptr().cast(), into.len());
        // SAFETY: the pointer and the size are those of `into`.
        unsafe { ReadProcessMemory(self.process, address as _, start, size, null_mut()) != 0 }
    }

    fn module_before(&self, address: u64) -> Option<&pe::Module> {
        let (&base, loaded) = self.modules.range(..=address).next_back()?;
        loaded.module.get_or_init(|| pe::Module::open(base, path_of(&loaded.file)?)).as_ref()
    }
}

fn path_of(file: &File) -> Option<PathBuf> {
    let (file, mut path) = (file.as_raw_handle(), vec![0; MAX_PATH_LENGTH]);
    // SAFETY: the pointer and the length are those of `path`.
    let length =
        unsafe { GetFinalPathNameByHandleW(file, path.as_mut_ptr(), path.len() as u32, 0) };
    Some(OsString::from_wide(path.get(..length as usize)?).into())
}

/// The address of a stopped thread's instruction, and its other registers.
#[cfg(target_arch = "x86_64")]
fn registers(thread: HANDLE) -> Option<(u64, pe::Registers)> {
    use windows_sys::Win32::System::Diagnostics::Debug::{
        CONTEXT, CONTEXT_CONTROL_AMD64, CONTEXT_INTEGER_AMD64, GetThreadContext,
    };

    /// Windows demands this alignment, which the bindings leave out.
    #[repr(align(16))]
    struct Aligned(CONTEXT);

    let mut aligned = Aligned(CONTEXT::default());
    let cpu = &mut aligned.0;
    cpu.ContextFlags = CONTEXT_CONTROL_AMD64 | CONTEXT_INTEGER_AMD64;
    // SAFETY: the pointer is to a live, aligned local.
    (unsafe { GetThreadContext(thread, cpu) } != 0).then_some((
        cpu.Rip,
        [
            cpu.Rax, cpu.Rcx, cpu.Rdx, cpu.Rbx, cpu.Rsp, cpu.Rbp, cpu.Rsi, cpu.Rdi, cpu.R8, cpu.R9,
            cpu.R10, cpu.R11, cpu.R12, cpu.R13, cpu.R14, cpu.R15,
        ],
    ))
}

#[cfg(not(target_arch = "x86_64"))]
fn registers(_: HANDLE) -> Option<(u64, pe::Registers)> {
    None
}
