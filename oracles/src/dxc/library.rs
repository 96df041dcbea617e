//! A loaded dxcompiler library, behind safe functions. Knows nothing of command lines.
//!
//! It uses the oldest interfaces that do each job, as DXC's own programs do, so that old forks
//! work too. Identifiers and the positions of methods are those of DXC's `dxcapi.h`.

use std::ffi::{CStr, c_char, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use super::com::{Guid, Hresult, Object, Vtable, WideArray, WideChar, call, wide};

mod class {
    use super::Guid;

    pub const ASSEMBLER: Guid = Guid::new(0xd728db68_f903_4f80_94cd_dccf76ec7151);
    pub const COMPILER: Guid = Guid::new(0x73e22d93_e6ce_47f3_b5bf_f0664f39c1b0);
    pub const LIBRARY: Guid = Guid::new(0x6245d6af_66e0_48fd_80b4_4d271796748c);
    pub const OPTIMIZER: Guid = Guid::new(0xae2cd79f_cc22_453f_9b6b_b124e7a5204c);
    pub const VALIDATOR: Guid = Guid::new(0x8ca3e215_f728_4cf3_8cdd_88af917587a1);
}

mod interface {
    use super::Guid;

    pub const ASSEMBLER: Guid = Guid::new(0x091f7a26_1c1f_4948_904b_e6e3a8a771d5);
    pub const BLOB: Guid = Guid::new(0x8ba5fb08_5195_40e2_ac58_0d989c3a0102);
    pub const COMPILER: Guid = Guid::new(0x8c210bf3_011f_4422_8d70_6f9acb8db617);
    pub const COMPILER_2: Guid = Guid::new(0xa005a9d9_b8bb_4594_b5c9_0e633bec4d37);
    pub const LIBRARY: Guid = Guid::new(0xe5204dc7_d18c_4c3c_bdfb_851673980fe7);
    pub const OPTIMIZER: Guid = Guid::new(0x25740e2e_9cba_401b_9119_4fb42f39f270);
    pub const RESULT: Guid = Guid::new(0x58346cda_dde7_4497_9461_6f87af5e0659);
    pub const VALIDATOR: Guid = Guid::new(0xa6e82bd2_1fd7_4826_9811_2857e797f49a);
    pub const VERSION_INFO: Guid = Guid::new(0xb04f5b50_2059_4f12_a8ff_a1e0cde1cc7e);
    pub const VERSION_INFO_2: Guid = Guid::new(0xfb6904c4_42f0_4b62_9c46_983af7da7c83);
    pub const VERSION_INFO_3: Guid = Guid::new(0x5e13e843_9d25_473c_9ad2_03b2d0b44b1e);
}

/// Each method's index in its interface, after the methods of `IUnknown`.
mod method {
    // IDxcBlob
    pub const GET_BUFFER_POINTER: usize = 0;
    pub const GET_BUFFER_SIZE: usize = 1;
    // IDxcLibrary
    pub const CREATE_BLOB_FROM_FILE: usize = 2;
    pub const CREATE_INCLUDE_HANDLER: usize = 6;
    pub const GET_BLOB_AS_UTF8: usize = 8;
    // IDxcOperationResult, and IDxcResult after it
    pub const GET_STATUS: usize = 0;
    pub const GET_RESULT: usize = 1;
    pub const GET_ERROR_BUFFER: usize = 2;
    pub const GET_OUTPUT: usize = 4;
    // IDxcCompiler, and IDxcCompiler2 after it
    pub const COMPILE: usize = 0;
    pub const PREPROCESS: usize = 1;
    pub const DISASSEMBLE: usize = 2;
    pub const COMPILE_WITH_DEBUG: usize = 3;
    // IDxcAssembler
    pub const ASSEMBLE_TO_CONTAINER: usize = 0;
    // IDxcValidator
    pub const VALIDATE: usize = 0;
    // IDxcOptimizer
    pub const RUN_OPTIMIZER: usize = 2;
    // IDxcVersionInfo, and IDxcVersionInfo2 after it
    pub const GET_VERSION: usize = 0;
    pub const GET_COMMIT_INFO: usize = 2;
    // IDxcVersionInfo3
    pub const GET_CUSTOM_VERSION_STRING: usize = 0;
}

/// Lets the validator sign the container that it is given.
const VALIDATE_IN_PLACE: u32 = 1;

type CreateInstance = unsafe extern "system" fn(&Guid, &Guid, *mut *mut c_void) -> i32;

pub(super) struct Library {
    create_instance: CreateInstance,
    vtable: Vtable,
    /// The file's name, which `--version` prints.
    pub name: String,
}

pub(super) struct Blob(Object);

/// An `IDxcOperationResult`.
pub(super) struct Operation {
    pub status: i32,
    pub errors: String,
    pub result: Option<Blob>,
    object: Object,
}

/// What a compilation makes besides its result, with the values of `DXC_OUT_KIND`.
#[derive(Clone, Copy)]
pub(super) enum Extra {
    Pdb = 3,
    Hash = 4,
    Reflection = 8,
    RootSignature = 9,
}

pub(super) struct Compilation<'a> {
    pub source: &'a Blob,
    pub name: &'a str,
    pub entry: &'a str,
    pub profile: &'a str,
    pub args: &'a [String],
    /// Whether debug information is wanted apart from the container, as with `-Fd`.
    pub has_pdb: bool,
}

impl Blob {
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: a blob owns its buffer for as long as it lives.
        unsafe {
            match call!(self.0, method::GET_BUFFER_SIZE, () -> usize) {
                0 => &[],
                size => {
                    let start = call!(self.0, method::GET_BUFFER_POINTER, () -> *const u8);
                    std::slice::from_raw_parts(start, size)
                }
            }
        }
    }
}

// SAFETY, for all the calls below: each passes the types that `dxcapi.h` declares for its method,
// and every string and array outlives the call.
impl Library {
    /// Loads the library, which stays loaded until the process ends.
    pub fn load(path: &Path) -> Result<Library, String> {
        let explain = |error: libloading::Error| match std::error::Error::source(&error) {
            Some(cause) => cause.to_string(),
            None => error.to_string(),
        };
        let module = unsafe { libloading::Library::new(path) }.map_err(explain)?;
        let create_instance = *unsafe { module.get::<CreateInstance>("DxcCreateInstance") }
            .map_err(|_| "it has no function DxcCreateInstance, so it is not DXC")?;
        std::mem::forget(module);
        let name = path.file_name().unwrap_or_default().display().to_string();
        let mut library = Library { create_instance, vtable: Vtable::Standard, name };
        library.vtable = library.find_vtable().map_err(|Hresult(status)| {
            format!("it does not give DXC's compiler (error code {status:#010x})")
        })?;
        Ok(library)
    }

    /// Finds the library's kind of method table. The slot of `GetVersion` holds a destructor in one
    /// kind. Calling that on an object never used again is harmless, and gives no version.
    fn find_vtable(&self) -> Result<Vtable, Hresult> {
        let info = self.create(&class::COMPILER, &interface::VERSION_INFO)?;
        let (major, _) = version_of(&std::mem::ManuallyDrop::new(info));
        Ok(if major == 0 { Vtable::WithDestructors } else { Vtable::Standard })
    }

    fn create(&self, class: &Guid, interface: &Guid) -> Result<Object, Hresult> {
        unsafe { self.receive(|out| (self.create_instance)(class, interface, out)) }
    }

    unsafe fn receive(
        &self,
        give: impl FnOnce(*mut *mut c_void) -> i32,
    ) -> Result<Object, Hresult> {
        unsafe { Object::receive(self.vtable, give) }
    }

    /// Has the library read a file, since it also decides on the encoding.
    pub fn read(&self, path: &str) -> Result<Blob, Hresult> {
        let (utilities, path) = (self.create(&class::LIBRARY, &interface::LIBRARY)?, wide(path));
        let (path, any_encoding) = (path.as_ptr(), null_mut::<u32>());
        unsafe {
            self.receive(|out| {
                call!(utilities, method::CREATE_BLOB_FROM_FILE, (path, any_encoding, out) -> i32)
            })
        }
        .map(Blob)
    }

    pub fn text(&self, blob: &Blob) -> Result<String, Hresult> {
        if blob.bytes().is_empty() {
            return Ok(String::new());
        }
        let (utilities, blob) =
            (self.create(&class::LIBRARY, &interface::LIBRARY)?, blob.0.as_ptr());
        let converted = Blob(unsafe {
            self.receive(|out| call!(utilities, method::GET_BLOB_AS_UTF8, (blob, out) -> i32))?
        });
        Ok(String::from_utf8_lossy(converted.bytes()).trim_end_matches('\0').to_owned())
    }

    fn include_handler(&self) -> Result<Object, Hresult> {
        let utilities = self.create(&class::LIBRARY, &interface::LIBRARY)?;
        unsafe {
            self.receive(|out| call!(utilities, method::CREATE_INCLUDE_HANDLER, (out) -> i32))
        }
    }

    unsafe fn operation(
        &self,
        start: impl FnOnce(*mut *mut c_void) -> i32,
    ) -> Result<Operation, Hresult> {
        unsafe {
            let object = self.receive(start)?;
            let mut status = 0;
            Hresult::check(call!(object, method::GET_STATUS, (&raw mut status) -> i32))?;
            let blob =
                |index| self.receive(|out| call!(object, index, (out) -> i32)).ok().map(Blob);
            let errors = blob(method::GET_ERROR_BUFFER).map(|errors| self.text(&errors));
            let errors = errors.transpose()?.unwrap_or_default();
            Ok(Operation { status, errors, result: blob(method::GET_RESULT), object })
        }
    }

    pub fn compile(&self, compilation: &Compilation) -> Result<Operation, Hresult> {
        let Compilation { source, name, entry, profile, args, has_pdb } = *compilation;
        let interface = if has_pdb { interface::COMPILER_2 } else { interface::COMPILER };
        let compiler = self.create(&class::COMPILER, &interface)?;
        let (handler, args) = (self.include_handler()?, WideArray::new(args));
        let strings = [name, entry, profile].map(wide);
        let [name, entry, profile] = strings.each_ref().map(|string| string.as_ptr());
        let (source, includes, defines) = (source.0.as_ptr(), handler.as_ptr(), null::<c_void>());
        let (count, args) = (args.count(), args.as_ptr());
        unsafe {
            self.operation(|out| {
                if !has_pdb {
                    return call!(compiler, method::COMPILE, (
                        source, name, entry, profile, args, count, defines, 0_u32, includes, out
                    ) -> i32);
                }
                // The PDB is among the extras too, so this reference to it is dropped.
                let (mut status, no_name) = (0, null_mut::<*mut WideChar>());
                drop(self.receive(|pdb| {
                    status = call!(compiler, method::COMPILE_WITH_DEBUG, (
                        source, name, entry, profile, args, count, defines, 0_u32, includes, out,
                        no_name, pdb
                    ) -> i32);
                    status
                }));
                status
            })
        }
    }

    pub fn preprocess(
        &self,
        source: &Blob,
        name: &str,
        args: &[String],
    ) -> Result<Operation, Hresult> {
        let compiler = self.create(&class::COMPILER, &interface::COMPILER)?;
        let (handler, name, args) = (self.include_handler()?, wide(name), WideArray::new(args));
        let (source, includes, defines) = (source.0.as_ptr(), handler.as_ptr(), null::<c_void>());
        let (name, count, args) = (name.as_ptr(), args.count(), args.as_ptr());
        unsafe {
            self.operation(|out| {
                call!(compiler, method::PREPROCESS, (
                    source, name, args, count, defines, 0_u32, includes, out
                ) -> i32)
            })
        }
    }

    /// An extra output, with the name that the library has for it.
    pub fn extra(&self, operation: &Operation, kind: Extra) -> Option<(Blob, String)> {
        let result = operation.object.query(&interface::RESULT).ok()?;
        let (kind, mut name) = (kind as u32, None);
        let blob = unsafe {
            self.receive(|out| {
                let mut status = 0;
                let named = self.receive(|name| {
                    status = call!(result, method::GET_OUTPUT, (kind, &interface::BLOB, out, name) -> i32);
                    status
                });
                name = named.ok().and_then(|name| self.text(&Blob(name)).ok());
                status
            })
        };
        Some((Blob(blob.ok()?), name.unwrap_or_default()))
    }

    /// The listing of a DXIL container or of bitcode.
    pub fn disassemble(&self, program: &Blob) -> Result<String, Hresult> {
        let compiler = self.create(&class::COMPILER, &interface::COMPILER)?;
        let program = program.0.as_ptr();
        let text = unsafe {
            self.receive(|out| call!(compiler, method::DISASSEMBLE, (program, out) -> i32))?
        };
        self.text(&Blob(text))
    }

    /// Makes a container of DXIL text or bitcode.
    pub fn assemble(&self, module: &Blob) -> Result<Operation, Hresult> {
        let assembler = self.create(&class::ASSEMBLER, &interface::ASSEMBLER)?;
        let module = module.0.as_ptr();
        unsafe {
            self.operation(
                |out| call!(assembler, method::ASSEMBLE_TO_CONTAINER, (module, out) -> i32),
            )
        }
    }

    /// Signs the container if it is valid.
    pub fn validate(&self, container: &mut Blob) -> Result<Operation, Hresult> {
        let validator = self.create(&class::VALIDATOR, &interface::VALIDATOR)?;
        let container = container.0.as_ptr();
        unsafe {
            self.operation(|out| {
                call!(validator, method::VALIDATE, (container, VALIDATE_IN_PLACE, out) -> i32)
            })
        }
    }

    /// Runs passes on a module in any form. Gives its bitcode, and what the passes printed.
    pub fn optimise(&self, module: &Blob, passes: &[String]) -> Result<(Blob, String), Hresult> {
        let optimiser = self.create(&class::OPTIMIZER, &interface::OPTIMIZER)?;
        let (module, passes) = (module.0.as_ptr(), WideArray::new(passes));
        let (count, passes) = (passes.count(), passes.as_ptr());
        let mut printed = None;
        let bitcode = unsafe {
            self.receive(|out| {
                let mut status = 0;
                let text = self.receive(|text| {
                    status = call!(optimiser, method::RUN_OPTIMIZER, (module, passes, count, out, text) -> i32);
                    status
                });
                printed = text.ok().map(Blob);
                status
            })?
        };
        let printed = printed.map(|text| self.text(&text)).transpose()?;
        Ok((Blob(bitcode), printed.unwrap_or_default()))
    }

    /// The library's version, such as `1.8(4739-d9a5e97d)(1.8.2407.7)`, as far as it is known.
    pub fn version(&self) -> Result<String, Hresult> {
        let info = self.create(&class::COMPILER, &interface::VERSION_INFO)?;
        let (major, minor) = version_of(&info);
        let mut version = format!("{major}.{minor}");
        // The two short strings are not freed, since the way to do so differs between systems.
        let read = |text: *const c_char| {
            (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy())
        };
        let (mut commits, mut hash, mut custom) = (0_u32, null(), null());
        if let Ok(info) = info.query(&interface::VERSION_INFO_2) {
            unsafe {
                call!(info, method::GET_COMMIT_INFO, (&raw mut commits, &raw mut hash) -> i32)
            };
        }
        if let Ok(info) = info.query(&interface::VERSION_INFO_3) {
            unsafe { call!(info, method::GET_CUSTOM_VERSION_STRING, (&raw mut custom) -> i32) };
        }
        version.extend(read(hash).map(|hash| format!("({commits}-{hash})")));
        version.extend(read(custom).map(|custom| format!("({custom})")));
        Ok(version)
    }
}

fn version_of(info: &Object) -> (u32, u32) {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: the object is an `IDxcVersionInfo`, whose method takes two pointers to 32 bits.
    unsafe { call!(info, method::GET_VERSION, (&raw mut major, &raw mut minor) -> i32) };
    (major, minor)
}
