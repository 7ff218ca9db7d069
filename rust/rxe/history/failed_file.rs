// SPDX-License-Identifier: GPL-2.0

//! The debugfs file that lists what [`Failed`] has kept. [`crate::wire::failed_file`] has its layout.
//!
//! An open file holds a copy, so a slow reader never delays the destruction of a queue.

use super::Failed;
use crate::driver::debugfs::File;
use kernel::{
    new_mutex,
    prelude::*,
    sync::Mutex,
    uaccess::UserSliceWriter, //
};

#[pin_data]
pub(crate) struct FailedFile {
    bytes: KVVec<u8>,
    #[pin]
    position: Mutex<usize>,
}

impl File<Failed> for FailedFile {
    const MODE: u16 = 0o400;

    fn open(failed: &Failed) -> Result<Pin<KBox<Self>>> {
        // Only a task that has been reaped has no pid namespace.
        let bytes = failed.encode(current!().active_pid_ns().ok_or(ESRCH)?)?;
        KBox::pin_init(
            pin_init!(Self { bytes, position <- new_mutex!(0) }),
            GFP_KERNEL,
        )
    }

    fn read(&self, output: &mut UserSliceWriter) -> Result {
        let mut position = self.position.lock();
        let end = position.saturating_add(output.len()).min(self.bytes.len());
        output.write_slice(self.bytes.get(*position..end).unwrap_or_default())?;
        *position = end;
        Ok(())
    }
}
