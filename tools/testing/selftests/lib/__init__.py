# SPDX-License-Identifier: GPL-2.0
"""What the selftests and benchmarks share."""
