# SPDX-License-Identifier: GPL-2.0
#
# The kernel crate has no bindings for RDMA or RDS, so each module generates its
# own from bindings/<name>.c, which also holds its C wrappers. These paths start
# at $(rust_dir). What the bindings of all modules share is beside this file.

shared_bindings := $(abspath $(dir $(lastword $(MAKEFILE_LIST))))

# The bindings need cfi_encoding, as the kernel crate's do. Kbuild sets its list of features only
# after it has read this file, and has no way to add to it.
kbuild_rust_features := $(shell sed -n 's/^rust_allowed_features := //p' \
	$(srctree)/scripts/Makefile.build)

# $(call rust_module,<module>,<name>,m): the crate root is <name>/<module>.rs.
define rust_module
obj-$3 += $1.o
$1-y := $(rust_dir)$2/$1.o $(rust_dir)bindings/$2.o
targets += $(rust_dir)bindings/$2_generated.rs
CFLAGS_REMOVE_$(rust_dir)bindings/$2.o := -Wmissing-prototypes -Wmissing-declarations
$(obj)/$(rust_dir)$2/$1.o: $(obj)/$(rust_dir)bindings/$2_generated.rs
$(obj)/$(rust_dir)$2/$1.o: private rust_allowed_features := $(kbuild_rust_features),cfi_encoding
$(obj)/$(rust_dir)$2/$1.o: private export RUST_MOD_BINDINGS := $(shared_bindings)/declare.rs
$(obj)/$(rust_dir)$2/$1.o: private export RUST_BINDINGS := \
	$(abspath $(obj)/$(rust_dir)bindings/$2_generated.rs)
endef

# $(call rust_doctests,<module>,<name>,<directories>): makes a KUnit suite of the
# examples in those directories, for the crate root to include.
define rust_doctests
targets += $(rust_dir)bindings/$2_doctests_generated.rs
$(obj)/$(rust_dir)bindings/$2_doctests_generated.rs: $(shared_bindings)/doctests.awk \
		$(sort $(wildcard $(3:%=$(src)/$(rust_dir)%/*.rs))) FORCE
	$$(call if_changed,module_doctests)
$(obj)/$(rust_dir)$2/$1.o: $(obj)/$(rust_dir)bindings/$2_doctests_generated.rs
$(obj)/$(rust_dir)$2/$1.o: private export RUST_DOCTESTS := \
	$(abspath $(obj)/$(rust_dir)bindings/$2_doctests_generated.rs)
endef

quiet_cmd_module_doctests = DOCTEST $@
      cmd_module_doctests = $(AWK) -v suite=rdma_$(@F:_generated.rs=) -f $(real-prereqs) >$@

ccflags-y += -I$(shared_bindings)

# Flags of GCC's that libclang refuses never change a layout. Clang's name the target already.
bindgen_c_flags = $(if $(CONFIG_CC_IS_CLANG),$(filter-out $(CC_FLAGS_LTO),$(c_flags)), \
	$(filter-out -f% -m% --param% asan-%,$(c_flags)) --target=$(shell $(CC) -dumpmachine) \
	$(filter -fms-extensions -fshort-wchar -funsigned-char -m64 -m%-endian,$(c_flags)))

# The sed command is that of rust/Makefile, for the kernel crate's helpers.
quiet_cmd_module_bindgen = BINDGEN $@
      cmd_module_bindgen = \
	$(BINDGEN) $< $(shell grep -Ev '^$(pound)|^$$' $(filter %_parameters,$^)) -o $@ \
		--rust-target 1.85 --use-core --ctypes-prefix ffi \
		--with-derive-default --no-debug '.*' --no-doc-comments \
		-- $(bindgen_c_flags) -w -fno-builtin -D__BINDGEN__ -DMODULE; \
	sed -Ei 's/pub fn rust_helper_(\w*)/$(pound)[link_name = "rust_helper_\1"] pub fn \1/' $@

$(obj)/$(rust_dir)bindings/%_generated.rs: $(src)/$(rust_dir)bindings/%.c \
		$(shared_bindings)/bindgen_parameters FORCE
	$(call if_changed_dep,module_bindgen)
