// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A program that polls or changes an aligned word sees, and shows, only values that were written.
#include "fixture.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <thread>

namespace {

constexpr int rounds = 3000;

// A word of the far side's, and the message around it.
struct Shape : Row {
    size_t before;
    size_t after;
    size_t near_offset;
};

struct Words : VerbsTable<Shape> {
    static constexpr size_t word_offset = 8 * KiB;

    static bool is_torn(uint64_t value) { return value != 0 && value != ~uint64_t{0}; }

    Work around_word(ibv_wr_opcode opcode) const
    {
        return {opcode,
                {near.memory.sge(shape.near_offset, length)},
                far.memory.address(word_offset - shape.before),
                far.memory.mr->rkey};
    }

    const Shape &shape = GetParam();
    const size_t length = shape.before + sizeof(uint64_t) + shape.after;
    const Bytes message = near.memory.at(shape.near_offset, length);
    const std::atomic_ref<uint64_t> word{far.memory.word(word_offset)};
};

TEST_P(Words, AreWrittenWhole)
{
    Pair qps = pair();
    std::atomic<uint64_t> torn = 0;
    word = 0;
    const std::jthread poller([&](const std::stop_token &stop) {
        while (!stop.stop_requested())
            if (const uint64_t value = word; is_torn(value))
                torn = value;
    });

    for (int round = 0; round < rounds && !torn; round++) {
        std::ranges::fill(message, round % 2 ? 0 : 0xff);
        execute(qps.sender, around_word(IBV_WR_RDMA_WRITE));
    }
    EXPECT_EQ(torn, 0U) << std::hex << torn;
}

TEST_P(Words, AreReadWhole)
{
    Pair qps = pair();
    word = 0;
    const std::jthread changer([&](const std::stop_token &stop) {
        for (uint64_t value = 0; !stop.stop_requested(); value = ~value)
            word.store(value, std::memory_order_relaxed);
    });

    for (int round = 0; round < rounds; round++) {
        uint64_t value = 0;
        execute(qps.sender, around_word(IBV_WR_RDMA_READ));
        std::memcpy(&value, &message[shape.before], sizeof(value));
        ASSERT_FALSE(is_torn(value)) << std::hex << value;
    }
}

const Shape shapes[] = {
    {"alone", 0, 0, 0},
    {"to_and_from_an_odd_address", 0, 0, 3},
    {"in_a_message_that_begins_oddly", 13, 2, 0},
};

INSTANTIATE_TEST_SUITE_P(, Words, testing::ValuesIn(shapes), by_name);

} // namespace
