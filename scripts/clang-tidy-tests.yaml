# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Tests get the checks that find a test which does not test what it seems to. The analyser is left
# out: it spends minutes on the branches of GoogleTest's macros.
Checks: >
  -*,
  bugprone-argument-comment,
  bugprone-dangling-handle,
  bugprone-infinite-loop,
  bugprone-sizeof-expression,
  bugprone-suspicious-missing-comma,
  bugprone-suspicious-semicolon,
  bugprone-unused-raii,
  bugprone-use-after-move,
  misc-redundant-expression
WarningsAsErrors: '*'
