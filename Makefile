# SPDX-License-Identifier: GPL-2.0

enter := tools/testing/vm/enter

# A command reaches the guest as it was typed, dollar signs included.
override CMD := $(value CMD)
export CMD

# Not every shell expands the tilde in KDIR=~/linux.
override KDIR := $(patsubst ~/%,$(HOME)/%,$(KDIR))

.DEFAULT_GOAL := $(if $(KDIR),modules,help)
.PHONY: help demo test lint unit kunit selftests debian card bench stress conformance fuzz vm shell fmt \
	rust-analyzer dist dist-check deb deb-check series series-check patches-import patches-export \
	modules modules_install sim clean

define help
In a Debian root and a QEMU guest, both set up on first use:
  demo           run real workloads and show the reports
  test           lint, unit, kunit, selftests, debian and card; each is also a target
  debian         the selftests that run on Debian's own kernels (test takes only 5.10 and 6.12)
  card           the selftests that run on the emulated ConnectX
  bench          each part beside its peer (BENCH='name...' picks some)
  stress         everything at once, on the debug kernel (DURATION=600 SEED=1)
  conformance    others' tests, unpatched and patched (SUITES=name picks one)
  fuzz           each parser's fuzz target (DURATION=60 SEED=1)
  vm             a root shell in the guest, or CMD='...' run there
  shell          the same in the toolchain root
  fmt            format the Rust and Python sources
  rust-analyzer  write rust-project.json
  dist           the static reader, as tarballs and .debs, in out/dist (ARCHES='amd64 arm64')
  dist-check     install those in a guest, and run them under systemd, Prometheus and pdsh
  deb            the kernel and all else as packages, in out/deb (KERNEL_CONFIG=file for your own .config);
                 with KERNEL=debian-7.3, the modules for that kernel in place of a kernel
  deb-check      install those in a new guest and run the demo (with the same KERNEL=)
  series         the project as kernel patches, in out/series
  series-check   apply, build, lint and test those (SERIES=name picks one, STEPS='...' some steps)

  KERNEL=        debian-5.10, debian-6.1, debian-6.12 or debian-7.3: boot that, with nothing of ours in it
  CARD=connectx  two emulated ConnectX-5 cards in place of rxe0 (vm, demo, test, conformance)
  FLAVOR=source  boot a kernel that is built here, not Debian's 7.3 with our modules
  FLAVOR=debug   the same, with sanitizers and lockdep
  ARCH=arm64     cross-compile, and emulate that machine (vm, demo, test)
  MEM= CPUS=     the guest's size (2G, 2)
  SHARE=dir      show dir at /mnt/share
  TIMEOUT=       seconds that a guest may run (3600; on the debug kernel 14400)
  TESTS='...'    the selftest files to run
  GUESTS=        how many guests share them (up to 4: one per CPU, or per two CPUs if debug)
  PARTS='...'    leave all else as it was built, but some of: modules programs reader
  STOCK=1        also build the unpatched modules, for "rdma-stack stock"
  ICOUNT=1       one CPU, whose clock counts instructions
  GDB=1          wait for a debugger
  LINUX_SRC=     your own Linux 7.3 tarball or tree

With your own kernel tree, KDIR=dir:
  modules, modules_install, clean
  sim              build rust/rdma_sim.ko, the simulated card for tests
  patches-import   add patches/ to it as commits
  patches-export   write its commits after BASE= back to patches/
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
	@$(enter) tools/testing/test $(if $(KERNEL)$(CARD),selftests,$(if $(filter arm64,$(ARCH)),kunit selftests, \
		lint unit kunit selftests $(if $(filter-out default,$(FLAVOR))$(TESTS),,debian-5.10 debian-6.12 card)))

lint unit kunit selftests card:
	@$(enter) tools/testing/test $@

debian:
	@$(enter) tools/testing/test $(addprefix debian-,5.10 6.1 6.12 7.3)

bench: BENCH ?= $(if $(KERNEL)$(CARD),looking,nldev pd rxe rds reader devices recorder growth)
bench: in_guest = $(filter-out growth,$(BENCH))
bench:
	@$(if $(in_guest),$(if $(KERNEL)$(CARD),,FLAVOR=$(or $(FLAVOR),source) STOCK=1) MEM=$(or $(MEM),4G) \
		$(enter) tools/testing/vm/run 'run-benchmarks $(in_guest)')
	@$(if $(filter growth,$(BENCH)),$(enter) tools/testing/growth)

stress: DURATION ?= 600
stress:
	@FLAVOR=$(or $(FLAVOR),debug) TIMEOUT=$(or $(TIMEOUT),$$(($(DURATION) + 1800))) \
		$(enter) tools/testing/vm/run \
		'DURATION=$(DURATION) SEED=$(or $(SEED),1) /usr/local/selftests/rdmascope/test_stress.py'

conformance:
	@FLAVOR=$(or $(FLAVOR),$(if $(CARD),default,source)) $(enter) tools/testing/conformance/run $(SUITES)

fuzz:
	@$(enter) tools/testing/fuzz $(or $(DURATION),60) $(or $(SEED),1)

fmt:
	@$(enter) tools/testing/lint --fix

rust-analyzer:
	@FLAVOR=$(or $(FLAVOR),source) $(enter) tools/kbuild/rust-project

dist:
	@$(enter) tools/packaging/dist '$(shell git rev-parse --short HEAD 2>/dev/null)' $(ARCHES)

dist-check: dist
	@tools/packaging/dist-check $(TESTS)

deb:
	@$(enter) tools/packaging/deb

deb-check:
	@tools/packaging/check$(if $(KERNEL),-modules)

series:
	@$(enter) tools/upstream/series out/series

series-check: series
	@FLAVOR=series $(enter) tools/upstream/check $(STEPS)

patches-import patches-export:
	@tools/upstream/patches $(@:patches-%=%) '$(KDIR)' '$(BASE)'

modules modules_install clean:
	@tools/kbuild/check-tree '$(KDIR)'
	$(MAKE) -C $(KDIR) M=$(CURDIR) $@

sim:
	@tools/kbuild/check-tree '$(KDIR)' sim
	$(MAKE) -C $(KDIR) M=$(CURDIR)/rust modules
