/* SPDX-License-Identifier: GPL-2.0 */
/* C's half of same_layout!(), which layout.rs describes. */

#ifndef RUST_BINDINGS_LAYOUT_H
#define RUST_BINDINGS_LAYOUT_H

#include <linux/types.h>

#define RUST_FIELD(name, field) \
	static const size_t __maybe_unused \
		RUST_OFFSET_##name##_##field = offsetof(struct name, field), \
		RUST_WIDTH_##name##_##field = sizeof_field(struct name, field)

#define RUST_SIZE(name, type) static const size_t __maybe_unused RUST_SIZE_##name = sizeof(type)

#endif
