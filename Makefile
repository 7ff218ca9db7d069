# SPDX-License-Identifier: GPL-2.0

enter := tools/testing/vm/enter

# A command reaches the guest as it was typed, dollar signs included.
override CMD := $(value CMD)
export CMD

.DEFAULT_GOAL := $(if $(KDIR),modules,help)
.PHONY: help demo test lint unit kunit selftests bench vm shell fmt modules modules_install clean

define help
In a Debian root and a QEMU guest, both set up on first use:
  demo       run real workloads and show the reports
  test       lint, unit, kunit and selftests; each is also a target
  bench      Rust beside C in one boot (BENCH=name picks one)
  vm         a root shell in the guest, or CMD='...' run there
  shell      the same in the toolchain root
  fmt        format the Rust and Python sources

  FLAVOR=debug   the kernel with sanitizers and lockdep
  MEM= CPUS=     the guest's size (2G, 2)
  SHARE=dir      show dir at /mnt/share
  TIMEOUT=       seconds that a guest may run (3600)
  TESTS='...'    the selftest files to run
  GUESTS=        how many guests share them (one for each CPU, up to 4)
  PARTS='...'    rebuild only some of: modules programs reader
  STOCK=1        also build the unpatched modules, for "rdma-stack stock"
  GDB=1          wait for a debugger
  LINUX_SRC=     your own Linux 7.3 tarball or tree

Against your own patched kernel tree, with KDIR=dir:
  modules, modules_install, clean
endef

help:
	@:$(info $(help))

vm:
	@$(enter) tools/testing/vm/run

shell:
	@$(enter) bash $(if $(CMD),-c "$$CMD")

demo:
	@$(enter) tools/testing/vm/run demo

test:
	@$(enter) tools/testing/test lint unit kunit selftests

lint unit kunit selftests:
	@$(enter) tools/testing/test $@

bench:
	@STOCK=1 MEM=$(or $(MEM),4G) $(enter) tools/testing/vm/run 'run-benchmarks $(BENCH)'

fmt:
	@$(enter) tools/testing/lint --fix

modules modules_install clean:
	@test -n "$(KDIR)" || { echo "rdmascope: name a patched kernel tree: make KDIR=dir $@" >&2; exit 1; }
	$(MAKE) -C $(KDIR) M=$(CURDIR) $@
