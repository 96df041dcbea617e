//! As much of COM as DXC's library needs: identifiers, wide strings, and counted objects whose
//! methods are called by their position. DXC imitates all of it on Linux and macOS.

use std::ffi::c_void;
use std::ptr::{NonNull, null_mut};

/// A failed call's HRESULT.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Hresult(pub i32);

impl Hresult {
    pub const NULL_POINTER: Hresult = Hresult(0x8000_4003_u32 as i32);
    pub const OUT_OF_MEMORY: Hresult = Hresult(0x8007_000e_u32 as i32);
    pub const INVALID_ARGUMENT: Hresult = Hresult(0x8007_0057_u32 as i32);

    pub fn check(status: i32) -> Result<(), Hresult> {
        if status < 0 { Err(Hresult(status)) } else { Ok(()) }
    }
}

#[repr(C)]
pub(super) struct Guid(u32, u16, u16, [u8; 8]);

impl Guid {
    /// A GUID from its digits, in the order in which they are written.
    pub const fn new(digits: u128) -> Guid {
        let tail = (digits as u64).to_be_bytes();
        Guid((digits >> 96) as u32, (digits >> 80) as u16, (digits >> 64) as u16, tail)
    }
}

/// C's `wchar_t`, which holds UTF-16 on Windows and UTF-32 elsewhere.
#[cfg(windows)]
pub(super) type WideChar = u16;
#[cfg(not(windows))]
pub(super) type WideChar = u32;

/// A text as a wide string, with the zero that ends it.
pub(super) fn wide(text: &str) -> Vec<WideChar> {
    #[cfg(windows)]
    let units = text.encode_utf16();
    #[cfg(not(windows))]
    let units = text.chars().map(u32::from);
    units.chain([0]).collect()
}

/// An array of wide strings, as `argv` is.
pub(super) struct WideArray {
    pointers: Vec<*const WideChar>,
    _strings: Vec<Vec<WideChar>>,
}

impl WideArray {
    pub fn new(words: &[String]) -> WideArray {
        let strings: Vec<_> = words.iter().map(|word| wide(word)).collect();
        WideArray {
            pointers: strings.iter().map(|word| word.as_ptr()).collect(),
            _strings: strings,
        }
    }

    pub fn as_ptr(&self) -> *const *const WideChar {
        self.pointers.as_ptr()
    }

    pub fn count(&self) -> u32 {
        self.pointers.len() as u32
    }
}

/// Where an interface's own methods start in its table, after those of `IUnknown`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Vtable {
    Standard = 3,
    /// Older builds for Linux and macOS give `IUnknown` a virtual destructor, which takes two slots.
    WithDestructors = 5,
}

const QUERY_INTERFACE: usize = 0;
const RELEASE: usize = 2;

/// One counted reference to an object.
pub(super) struct Object {
    pointer: NonNull<c_void>,
    vtable: Vtable,
}

/// `call!(object, INDEX, (arguments) -> Type)` calls the method that the object's interface
/// declares at `INDEX`, counting from the first after `IUnknown`'s. It is unsafe: the arguments
/// must have the types that the interface declares.
macro_rules! call {
    ($object:expr, $index:expr, ($($argument:expr),*) -> $result:ty) => {{
        let object: &$crate::dxc::com::Object = &$object;
        let method: unsafe extern "system" fn(
            *mut std::ffi::c_void $(, call!(@infer $argument))*
        ) -> $result = object.method($index);
        method(object.as_ptr() $(, $argument)*)
    }};
    (@infer $argument:expr) => { _ };
}
pub(super) use call;

impl Object {
    /// Takes the reference that `give` stores through its argument.
    ///
    /// # Safety
    /// On success, `give` must store null or an object with this kind of table.
    pub unsafe fn receive(
        vtable: Vtable,
        give: impl FnOnce(*mut *mut c_void) -> i32,
    ) -> Result<Object, Hresult> {
        let mut pointer = null_mut();
        Hresult::check(give(&raw mut pointer))?;
        Ok(Object { pointer: NonNull::new(pointer).ok_or(Hresult::NULL_POINTER)?, vtable })
    }

    pub fn as_ptr(&self) -> *mut c_void {
        self.pointer.as_ptr()
    }

    /// # Safety
    /// `F` must be the type of a pointer to the method at `index`.
    pub unsafe fn method<F: Copy>(&self, index: usize) -> F {
        unsafe { self.slot(self.vtable as usize + index) }
    }

    unsafe fn slot<F: Copy>(&self, slot: usize) -> F {
        unsafe { self.pointer.cast::<*const F>().read().add(slot).read() }
    }

    /// The same object as another interface.
    pub fn query(&self, interface: &Guid) -> Result<Object, Hresult> {
        type Query = unsafe extern "system" fn(*mut c_void, &Guid, *mut *mut c_void) -> i32;
        // SAFETY: every interface starts with this method.
        unsafe {
            let query: Query = self.slot(QUERY_INTERFACE);
            Object::receive(self.vtable, |out| query(self.as_ptr(), interface, out))
        }
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: every interface has this method, and the reference is ours to give up.
        unsafe {
            self.slot::<unsafe extern "system" fn(*mut c_void) -> u32>(RELEASE)(self.as_ptr())
        };
    }
}
