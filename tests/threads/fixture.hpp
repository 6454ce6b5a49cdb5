// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include "machine.hpp"

#include <gtest/gtest.h>

namespace threads {

using namespace fake;

// Its parameter is whether the two ends are on two hosts.
class Ends : public testing::TestWithParam<bool> {
protected:
    Machine machine;
    Node &near = machine.near;
    Node &far = GetParam() ? machine.far : near;
};

#define ON_BOTH_PATHS(Suite)                                                                       \
    class Suite : public Ends {};                                                                  \
    INSTANTIATE_TEST_SUITE_P(Threads, Suite, testing::Bool(),                                      \
                             [](const auto &on) { return on.param ? "Wire" : "SameDevice"; })

} // namespace threads
