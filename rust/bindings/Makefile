# SPDX-License-Identifier: GPL-2.0
#
# The kernel crate has no bindings for RDMA or RDS, so each module generates its
# own from bindings/<name>.c, which also holds its C wrappers. These paths start
# at $(rust_dir).

# $(call rust_module,<module>,<name>,m): the crate root is <name>/<module>.rs.
define rust_module
obj-$3 += $1.o
$1-y := $(rust_dir)$2/$1.o $(rust_dir)bindings/$2.o
targets += $(rust_dir)bindings/$2_generated.rs
CFLAGS_REMOVE_$(rust_dir)bindings/$2.o := -Wmissing-prototypes -Wmissing-declarations
$(obj)/$(rust_dir)$2/$1.o: $(obj)/$(rust_dir)bindings/$2_generated.rs
$(obj)/$(rust_dir)$2/$1.o: private export RUST_BINDINGS := \
	$(abspath $(obj)/$(rust_dir)bindings/$2_generated.rs)
endef

# $(call rust_doctests,<module>,<name>,<directory>): makes a KUnit suite of the
# examples in that directory, for the crate root to include.
define rust_doctests
targets += $(rust_dir)bindings/$2_doctests_generated.rs
$(obj)/$(rust_dir)bindings/$2_doctests_generated.rs: $(src)/$(rust_dir)bindings/doctests.awk \
		$(sort $(wildcard $(src)/$(rust_dir)$3/*.rs)) FORCE
	$$(call if_changed,module_doctests)
$(obj)/$(rust_dir)$2/$1.o: $(obj)/$(rust_dir)bindings/$2_doctests_generated.rs
$(obj)/$(rust_dir)$2/$1.o: private export RUST_DOCTESTS := \
	$(abspath $(obj)/$(rust_dir)bindings/$2_doctests_generated.rs)
endef

quiet_cmd_module_doctests = DOCTEST $@
      cmd_module_doctests = $(AWK) -v suite=rdma_$(@F:_generated.rs=) -f $(real-prereqs) >$@

ccflags-y += -I$(srctree)/drivers/infiniband/core -I$(srctree)/drivers/infiniband/sw/rxe
ccflags-y += -I$(srctree)/net/rds

# The structures that the kernel crate defines are imported, so that pointers
# pass between the two. Those that it only declares are not.
kernel_structs = $$(awk '/^pub (struct|union) [a-zA-Z]/ { \
		name = $$3; sub(/[^A-Za-z0-9_].*/, "", name); getline; \
		if (!/ _(unused|address):/ && name !~ /_bindgen_ty_/) print name }' \
	$(objtree)/rust/bindings/bindings_generated.rs | paste -sd'|')

# Flags of GCC's that libclang refuses never change a layout.
bindgen_c_flags = $(if $(CONFIG_CC_IS_CLANG),$(filter-out $(CC_FLAGS_LTO),$(c_flags)), \
	$(filter-out -f% -m% --param% asan-%,$(c_flags)) \
	$(filter -fms-extensions -fshort-wchar -funsigned-char -m64,$(c_flags)))

# The layout tests fail the build if bindgen gets a structure wrong. It does for
# the opaque ones: it drops the tagged anonymous member of a socket's lock, and
# misses the alignment of a typedef.
quiet_cmd_module_bindgen = BINDGEN $@
      cmd_module_bindgen = \
	$(BINDGEN) $< -o $@ --rust-target 1.85 --use-core --ctypes-prefix ffi \
		--with-derive-default --no-debug '.*' --no-doc-comments \
		--default-non-copy-union-style manually_drop \
		--opaque-type 'sock|socket_lock_t.*|ib_user_mad_reg_req' \
		--blocklist-type '__kernel_(s?size|ptrdiff)_t' --blocklist-type "$(kernel_structs)" \
		--allowlist-file '.*include/(uapi/)?(rdma/.*|(linux|net)/(netlink|rds|sort)\.h)' \
		--allowlist-file '(.*/)?(drivers/infiniband|net/rds|bindings)/.*' \
		--allowlist-function dev_get_by_name \
		-- $(bindgen_c_flags) -w -fno-builtin -D__BINDGEN__ -DMODULE; \
	sed -Ei -e 's/pub fn rust_helper_(\w*)/$(pound)[link_name = "rust_helper_\1"] pub fn \1/' \
		-e 's/pub const RUST_CONST_HELPER_/pub const /' $@

$(obj)/$(rust_dir)bindings/%_generated.rs: $(src)/$(rust_dir)bindings/%.c FORCE
	$(call if_changed_dep,module_bindgen)
