# SPDX-License-Identifier: GPL-2.0
"""Sphinx settings."""

project = "rdmascope"
highlight_language = "none"
html_show_copyright = False
