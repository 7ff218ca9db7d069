// SPDX-License-Identifier: GPL-2.0

//! A debugfs file with state for each `open`, which `kernel::debugfs` does not offer.

use crate::bindings;
use core::{marker::PhantomData, ptr};
use kernel::{
    error::from_result,
    module::this_module,
    prelude::*,
    types::ForeignOwnable,
    uaccess::{UserSlice, UserSliceReader, UserSliceWriter},
};

/// An open file. It has no offset, and threads that share it call these at the same time.
pub(crate) trait File: Send + Sync + Sized + 'static {
    fn open() -> Result<Pin<KBox<Self>>>;

    /// Takes all of `input`.
    fn write(&self, input: UserSliceReader) -> Result;

    /// The reader gets what is written to `output`.
    fn read(&self, output: &mut UserSliceWriter) -> Result;
}

/// A directory that holds one file, which only root with `CAP_NET_ADMIN` can open.
///
/// Dropping it waits for calls in progress. A file that is still open then gives `EIO`, and keeps
/// its state and the module until it is closed.
///
/// # Invariants
///
/// `directory` came from `debugfs_create_dir`, and so may be an error, which debugfs ignores.
pub(crate) struct Entry {
    directory: *mut bindings::dentry,
}

// SAFETY: Any thread may remove a debugfs entry.
unsafe impl Send for Entry {}
// SAFETY: There are no methods on `&Entry`.
unsafe impl Sync for Entry {}

impl Entry {
    pub(crate) fn new<T: File>(directory: &CStr, name: &CStr) -> Self {
        // SAFETY: The names are C strings, which debugfs copies. The operations are static in the
        // module, which their `owner` keeps loaded while the file is open.
        let directory = unsafe {
            let directory = bindings::debugfs_create_dir(directory.as_char_ptr(), ptr::null_mut());
            bindings::debugfs_create_file_full(
                name.as_char_ptr(),
                0o600,
                directory,
                ptr::null_mut(),
                ptr::null(),
                Adapter::<T>::OPERATIONS,
            );
            directory
        };
        // INVARIANT: `directory` was created just above.
        Self { directory }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        // SAFETY: By the invariant debugfs made `directory`, and only this removes it.
        unsafe { bindings::debugfs_remove(self.directory) };
    }
}

struct Adapter<T>(PhantomData<T>);

impl<T: File> Adapter<T> {
    const OPERATIONS: &'static bindings::file_operations = &bindings::file_operations {
        owner: this_module::<crate::LocalModule>().as_ptr(),
        open: Some(Self::open),
        read: Some(Self::read),
        write: Some(Self::write),
        release: Some(Self::release),
        ..pin_init::zeroed()
    };

    /// # Safety
    ///
    /// Only for the VFS to call, with a file that it is opening.
    unsafe extern "C" fn open(inode: *mut bindings::inode, file: *mut bindings::file) -> c_int {
        from_result(|| {
            // A module that fails to load is freed even if an open file pins it.
            // SAFETY: There are no preconditions.
            if unsafe { bindings::this_module_is_coming() } {
                return Err(ENOENT);
            }
            // SAFETY: `capable` has no preconditions.
            if !unsafe { bindings::capable(bindings::CAP_NET_ADMIN as c_int) } {
                return Err(EPERM);
            }
            let state = T::open()?;
            // SAFETY: Nothing else can reach `file` yet. `stream_open` cannot fail.
            unsafe {
                (*file).private_data = state.into_foreign();
                Ok(bindings::stream_open(inode, file))
            }
        })
    }

    /// # Safety
    ///
    /// Only for the VFS to call, with a file that `open` has accepted.
    unsafe extern "C" fn read(
        file: *mut bindings::file,
        buffer: *mut c_char,
        length: usize,
        _offset: *mut bindings::loff_t,
    ) -> isize {
        // SAFETY: `open` stored the box, and `release` cannot run during this call.
        let state = unsafe { Pin::<KBox<T>>::borrow((*file).private_data) };
        let mut output = UserSlice::new(UserPtr::from_ptr(buffer.cast()), length).writer();
        match state.read(&mut output) {
            Ok(()) => length.saturating_sub(output.len()) as isize,
            Err(error) => error.to_errno() as isize,
        }
    }

    /// # Safety
    ///
    /// Only for the VFS to call, with a file that `open` has accepted.
    unsafe extern "C" fn write(
        file: *mut bindings::file,
        buffer: *const c_char,
        length: usize,
        _offset: *mut bindings::loff_t,
    ) -> isize {
        // SAFETY: `open` stored the box, and `release` cannot run during this call.
        let state = unsafe { Pin::<KBox<T>>::borrow((*file).private_data) };
        let input = UserSlice::new(UserPtr::from_ptr(buffer.cast_mut().cast()), length).reader();
        match state.write(input) {
            Ok(()) => length as isize,
            Err(error) => error.to_errno() as isize,
        }
    }

    /// # Safety
    ///
    /// Only for the VFS to call, as the last use of a file that `open` has accepted.
    unsafe extern "C" fn release(_inode: *mut bindings::inode, file: *mut bindings::file) -> c_int {
        // SAFETY: `open` stored the box, and no borrow of it remains.
        drop(unsafe { Pin::<KBox<T>>::from_foreign((*file).private_data) });
        0
    }
}

#[kunit_tests(rdma_rxe_info_debugfs)]
mod tests {
    use super::*;
    use kernel::{
        error::from_err_ptr,
        sync::atomic::{Atomic, Relaxed},
    };

    static OPEN: Atomic<i32> = Atomic::new(0);

    struct Counted;

    impl File for Counted {
        fn open() -> Result<Pin<KBox<Self>>> {
            OPEN.add(1, Relaxed);
            Ok(KBox::pin(Self, GFP_KERNEL)?)
        }

        fn write(&self, _: UserSliceReader) -> Result {
            Err(EINVAL)
        }

        fn read(&self, _: &mut UserSliceWriter) -> Result {
            Err(EINVAL)
        }
    }

    impl Drop for Counted {
        fn drop(&mut self) {
            OPEN.add(-1, Relaxed);
        }
    }

    #[test]
    fn an_open_file_outlives_its_entry() -> Result {
        let entry = Entry::new::<Counted>(c"rdma_rxe_info_test", c"file");
        // SAFETY: The path is a C string.
        let file = unsafe { bindings::debugfs_open(c"rdma_rxe_info_test/file".as_char_ptr()) };
        let file = from_err_ptr(file)?;
        drop(entry);
        // Operations that had been freed with the entry would be overwritten by this.
        let reused = KBox::new([0u8; size_of::<bindings::file_operations>()], GFP_KERNEL);
        let before = OPEN.load(Relaxed);
        // SAFETY: The reference is ours, and no lock is held.
        unsafe { bindings::__fput_sync(file) };
        assert!(reused.is_ok());
        assert_eq!((before, OPEN.load(Relaxed)), (1, 0));
        Ok(())
    }
}
