// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <faults/text.hpp>

namespace rxe::faults {
namespace {

constexpr bool is_blank(char letter)
{
    return letter == ' ' || letter == '\t' || letter == '\r';
}

constexpr char folded(char letter)
{
    if (letter >= 'A' && letter <= 'Z')
        return char(letter - 'A' + 'a');
    return letter == '-' ? '_' : letter;
}

// 16, if it is no digit.
constexpr u32 digit_value(char letter)
{
    if (letter >= '0' && letter <= '9')
        return letter - '0';
    return folded(letter) >= 'a' && folded(letter) <= 'f' ? folded(letter) - 'a' + 10 : 16;
}

bool read_digits(Text text, u32 base, u64 &value)
{
    value = 0;
    for (const char letter : text)
        if (digit_value(letter) >= base || __builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit_value(letter), &value))
            return false;
    return !text.empty();
}

} // namespace

Text take_until(Text &rest, char separator)
{
    size_t length = 0;
    while (length < rest.size() && rest[length] != separator)
        length++;
    return kxx::exchange(rest, rest.after(length + 1)).first(length);
}

Text take_word(Text &rest)
{
    rest = trimmed(rest);
    size_t length = 0;
    while (length < rest.size() && !is_blank(rest[length]))
        length++;
    return kxx::exchange(rest, rest.after(length)).first(length);
}

Text trimmed(Text text)
{
    while (!text.empty() && is_blank(text[0]))
        text = text.after(1);
    while (!text.empty() && is_blank(text[text.size() - 1]))
        text = text.first(text.size() - 1);
    return text;
}

Text without_prefix(Text text, const char *name)
{
    size_t length = 0;
    for (; name[length]; length++)
        if (length == text.size() || folded(text[length]) != name[length])
            return text;
    return text.after(length);
}

bool spells(Text text, const char *name)
{
    return !text.empty() && without_prefix(text, name).empty();
}

bool read_number(Text text, u64 most, u64 &value)
{
    const Text digits = without_prefix(text, "0x");
    return read_digits(digits, digits.size() < text.size() ? 16 : 10, value) && value <= most;
}

bool read_quantity(Text text, u64 unit, u64 most, u64 &value)
{
    const Text whole = take_until(text, '.');
    if (!read_digits(whole, 10, value) || value > most / unit)
        return false;
    value *= unit;
    for (const char letter : text) {
        unit /= 10;
        if (digit_value(letter) >= 10 || (unit == 0 && letter != '0'))
            return false;
        value += digit_value(letter) * unit;
    }
    return value <= most;
}

bool read_time(Text text, u64 most, u64 &value)
{
    static constexpr struct {
        const char *name;
        u32 letters;
        u64 nanoseconds;
    } kUnits[] = {{"us", 2, 1'000}, {"ms", 2, 1'000'000}, {"s", 1, 1'000'000'000}};

    for (const auto &unit : kUnits) {
        const size_t digits = text.size() - kxx::min<size_t>(unit.letters, text.size());
        if (spells(text.after(digits), unit.name))
            return read_quantity(text.first(digits), unit.nanoseconds, most, value);
    }
    return false;
}

} // namespace rxe::faults
