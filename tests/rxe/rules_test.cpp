// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The grammar of injected faults, and when a rule fires.
#include "fixture.hpp"

#include <algorithm>
#include <cerrno>

namespace {

using namespace fake;

class Rules : public testing::Test {
protected:
    // Which of so many calls of a verb fail, as "..x.".
    std::string failures(u32 calls, const rxe_process *process = nullptr)
    {
        std::string pattern;
        for (u32 i = 0; i < calls; i++, world.run(kMillisecond))
            pattern += rxe_core_verb_fault(node.core, RXE_VERB_REG_MR, process) ? 'x' : '.';
        return pattern;
    }

    std::string under(const std::string &when, u32 calls, u64 seed = 1)
    {
        node.clear_faults();
        EXPECT_EQ(node.try_faults("verb errno=ENOMEM " + when, seed), "");
        return failures(calls);
    }

    World world;
    Node &node = world.add_node();
};

TEST_F(Rules, AWrongOneIsRefusedWithItsWord)
{
    const std::pair<std::string, std::string> cases[] = {
        {"pakcet drop", "pakcet"},
        {"drop packet", "drop"},
        {"packet", "packet"},
        {"packet dorp", "dorp"},
        {"packet drop corrupt", "corrupt"},
        {"packet in out drop", "out"},
        {"packet drop=1", "drop=1"},
        {"packet drop =", "="},
        {"packet fatal", "fatal"},
        {"packet drop wr_id=1", "wr_id=1"},
        {"packet delay", "delay"},
        {"packet delay=5", "delay=5"},
        {"packet delay=0ms", "delay=0ms"},
        {"packet delay=61s", "delay=61s"},
        {"packet delay=1,5ms", "delay=1,5ms"},
        {"packet delay=1.0001us", "delay=1.0001us"},
        {"packet delay=18446744074s", "delay=18446744074s"},
        {"packet drop chance=0.5", "chance=0.5"},
        {"packet drop chance=0%", "chance=0%"},
        {"packet drop chance=100.1%", "chance=100.1%"},
        {"packet drop chance=5%%", "chance=5%%"},
        {"packet drop seed=1", "seed=1"},
        {"packet drop nth=0", "nth=0"},
        {"packet drop nth=-1", "nth=-1"},
        {"packet drop nth=1 nth=2", "nth=2"},
        {"packet drop times=18446744073709551616", "times=18446744073709551616"},
        {"packet drop qp=0x1000000", "qp=0x1000000"},
        {"packet drop qp=0x", "qp=0x"},
        {"packet drop peer=node2", "peer=node2"},
        {"packet drop peer=::1,::2,::3,::4,::5", "peer=::1,::2,::3,::4,::5"},
        {"packet drop opcode=256", "opcode=256"},
        {"packet drop opcode=bind_mw", "opcode=bind_mw"},
        {"send opcode=4 late=1s", "opcode=4"},
        {"receive opcode=read rnr", "opcode=read"},
        {"send opcode=read rnr", "rnr"},
        {"send status=success", "status=success"},
        {"send status=rem_access_err opcode=send", "status=rem_access_err"},
        {"receive status=retry_exc_err", "status=retry_exc_err"},
        {"qp fatal process=/bin/rping", "process=/bin/rping"},
        {"qp fatal for=1s", "for=1s"},
        {"port up for=1s", "for=1s"},
        {"port down process=rping", "process=rping"},
        {"verb name=destroy_qp errno=EBUSY", "name=destroy_qp"},
        {"verb errno=0", "errno=0"},
        {"verb errno=512", "errno=512"},
        {"packet drop\x1b", "\x1b"},
        {"packet drop" + std::string(250, ' ') + "in", "packet"},
        {"packet drop\nport down\nsend oops", "oops"},
    };
    for (const auto &[rule, word] : cases)
        EXPECT_EQ(node.try_faults(rule).substr(0, word.size() + 2), word + ": ") << rule;
    world.run(kSecond);
    EXPECT_TRUE(node.faults().empty() && node.news.empty());
}

TEST_F(Rules, AreTakenAsPeopleTypeThem)
{
    node.set_faults("# comment\r\n\r\n  Send\tOPCODE=rdma-write status=IBV_WC_REM_ACCESS_ERR \r\n"
                    "verb errno=12 name=ibv_reg_mr # no memory");
    const auto listed = node.faults();
    ASSERT_EQ(listed.size(), 2U);
    EXPECT_STREQ(listed[0].text, "Send\tOPCODE=rdma-write status=IBV_WC_REM_ACCESS_ERR");
    EXPECT_STREQ(listed[1].text, "verb errno=12 name=ibv_reg_mr");
    EXPECT_EQ(rxe_core_verb_fault(node.core, RXE_VERB_REG_MR, nullptr), -ENOMEM);
    EXPECT_EQ(rxe_core_verb_fault(node.core, RXE_VERB_ALLOC_PD, nullptr), 0);
}

TEST_F(Rules, AreLimitedAndCanBeCleared)
{
    for (u32 i = 1; i < RXE_MAX_RULES; i++)
        node.set_faults("packet drop");
    EXPECT_EQ(node.try_faults("packet drop\nqp fatal"),
              "qp: begins one rule too many: a device takes " + std::to_string(RXE_MAX_RULES));
    node.set_faults("verb errno=EIO");
    EXPECT_EQ(failures(1), "x");

    node.clear_faults(RXE_MAX_RULES);
    EXPECT_EQ(failures(1), ".");
    EXPECT_EQ(error_of([&] { node.clear_faults(RXE_MAX_RULES); }), ENOENT);
    EXPECT_EQ(node.faults().size(), RXE_MAX_RULES - 1U);
    node.clear_faults();
    EXPECT_TRUE(node.faults().empty());
}

TEST_F(Rules, FireWhenTheySay)
{
    EXPECT_EQ(under("", 4), "xxxx");
    EXPECT_EQ(under("nth=3", 6), "..x...");
    EXPECT_EQ(under("times=2", 6), "xx....");
    EXPECT_EQ(under("after=1.5ms", 4), "..xx");
    EXPECT_EQ(under("nth=2 for=2500us", 6), ".xxx..");
    EXPECT_EQ(under("after=0.002s nth=2 times=2", 7), "...xx..");
    EXPECT_EQ(node.faults()[0].fired, 2U);
    EXPECT_EQ(node.faults()[0].matched, 3U);

    under("nth=2", 0);
    node.set_faults("verb errno=EIO nth=5\nverb errno=EIO nth=5");
    EXPECT_EQ(failures(8), ".x..xx..") << "each counts for itself, and one fires at a time";
}

TEST_F(Rules, DrawTheSameFromTheSameSeed)
{
    const std::string drawn = under("chance=25% seed=7", 2000);
    EXPECT_NEAR(std::ranges::count(drawn, 'x'), 500, 60);
    EXPECT_EQ(under("chance=25% seed=7", 2000, 99), drawn);
    EXPECT_NE(under("chance=25% seed=8", 2000), drawn);

    const std::string unseeded = under("chance=25%", 200);
    const rxe_rule_report report = node.faults()[0];
    EXPECT_TRUE(report.was_given_seed);
    EXPECT_EQ(under("chance=25% seed=" + std::to_string(report.seed), 200), unseeded);
    EXPECT_NE(under("chance=25%", 200), unseeded) << "two rules draw apart";
}

TEST_F(Rules, TellProcessesApart)
{
    const rxe_process one{7, "ib_write_bw"}, other{8, "a_very_long_nam"};
    auto pattern = [&](const char *match) {
        under(match, 0);
        std::string all = failures(1, &one);
        all += failures(1, &other);
        return all + failures(1);
    };
    EXPECT_EQ(pattern("pid=8"), ".x.");
    EXPECT_EQ(pattern("process=ib_write_bw"), "x..");
    EXPECT_EQ(pattern("process=ib_write"), "...");
    EXPECT_EQ(pattern("process=a_very_long_name_indeed"), ".x.");
    EXPECT_EQ(pattern("process=kernel"), "..x");
}

} // namespace
