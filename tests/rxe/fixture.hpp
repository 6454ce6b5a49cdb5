// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include "fake/world.hpp"

#include <gtest/gtest.h>

namespace fake {

inline constexpr u32 kNoCompletion = 0xff;

// The status of the next completion.
u32 status(Cq &cq);

enum class Path : bool { Wire, SameDevice };

void PrintTo(Path path, std::ostream *out);

// Two QPs of ours, on two hosts or on one. `local` holds noise, and `remote` is blank.
class Pair : public testing::TestWithParam<Path> {
protected:
    static constexpr u32 kBytes = 10'000;

    Pair();

    // Makes `client` and `server` anew. The first leaves them in RESET.
    void create(const QpOptions &near_options = {}, const QpOptions &far_options = {});
    void open(u32 type = RXE_QPT_RC, bool user = true);
    // Fills in where a datagram goes, posts, and waits long enough for any retries.
    void post(Wr wr);
    u32 run(const Wr &wr);
    // On a new connection.
    u32 attempt(const Wr &wr);

    World world;
    Node &near = world.add_node();
    Node &far = GetParam() == Path::Wire ? world.add_node() : near;
    Mr &local = near.mr(kBytes);
    Mr &remote = far.mr(kBytes);
    Qp *client = nullptr;
    Qp *server = nullptr;
};

#define ON_BOTH_PATHS(Suite)                                                                       \
    class Suite : public Pair {};                                                                  \
    INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(Path::Wire, Path::SameDevice),               \
                             testing::PrintToStringParamName())

// One QP of ours, and a peer whose every packet the test writes. PSNs are counted from a first one
// that lies just short of where they wrap.
class Scripted : public testing::Test {
protected:
    static constexpr u8 kPeer = 9;
    static constexpr u32 kMtu = 256;
    static constexpr u32 kFirstPsn = kPsnMask - 2;

    Scripted();

    // Makes `qp` anew. The first leaves it in RESET.
    void create(u32 type = RXE_QPT_RC);
    void open(u32 type = RXE_QPT_RC);

    Frame frame_of(std::vector<Packet> packets) const;
    // These return what has been sent since the last of them, as "WriteFirst 0, WriteLast 1!",
    // where the mark asks for an ACK. A run of like packets is "SendMiddle 1-7".
    std::string say(const Packet &packet);
    std::string say_batch(const std::vector<Packet> &packets);
    std::string wait(u64 nanoseconds = 100 * kMicrosecond);

    u64 count(rxe_counter counter) const { return node.counters[counter]; }

    World world;
    Node &node = world.add_node();
    Mr &memory = node.mr(300 * kMtu);
    Qp *qp = nullptr;
    std::vector<Packet> heard; // what the last string stood for

private:
    std::vector<Packet> unread_;
};

} // namespace fake
