// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The performance management agent. The offsets are those of the kernel's rdma/ib_pma.h.
#include "fixture.hpp"

#include <subnet/core.h>

#include <array>

namespace {

using namespace fake;

class Performance : public testing::Test {
protected:
    using Mad = std::array<u8, RXE_MAD_BYTES>;

    static Mad get(u8 attribute)
    {
        Mad mad{1, 4, 1, 1};
        mad[15] = 0x77; // the transaction
        mad[17] = attribute;
        mad[65] = 1; // the port
        return mad;
    }

    u64 field(u32 offset, u32 bytes) const
    {
        u64 value = 0;
        for (u32 i = 0; i < bytes; i++)
            value = value << 8 | response.at(offset + i);
        return value;
    }

    // Returns the status.
    u64 ask(const Mad &request)
    {
        EXPECT_TRUE(rxe_core_is_for_agent(nullptr, request.data()));
        response = {};
        rxe_core_answer_mad(nullptr, request.data(), &counts, response.data());
        EXPECT_EQ(response[3], 0x81);
        EXPECT_EQ(field(8, 10), 0x770000U + request[17]);
        return field(4, 2);
    }

    rxe_counts counts{};
    Mad response{};
};

TEST_F(Performance, NarrowCountersStopAtTheirMaximum)
{
    counts.of[RXE_SENT_BYTES] = 1ULL << 40;
    counts.of[RXE_RCVD_BYTES] = 403;
    counts.of[RXE_LINK_DOWNED] = 256;
    counts.of[RXE_DROP_BAD_ICRC] = 2;
    counts.of[RXE_DROP_BAD_HEADER] = 3;
    ASSERT_EQ(ask(get(0x12)), 0U);
    EXPECT_EQ(field(64 + 7, 1), 255U);
    EXPECT_EQ(field(64 + 8, 2), 5U);
    EXPECT_EQ(field(64 + 24, 4), 0xffffffffU);
    EXPECT_EQ(field(64 + 28, 4), 100U);

    ASSERT_EQ(ask(get(0x1d)), 0U);
    EXPECT_EQ(field(64 + 8, 8), 1ULL << 38);
    EXPECT_EQ(field(64 + 16, 8), 100U);
}

TEST_F(Performance, RefusesWhatItDoesNotOffer)
{
    const auto changed = [](u32 offset, u8 value) {
        Mad mad = get(0x12);
        mad.at(offset) = value;
        return mad;
    };
    counts.of[RXE_SENT_PKTS] = 1;
    EXPECT_EQ(ask(changed(2, 2)), 0x04U) << "another version";
    EXPECT_EQ(ask(changed(3, 2)), 0x0cU) << "a Set";
    EXPECT_EQ(ask(changed(17, 0x10)), 0x0cU) << "sampling";
    EXPECT_EQ(ask(changed(65, 2)), 0x1cU) << "another port";
    EXPECT_EQ(field(64 + 32, 4), 0U);
    EXPECT_EQ(ask(changed(65, 0)), 0U) << "whichever port this is";
    EXPECT_FALSE(rxe_core_is_for_agent(nullptr, changed(1, 7).data())) << "the CM's";
    EXPECT_FALSE(rxe_core_is_for_agent(nullptr, changed(3, 0x81).data())) << "a response";
}

} // namespace
