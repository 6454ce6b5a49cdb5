// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// One end of an RC connection, as an application sees it.
#pragma once

#include <rxe/fake/world.hpp>

#include <string>

namespace sim {

using namespace fake;

// Thrown when the model sees what must not happen.
struct Violation {
    std::string what;
};

inline void expect(bool condition, const char *otherwise)
{
    if (!condition)
        throw Violation{otherwise};
}

// What two ends agree on.
struct Terms {
    u32 mtu = 1024;
    u8 rd_atomic = 4;
    u8 timeout = 14;
    u8 rnr_timer = 14;
    bool ipv6 = false;
};

class Endpoint {
public:
    virtual ~Endpoint() = default;

    virtual u8 host() const = 0;
    virtual u32 qpn() const = 0;
    // Requests that each queue holds.
    virtual u32 depth() const = 0;

    // Forgets whatever it was doing before.
    virtual void connect(const Endpoint &peer, const Terms &terms, u32 sq_psn, u32 rq_psn) = 0;
    virtual Memory &memory(u32 bytes) = 0;

    virtual void enqueue(const Wr &wr) = 0;
    virtual void ring() = 0;
    virtual void post_receive(const Sges &sges, u64 id) = 0;
    virtual std::optional<Completion> poll() = 0;

    // A request that sends no packet, if this end has such a thing.
    virtual std::optional<Wr> local_request() { return std::nullopt; }
    virtual bool is_gone() const { return false; }
    virtual bool flushes_receives() const { return false; }

    // Called some time after a completion has appeared.
    std::function<void()> on_completion;
};

// An end that runs the core.
class CoreEndpoint : public Endpoint {
public:
    CoreEndpoint(Node &node, QpOptions options, bool with_srq);

    u8 host() const override { return qp_.node.number; }
    u32 qpn() const override { return qp_.qpn; }
    u32 depth() const override { return depth_; }

    void connect(const Endpoint &peer, const Terms &terms, u32 sq_psn, u32 rq_psn) override;
    Memory &memory(u32 bytes) override;

    void enqueue(const Wr &wr) override { qp_.enqueue(wr); }
    void ring() override;
    void post_receive(const Sges &sges, u64 id) override { qp_.post_receive(sges, id); }
    std::optional<Completion> poll() override { return qp_.cq.poll(); }

    std::optional<Wr> local_request() override;
    bool is_gone() const override { return !qp_.core; }
    bool flushes_receives() const override;

    // Changes something that traffic must not notice.
    void disturb();
    // Takes away something that traffic needs.
    void sabotage();

    // Takes some pages of its paged regions away, to be faulted in again.
    void shuffle_pages();

    Qp &qp() const { return qp_; }

    u32 percent_paged = 0; // of the regions to come

private:
    World &world_ = World::current();
    const u32 depth_;
    Qp &qp_;
    Mr &bound_;
    Mw &window_;
    std::vector<Mr *> regions_;
};

// Has `action` called soon after each completion, by arming the CQ as a program would.
void watch(Cq &cq, std::function<void()> action);

} // namespace sim
