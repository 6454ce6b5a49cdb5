// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// GoogleTest's main, with a leak check after every test.
#include "kxx_host.hpp"

#include <gtest/gtest.h>

namespace {

class LeakCheck : public testing::EmptyTestEventListener {
    void OnTestStart(const testing::TestInfo &) override { before_ = support::live_allocations(); }

    void OnTestEnd(const testing::TestInfo &) override
    {
        support::allocation_fails = nullptr;
        EXPECT_EQ(support::live_allocations(), before_) << "the test leaked";
    }

    size_t before_ = 0;
};

} // namespace

int main(int argc, char **argv)
{
    testing::InitGoogleTest(&argc, argv);
    testing::UnitTest::GetInstance()->listeners().Append(new LeakCheck);
    return RUN_ALL_TESTS();
}
