# SPDX-License-Identifier: GPL-2.0
# Turns the examples in Rust doc comments into a KUnit suite. Kbuild does that
# only for the kernel crate.

BEGIN {
	print "#[kernel::macros::kunit_tests(" suite ")]\nmod doctests {\nuse kernel::prelude::*;"
}

/^ *\/\/[\/!] ```/ {
	file = FILENAME
	gsub(/^.*\/|\.rs$/, "", file)
	print inside ? "}" : "#[test]\nfn " file "_line_" FNR "() -> Result {"
	inside = !inside
	next
}

inside {
	sub(/^ *\/\/[\/!] ?(# )?/, "")
	print
}

END {
	print "}"
}
