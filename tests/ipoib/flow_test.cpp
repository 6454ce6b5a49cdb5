// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The send window, and the recovery of the datagram QP.
#include "simulator.hpp"

#include <gtest/gtest.h>

namespace {

TEST(Window, StopsWhenFullAndGoesAtHalf)
{
    for (const auto &[of_connection, limit] : {std::pair{false, 128U}, {true, 96U}}) {
        ipoib_window window;
        ipoib_window_init(&window, 128, of_connection);
        window.head = window.tail = ~0U - 10;
        for (u32 posted = 1; posted <= 128; posted++) {
            ASSERT_TRUE(ipoib_window_has_room(&window));
            EXPECT_EQ(ipoib_window_posted(&window),
                      posted == limit ? IPOIB_FLOW_STOP : IPOIB_FLOW_AS_BEFORE);
        }
        EXPECT_FALSE(ipoib_window_has_room(&window));
        for (u32 left = 128; left-- > 0;)
            EXPECT_EQ(ipoib_window_ended(&window),
                      left == 64 ? IPOIB_FLOW_GO : IPOIB_FLOW_AS_BEFORE);
    }
}

TEST(Window, AQpThatStopsHoldsNothingUp)
{
    ipoib_window window;
    ipoib_window_init(&window, 2, false);
    ipoib_window_posted(&window);
    ASSERT_EQ(ipoib_window_posted(&window), IPOIB_FLOW_STOP);
    EXPECT_EQ(ipoib_window_release(&window), IPOIB_FLOW_GO);
    EXPECT_EQ(ipoib_window_ended(&window), IPOIB_FLOW_AS_BEFORE);
    EXPECT_EQ(ipoib_window_release(&window), IPOIB_FLOW_AS_BEFORE);
}

TEST(Recovery, ComesAfterAPauseAndIsTriedUntilItWorks)
{
    sim::Network network;
    sim::Node &node = network.add();
    network.failure = 1;
    ipoib_link_report_failure(node.link);
    network.run(5);
    ipoib_link_report_failure(node.link);
    EXPECT_EQ(node.recoveries, 0U);
    network.run(2500);
    EXPECT_EQ(node.recoveries, 3U);
    network.failure = 0;
    network.run(10'000);
    EXPECT_EQ(node.recoveries, 4U);

    ipoib_link_report_failure(node.link);
    node.up = false;
    node.update();
    network.run(10'000);
    EXPECT_EQ(node.recoveries, 4U) << "a link that has stopped has no QP to recover";
}

} // namespace
