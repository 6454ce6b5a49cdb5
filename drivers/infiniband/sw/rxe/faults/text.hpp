// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What the grammar needs of text.
#pragma once

#include <kxx/span.hpp>

namespace rxe::faults {

using Text = kxx::Span<const char>;

// Takes from `rest` all before the first `separator`, and the separator.
Text take_until(Text &rest, char separator);
// Takes the next word, which is empty if there is none.
Text take_word(Text &rest);
Text trimmed(Text text);

// These two take no heed of case, nor of the difference between - and _. `name` has lower case
// and _.
bool spells(Text text, const char *name);
Text without_prefix(Text text, const char *name);

// Each is false unless all of the text is such a value, and that is at most `most`.
bool read_number(Text text, u64 most, u64 &value); // decimal, or hexadecimal after 0x
// A decimal number, which may have a fraction, times `unit`. The product must be whole.
bool read_quantity(Text text, u64 unit, u64 most, u64 &value);
// The same with us, ms or s after it, as nanoseconds.
bool read_time(Text text, u64 most, u64 &value);

} // namespace rxe::faults
