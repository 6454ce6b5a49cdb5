// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <kxx/endian.hpp>
#include <kxx/list.hpp>
#include <kxx/lock.hpp>

#include <gtest/gtest.h>
#include <support/kxx_host.hpp>

#include <vector>

using namespace kxx;

namespace {

struct Item : ListNode<Item> {
    explicit Item(int number) : value(number) {}
    int value;
};

Box<Item> item(int value)
{
    return make<Item>(KXX_ATOMIC, value).take();
}

std::vector<int> values(const List<Item> &list)
{
    std::vector<int> out;
    for (const Item &element : list)
        out.push_back(element.value);
    return out;
}

Result<int> doubled(Result<int> input)
{
    return 2 * KXX_TRY(input);
}

} // namespace

TEST(Endian, FieldsAreBigEndianAndUnpadded)
{
    struct {
        Be16 a = 0x0102;
        Be24 b = 0xff030405;
        Be64 c = 0x060708090a0b0c0d;
    } fields;
    const u8 expected[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13};
    ASSERT_EQ(sizeof(fields), sizeof(expected));
    EXPECT_EQ(memcmp(&fields, expected, sizeof(expected)), 0);
    EXPECT_EQ(fields.b.get(), 0x030405U);
    EXPECT_EQ(fields.c.get(), 0x060708090a0b0c0dU);
}

TEST(Span, SlicesStayInside)
{
    u8 bytes[4] = {};
    EXPECT_EQ(Bytes(bytes).first(9).size(), 4U);
    EXPECT_EQ(Bytes(bytes).after(3).data(), bytes + 3);
    EXPECT_TRUE(Bytes(bytes).after(9).empty());
}

TEST(Result, TryReturnsTheErrorEarly)
{
    EXPECT_EQ(doubled(21).take(), 42);
    EXPECT_EQ(to_errno(doubled(Errno::Invalid)), -EINVAL);
    EXPECT_EQ(to_errno(doubled(Errno::NotSupported)), -EOPNOTSUPP);
}

TEST(Memory, FailureIsAnError)
{
    EXPECT_EQ(Array<u64>::make(~size_t{0} / 4, KXX_MAY_SLEEP).error(), Errno::NoMemory);
    support::allocation_fails = [] { return true; };
    EXPECT_EQ(make<int>(KXX_ATOMIC).error(), Errno::NoMemory);
}

TEST(Memory, RcuFreedOutlivesItsReaders)
{
    const size_t before = support::live_allocations();
    support::rcu_lock();
    make<RcuFreed>(KXX_ATOMIC).take();
    EXPECT_EQ(support::live_allocations(), before + 1);
    support::rcu_unlock();
}

TEST(List, InsertsRemovesAndSplices)
{
    List<Item> list;
    List<Item> other;
    list.push_back(item(3));
    list.insert_after(nullptr, item(1));
    list.insert_after(list.front(), item(2));
    other.push_back(item(4));
    other.push_back(item(5));
    list.splice(other);
    EXPECT_EQ(values(list), (std::vector{1, 2, 3, 4, 5}));
    EXPECT_TRUE(other.empty());

    list.remove(*List<Item>::previous(*list.back()));
    list.remove(*list.back());
    EXPECT_EQ(list.pop_front()->value, 1);
    EXPECT_EQ(values(list), (std::vector{2, 3}));
}

TEST(Guarded, HoldsTheLockForTheScope)
{
    Guarded<int> number("number", 7);
    {
        auto access = number.lock();
        EXPECT_EQ(*access, 7);
        EXPECT_EQ(support::locks_held(), 1);
    }
    EXPECT_EQ(support::locks_held(), 0);
}
