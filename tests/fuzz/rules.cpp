// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Rules of injected faults: any bytes, and lines made of the grammar's own words. Whatever is
// accepted then meets traffic.
#include "victim.hpp"

#include <string>

namespace {

using namespace fuzz;

std::string draw_line(Input &input)
{
    static const char *const subjects[] = {"packet", "send", "receive", "remote", "verb", "device",
                                           "port",   "qp",   "cq",      "srq",    "page"};
    static const char *const words[] = {"in",
                                        "out",
                                        "peer=10.0.0.2",
                                        "peer=fd00::1,10.0.0.1",
                                        "qp=1",
                                        "opcode=write",
                                        "opcode=ack",
                                        "opcode=0x0a",
                                        "process=test",
                                        "pid=100",
                                        "wr_id=0",
                                        "name=modify_qp",
                                        "drop",
                                        "delay=1ms",
                                        "duplicate",
                                        "reorder",
                                        "corrupt",
                                        "rnr",
                                        "late=0.5ms",
                                        "fatal",
                                        "down",
                                        "up",
                                        "overrun",
                                        "limit",
                                        "fail",
                                        "errno=ENOMEM",
                                        "status=loc_prot_err",
                                        "status=rem_inv_req_err",
                                        "status=rem_access_err",
                                        "status=rem_op_err",
                                        "status=retry_exc_err",
                                        "status=wr_flush_err",
                                        "status=bad_resp_err",
                                        "nth=2",
                                        "times=3",
                                        "chance=50%",
                                        "seed=1",
                                        "after=100us",
                                        "for=2ms",
                                        "#",
                                        "\n"};

    std::string line = input.pick(subjects);
    for (u32 count = 1 + input.byte() % 3; count > 0; count--)
        (line += ' ') += input.pick(words);
    while (input.rarely())
        line.insert(input.byte() % (line.size() + 1), 1 + input.byte() % 3, char(input.byte()));
    if (input.rarely())
        line.resize(input.byte() % line.size());
    return line;
}

void offer(Node &node, std::string_view text)
{
    const size_t before = node.faults().size();
    const bool refused = !node.try_faults(text).empty();
    const std::vector<rxe_rule_report> after = node.faults();
    insist(!refused || after.size() == before, "a refusal has changed the rules");
    insist(after.size() <= RXE_MAX_RULES, "a device has too many rules");
    if (after.size() > before && after.size() < RXE_MAX_RULES) {
        insist(node.try_faults(after.back().text).empty(), "a rule as it is listed is refused");
        node.clear_faults(after.back().number + 1);
    }
}

void script(World &world, Input &input)
{
    Node &node = world.add_node();
    Node &peer = input.byte() % 2 ? node : world.add_node();
    Srq &srq = node.make<Srq>(*node.pd, 63);
    Qp *const qps[] = {&node.qp({.srq = &srq}), &peer.qp({.user = false})};
    const Mr *const memories[] = {&node.mr(3000), &peer.mr(3000)};
    connect(*qps[0], *qps[1]);

    for (u32 step = 0; step < 30 && !input.empty(); step++) {
        offer(node, draw_line(input));
        if (input.rarely())
            node.clear_faults();
        const u32 side = input.byte() % 2;
        const u32 opcode = input.pick({RXE_WR_SEND, RXE_WR_RDMA_WRITE_WITH_IMM, RXE_WR_RDMA_READ});
        error_of([&] {
            qps[1 - side]->post_receive({memories[1 - side]->all()});
            qps[side]->post({opcode, {memories[side]->all()}, memories[1 - side]->all()});
        });
        world.run(input.byte() * kMicrosecond);
    }
}

} // namespace

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    {
        World world;
        offer(world.add_node(), {reinterpret_cast<const char *>(data), size});
    }
    play(data, size, script);
    return 0;
}
