// SPDX-License-Identifier: GPL-2.0

//! mlx5's errors, as the kernel, its provider library and programs print them.

use super::entries::{status, Completion};
use crate::model::CompletionStatus;

/// The failed completion whose last row ends `line`, in the kernel's bytes or the library's words.
pub fn completion(line: &str) -> Option<Completion> {
    let digits = |count: usize, length: usize| {
        let mut words = Vec::from_iter(
            line.rsplit([' ', ':', '\t'])
                .filter(|it| !it.is_empty())
                .take(count),
        );
        words.reverse();
        (words.len() == count && words.iter().all(|it| it.len() == length)).then(|| words.concat())
    };
    let row = const_hex::decode(digits(16, 2).or_else(|| digits(4, 8))?).ok()?;
    let it = Completion(*row.last_chunk()?);
    it.failure()
        .filter(|it| it.status != CompletionStatus::GeneralErr)
        .map(|_| it)
}

/// The decimal or `0x` number that follows `key`.
fn number_after(line: &str, key: &str) -> Option<u32> {
    let word = line
        .split_once(key)?
        .1
        .split(|it: char| !it.is_ascii_alphanumeric())
        .next()?;
    word.strip_prefix("0x")
        .map_or_else(|| word.parse(), |it| u32::from_str_radix(it, 16))
        .ok()
}

/// The status and the vendor syndrome that UCX, NCCL or perftest has printed.
pub fn printed_status(line: &str) -> Option<(CompletionStatus, u8)> {
    let first = |keys: &[&str]| keys.iter().find_map(|it| number_after(line, it));
    let vendor = first(&[" vend ", "vendor err ", "vendor_err=", "syndrom "])?;
    let of_syndrome = number_after(line, "synd ").and_then(|it| Some(status(it.try_into().ok()?)));
    let status = of_syndrome.or_else(|| {
        first(&["with error ", "status=", "_ERR(", "Failed status "]).map(Into::into)
    })?;
    Some((status, vendor.try_into().ok()?))
}

/// The name of a command that the firmware refused, its status and its syndrome.
pub fn refused_command(line: &str) -> Option<(&str, u8, u32)> {
    let (before, after) = line.split_once(" failed, status ")?;
    let name = before
        .split_once(" op_mod(")?
        .0
        .rsplit(' ')
        .next()?
        .split('(')
        .next()?;
    Some((
        name,
        number_after(after, "(")?.try_into().ok()?,
        number_after(after, "syndrome (")?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_row_of_a_failed_completion_is_one() {
        let found = |line| completion(line).map(|it| (it.qpn(), it.failure().unwrap().status));
        let expected = Some((0x12a, CompletionStatus::RemAccessErr));
        assert_eq!(
            found("[1,0]<stderr>:00000000 00008813 0800012a 000012d2"),
            expected
        );
        assert_eq!(
            found("[ 9.1] 00000030: 00 00 00 00 00 00 88 13 08 00 01 2a 00 00 12 d2"),
            expected
        );
        for other in [
            "00000000 00000000 00000000 00000000",
            "00008813 0800012a 000012d2",
            "é 0000000é 0 0",
        ] {
            assert_eq!(found(other), None, "{other}");
        }
    }

    #[test]
    fn each_library_has_its_own_words() {
        for line in [
            "Transport retry count exceeded on mlx5_0:1/IB (synd 0x15 vend 0x81 hw_synd 0/0)",
            "NET/IB : Got completion from peer 192.0.2.1<7> with error 12, opcode 0, len 0, vendor err 129",
            "Got completion with status=IBV_WC_RETRY_EXC_ERR(12) opcode=0 vendor_err=129",
            " Failed status 12: wr_id 0 syndrom 0x81",
        ] {
            assert_eq!(printed_status(line), Some((CompletionStatus::RetryExcErr, 0x81)), "{line}");
        }
        let line = "mlx5_cmd_out_err:829:(pid 7): CREATE_QP(0x500) op_mod(0x0) failed, status bad \
                    parameter(0x3), syndrome (0xa8ab4), err(-22)";
        assert_eq!(refused_command(line), Some(("CREATE_QP", 3, 0xa8ab4)));
    }
}
