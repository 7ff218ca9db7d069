// SPDX-License-Identifier: GPL-2.0

//! Debugfs files with state for each `open`, which `kernel::debugfs` does not offer.

use crate::bindings;
use core::{
    marker::PhantomData,
    ptr, //
};
use kernel::{
    error::from_result,
    module::this_module,
    prelude::*,
    sync::Arc,
    types::ForeignOwnable,
    uaccess::{
        UserSlice,
        UserSliceReader,
        UserSliceWriter, //
    },
};

/// An open file of a directory whose files share an `S`.
///
/// It has no offset, and threads that share it call these at the same time.
pub(crate) trait File<S>: Send + Sync + Sized + 'static {
    /// Its permissions.
    const MODE: u16;

    fn open(shared: &S) -> Result<Pin<KBox<Self>>>;

    /// Takes all of `input`.
    fn write(&self, _input: UserSliceReader) -> Result {
        Err(EINVAL)
    }

    /// The reader gets what is written to `output`.
    fn read(&self, output: &mut UserSliceWriter) -> Result;
}

/// A directory whose files only root with `CAP_NET_ADMIN` can open.
///
/// Dropping it waits for calls in progress. A file that is still open then gives `EIO`, and keeps
/// its state and the module until it is closed.
///
/// # Invariants
///
/// `dentry` came from `debugfs_create_dir`, and so may be an error, which debugfs ignores.
pub(crate) struct Directory<S> {
    dentry: *mut bindings::dentry,
    shared: Arc<S>,
}

// SAFETY: Any thread may remove a debugfs entry, and drop such an `Arc`.
unsafe impl<S: Send + Sync> Send for Directory<S> {}
// SAFETY: There are no methods on `&Directory`.
unsafe impl<S: Send + Sync> Sync for Directory<S> {}

impl<S: Send + Sync + 'static> Directory<S> {
    pub(crate) fn new(name: &CStr, shared: Arc<S>) -> Self {
        // SAFETY: The name is a C string, which debugfs copies.
        let dentry = unsafe { bindings::debugfs_create_dir(name.as_char_ptr(), ptr::null_mut()) };
        // INVARIANT: `dentry` was created just above.
        Self { dentry, shared }
    }

    pub(crate) fn with<T: File<S>>(self, name: &CStr) -> Self {
        // SAFETY: By the invariant debugfs made `dentry`, and it copies the name. The operations
        // are static in the module, which their `owner` keeps loaded while the file is open.
        unsafe {
            bindings::debugfs_create_file_full(
                name.as_char_ptr(),
                T::MODE,
                self.dentry,
                ptr::null_mut(),
                Arc::as_ptr(&self.shared).cast(),
                Adapter::<S, T>::OPERATIONS,
            )
        };
        self
    }
}

impl<S> Drop for Directory<S> {
    fn drop(&mut self) {
        // SAFETY: By the invariant debugfs made `dentry`, and only this removes it.
        unsafe { bindings::debugfs_remove(self.dentry) };
    }
}

struct Adapter<S, T>(PhantomData<(S, T)>);

impl<S: Sync, T: File<S>> Adapter<S, T> {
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
            // SAFETY: `with` gave the file this pointer. The directory holds what it points to until
            // it has removed the file, which waits for this call.
            let state = T::open(unsafe { &*bindings::debugfs_get_aux(file).cast::<S>() })?;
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
        sync::atomic::{
            Atomic,
            Relaxed, //
        },
    };

    static OPEN: Atomic<i32> = Atomic::new(0);

    struct Counted;

    impl File<()> for Counted {
        const MODE: u16 = 0o400;

        fn open((): &()) -> Result<Pin<KBox<Self>>> {
            OPEN.add(1, Relaxed);
            Ok(KBox::pin(Self, GFP_KERNEL)?)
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
        let shared = Arc::new((), GFP_KERNEL)?;
        let entry = Directory::new(c"rdma_rxe_info_test", shared).with::<Counted>(c"file");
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
