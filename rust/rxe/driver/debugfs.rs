// SPDX-License-Identifier: GPL-2.0

//! A debugfs file with state for each `open`, which `kernel::debugfs` does not offer.

use crate::bindings;
use core::{marker::PhantomData, ptr};
use kernel::{
    error::from_result,
    prelude::*,
    types::ForeignOwnable,
    uaccess::{UserSlice, UserSliceReader, UserSliceWriter},
};

/// An open file. It has no offset, and threads that share it call these at the same time.
pub(crate) trait File: Send + Sync + Sized + 'static {
    fn open() -> Result<Pin<KBox<Self>>>;

    /// Takes all of `input`.
    fn write(&self, input: UserSliceReader) -> Result;

    /// Returns the number of bytes given to `output`.
    fn read(&self, output: UserSliceWriter) -> Result<usize>;
}

/// A directory that holds one file, which only root with `CAP_NET_ADMIN` can open.
///
/// # Invariants
///
/// `directory` came from `debugfs_create_dir`, and so may be an error, which debugfs ignores.
pub(crate) struct Entry {
    directory: *mut bindings::dentry,
    _operations: KBox<bindings::file_operations>,
}

// SAFETY: Any thread may remove a debugfs entry, and the operations are never written again.
unsafe impl Send for Entry {}
// SAFETY: There are no methods on `&Entry`.
unsafe impl Sync for Entry {}

impl Entry {
    pub(crate) fn new<T: File>(
        module: &'static ThisModule,
        directory: &CStr,
        name: &CStr,
    ) -> Result<Self> {
        let operations = KBox::new(
            bindings::file_operations {
                owner: module.as_ptr(),
                open: Some(Adapter::<T>::open),
                read: Some(Adapter::<T>::read),
                write: Some(Adapter::<T>::write),
                release: Some(Adapter::<T>::release),
                ..Default::default()
            },
            GFP_KERNEL,
        )?;
        // SAFETY: The names are C strings, which debugfs copies. `operations` lives until the
        // module is unloaded, which `owner` prevents while the file is open.
        let directory = unsafe {
            let directory = bindings::debugfs_create_dir(directory.as_char_ptr(), ptr::null_mut());
            bindings::debugfs_create_file_full(
                name.as_char_ptr(),
                0o600,
                directory,
                ptr::null_mut(),
                ptr::null(),
                &*operations,
            );
            directory
        };
        // INVARIANT: `directory` was created just above.
        Ok(Self {
            directory,
            _operations: operations,
        })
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
    /// # Safety
    ///
    /// Only for the VFS to call, with a file that it is opening.
    unsafe extern "C" fn open(inode: *mut bindings::inode, file: *mut bindings::file) -> c_int {
        from_result(|| {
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
        let output = UserSlice::new(UserPtr::from_ptr(buffer.cast()), length).writer();
        match state.read(output) {
            Ok(length) => length as isize,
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
