//! A job object: a program and all that it starts, to be measured and killed as one.

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::process::Child;
use std::ptr::{null, null_mut};
use std::time::Duration;

use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_BREAKAWAY_OK,
    JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JOBOBJECTINFOCLASS, JobObjectBasicAccountingInformation, JobObjectBasicProcessIdList,
    JobObjectExtendedLimitInformation, QueryInformationJobObject, SetInformationJobObject,
    TerminateJobObject,
};
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{
    OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_VM_READ,
};

use super::check;

/// The status of a process that we kill. It is no exception's code, so it never reads as a crash.
const KILLED: u32 = 1;
/// Far more processes than any compiler starts at once.
const MAX_PROCESSES: usize = 256;
/// The unit of Windows' times.
const TICK_NANOSECONDS: u64 = 100;

pub(super) struct Job(OwnedHandle);

/// `JOBOBJECT_BASIC_PROCESS_ID_LIST`, with room for its list.
#[repr(C)]
struct ProcessIds {
    assigned: u32,
    listed: u32,
    ids: [usize; MAX_PROCESSES],
}

impl Job {
    /// A job whose processes die when we do, however we end, and open no dialog when they crash. A
    /// daemon, such as a compiler cache's, may ask to leave the job.
    pub(super) fn new() -> io::Result<Job> {
        // SAFETY: both arguments may be null.
        let job = Job(unsafe { own(CreateJobObjectW(null(), null())) }?);
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
            | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION
            | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
        // SAFETY: the pointer and the size are those of the structure that this class takes.
        check(unsafe {
            SetInformationJobObject(
                job.0.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size_of_val(&limits) as u32,
            )
        })?;
        Ok(job)
    }

    pub(super) fn assign(&self, child: &Child) -> io::Result<()> {
        // SAFETY: both handles are open.
        check(unsafe { AssignProcessToJobObject(self.0.as_raw_handle(), child.as_raw_handle()) })
    }

    pub(super) fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), KILLED) };
    }

    pub(super) fn is_empty(&self) -> bool {
        self.accounts().ActiveProcesses == 0
    }

    /// The CPU time of all the job's processes, live or not. Wine leaves it at zero.
    pub(super) fn cpu_time(&self) -> Duration {
        let accounts = self.accounts();
        let ticks = accounts.TotalUserTime + accounts.TotalKernelTime;
        Duration::from_nanos(ticks as u64 * TICK_NANOSECONDS)
    }

    /// The bytes that the job's processes have resident.
    pub(super) fn memory(&self) -> u64 {
        let mut list = ProcessIds { assigned: 0, listed: 0, ids: [0; MAX_PROCESSES] };
        // SAFETY: `ProcessIds` starts as the structure of this class does.
        unsafe { self.query(JobObjectBasicProcessIdList, &mut list) };
        let access = PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_VM_READ;
        // SAFETY: it takes no pointers, and gives a new handle.
        let open = |&id: &usize| unsafe { own(OpenProcess(access, 0, id as u32)) }.ok();
        let processes = list.ids.iter().take(list.listed as usize).filter_map(open);
        processes.map(|process| working_set(&process)).sum()
    }

    fn accounts(&self) -> JOBOBJECT_BASIC_ACCOUNTING_INFORMATION {
        let mut accounts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        // SAFETY: that is the structure of this class.
        unsafe { self.query(JobObjectBasicAccountingInformation, &mut accounts) };
        accounts
    }

    /// # Safety
    /// `T` must be laid out as the structure that `class` names.
    unsafe fn query<T>(&self, class: JOBOBJECTINFOCLASS, answer: &mut T) {
        let (job, size) = (self.0.as_raw_handle(), size_of::<T>() as u32);
        // SAFETY: the pointer and the size are those of `answer`.
        unsafe {
            QueryInformationJobObject(job, class, (&raw mut *answer).cast(), size, null_mut())
        };
    }
}

/// # Safety
/// `handle` must be null or have no other owner.
unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    check(i32::from(!handle.is_null()))?;
    // SAFETY: the caller's promise.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

fn working_set(process: &OwnedHandle) -> u64 {
    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    let size = size_of_val(&counters) as u32;
    // SAFETY: the pointer and the size are those of `counters`.
    unsafe { K32GetProcessMemoryInfo(process.as_raw_handle(), &raw mut counters, size) };
    counters.WorkingSetSize as u64
}
