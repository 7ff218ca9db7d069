#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Runs the tests on rxe0, over a dummy device. They load and unload RDMA modules,
# so use a machine with no other RDMA device.

here=$(dirname "$(readlink -f "$0")")
# shellcheck source=/dev/null
source "$here/../kselftest/ktap_helpers.sh"
export PATH=$here:$PATH LD_LIBRARY_PATH=$here

skip() {
	ktap_skip_all "$1"
	exit "$KSFT_SKIP"
}

ktap_print_header
[ "$EUID" = 0 ] || skip "must be run as root"
python3 -c 'import pyverbs; type Modern = int' || skip "needs Python 3.12 with pyverbs"
modprobe -a rdma_rxe rdma_ucm rds_rdma rdma_nldev_rs rdma_rxe_info rds_mr_info ||
	skip "a module is missing"
[ -z "$(ls /sys/class/infiniband)" ] || skip "the machine already has an RDMA device"

trap 'ip link delete dummy0' EXIT
[ -e /sys/class/net/dummy0 ] || ip link add dummy0 type dummy
ip link set dummy0 up
for host in 1 2; do
	ip address replace 192.0.2.$host/24 dev dummy0
	ip address replace 2001:db8::$host/64 dev dummy0 nodad
done
ulimit -l unlimited -n 65536

cd "$here" || exit
tests=(test_*.py)
ktap_set_plan ${#tests[@]}
for test in "${tests[@]}"; do
	rdma link add rxe0 type rxe netdev dummy0 || ktap_exit_fail_msg "cannot make rxe0"
	NEW_DEVICE=1 python3 "./$test" 2>&1 | sed 's/^/# /'
	case ${PIPESTATUS[0]} in
	0) ktap_test_pass "$test" ;;
	"$KSFT_SKIP") ktap_test_skip "$test" ;;
	*) ktap_test_fail "$test" ;;
	esac
	# That also ends RDS's connections. Unloading RDS would too, but warns on a stock kernel.
	rdma link delete rxe0
done
ktap_finished
