// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What linux/ and rdma-core make of core.h, as objects. A user's queues are driven through their
// rings alone, as the provider drives them. A node destroys whatever its test has left.
#pragma once

#include "space.hpp"

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <shared_mutex>
#include <string>

struct rxe_host_device {};
struct rxe_host_qp {};
struct rxe_host_cq {};
struct rxe_host_srq {};

namespace fake {

using Completion = rxe_abi_completion;
using Events = std::vector<rxe_event>;

// Thrown when the core returns an errno.
struct Refused {
    int error; // positive
};

void check(int result);
// The errno with which `action` is refused, or zero.
int error_of(const std::function<void()> &action);

inline constexpr u32 kRemoteRights = RXE_ACCESS_REMOTE_WRITE | RXE_ACCESS_REMOTE_READ |
                                     RXE_ACCESS_REMOTE_ATOMIC | RXE_ACCESS_FLUSH_GLOBAL;
inline constexpr u32 kAllRights = kRemoteRights | RXE_ACCESS_LOCAL_WRITE | RXE_ACCESS_MW_BIND;
inline constexpr u32 kPaged = kAllRights | RXE_ACCESS_ON_DEMAND;
inline constexpr u32 kQkey = 0x1234;

class Node;

// A send request.
struct Wr {
    u32 opcode = RXE_WR_SEND;
    Sges sges{};
    Sge remote{}; // for a bind or a fast registration, the region's range and key
    u32 flags = RXE_SEND_SIGNALED;
    u64 id = 0;
    u32 immediate = 0;
    u64 compare_add = 0;
    u64 swap = 0;
    std::optional<Data> bytes{}; // inline
    u32 ah = 0;
    u32 qpn = 0;
    u32 qkey = kQkey;
    u32 new_key = 0;
    u32 access = 0;
    u8 placement = 1; // of a FLUSH: global visibility
};

class Ring {
public:
    Ring() = default;
    explicit Ring(const rxe_ring &plan);

    rxe_abi_ring &header() const { return *static_cast<rxe_abi_ring *>(shape.memory); }
    u8 *slot(u32 index) const;
    // Appends an entry, which ends with a list that `tail` follows.
    void produce(const void *entry, size_t bytes, const void *tail, size_t tail_bytes) const;
    void post_receive(u64 id, const Sges &sges) const;

    rxe_ring shape{};

private:
    std::unique_ptr<u64[]> memory_;
};

struct Object {
    Object() = default;
    Object(const Object &) = delete;
    virtual ~Object() = default;
};

struct Pd : Object {
    explicit Pd(Node &node);
    ~Pd() override { rxe_core_pd_destroy(core); }

    rxe_core_device *const device;
    rxe_core_pd *core = nullptr;
};

struct Ah : Object {
    Ah(Pd &pd, const rxe_address &address);
    ~Ah() override { rxe_core_ah_destroy(core); }

    rxe_core_ah *core = nullptr;
    u32 number = 0;
};

struct Mr : Object, Memory {
    // A fast region starts out mapped and invalid.
    Mr(Pd &pd, u32 bytes, u32 access = kAllRights, u64 start = kDefaultIova,
       rxe_mr_kind kind = RXE_MR_USER);
    ~Mr() override { deregister(); }

    int reregister(Pd &pd, u32 access);
    int deregister();

    rxe_core_mr *core = nullptr;
    std::shared_ptr<Space> space; // if it was made with RXE_ACCESS_ON_DEMAND
};

struct Mw : Object {
    Mw(Pd &pd, u32 type);
    ~Mw() override { rxe_core_mw_destroy(core); }

    rxe_core_mw *core = nullptr;
    u32 key = 0;
};

struct Cq : Object, rxe_host_cq {
    Cq(Node &node, u32 entries, bool for_user = true);
    ~Cq() override { rxe_core_cq_destroy(core); }

    std::optional<Completion> poll();
    void resize(u32 entries);

    const bool user;
    rxe_core_cq *core = nullptr;
    Ring ring;
    Events events;
    std::atomic<u32> notifications = 0;
    std::function<void()> on_notify; // under the core's locks
};

struct Srq : Object, rxe_host_srq {
    Srq(Pd &pd, u32 requests);
    ~Srq() override { rxe_core_srq_destroy(core); }

    void resize(u32 requests);

    rxe_core_srq *core = nullptr;
    Ring ring;
    Events events;
};

struct QpOptions {
    u32 type = RXE_QPT_RC;
    bool user = true;
    u32 depth = 63;
    Pd *pd = nullptr; // the node's
    Cq *cq = nullptr; // one of its own, for both queues
    Srq *srq = nullptr;
};

struct Qp : Object, rxe_host_qp {
    static constexpr u32 kSges = 4;

    Qp(Node &owner, const QpOptions &options);
    ~Qp() override { destroy(); }

    void destroy();
    int modify(const rxe_qp_attr &wanted, u32 mask);
    int move_to(rxe_qp_state state);
    // From RESET to `last`, with `attr`.
    void bring_up(rxe_qp_state last = RXE_QPS_RTS);
    // Sets up `attr` for a peer.
    void aim_at(u8 host, u32 peer_qpn, bool ipv6 = false);
    u32 state() const { return rxe_core_qp_state(core); }

    void enqueue(const Wr &wr);
    void post(const Wr &wr);
    void post_receive(const Sges &sges, u64 id = 0);

    Node &node;
    Cq &cq;
    Srq *const srq;
    const u32 type;
    const bool user;
    rxe_core_qp *core = nullptr;
    u32 qpn = 0;
    rxe_qp_attr attr;
    Ring sends;
    Ring receives;
    Events events;
    rxe_process process{100, "test"}; // that made it, if it is a user's

    // The host's side of it.
    void cancel_callbacks(); // and clears `core`
    std::shared_mutex callbacks;
    std::atomic<bool> scheduled = false;
    std::atomic<u64> timer = 0;
    std::atomic<u64> watches = 0; // only the last one counts
    std::atomic<u32> queued = 0;
    u64 runs = 0; // by a worker
};

class Node : public rxe_host_device {
public:
    static constexpr u64 kLink = 7;

    explicit Node(u8 host);
    ~Node();

    // The object lives as long as the node.
    template <typename T, typename... Args>
    T &make(Args &&...args)
    {
        T *object = new T(std::forward<Args>(args)...);
        objects_.emplace_back(object);
        return *object;
    }

    Qp &qp(const QpOptions &options = {});
    Mr &mr(u32 bytes, u32 access = kAllRights);
    rxe_address address_of(u8 host, bool ipv6 = false) const;

    void receive(const Frame &frame);
    // In virtual time.
    rxe_sent transmit(Qp &sender, Frame frame);

    // Returns why they were refused, as "word: reason", or nothing.
    std::string try_faults(std::string_view rules, u64 seed = 1);
    void set_faults(std::string_view rules);
    void clear_faults(u32 rule = 0) const { check(rxe_core_faults_remove(core, rule)); }
    std::vector<rxe_rule_report> faults() const;
    void do_fault_work();

    const u8 number;
    rxe_core_device *core = nullptr;
    Pd *pd = nullptr;
    u64 counters[RXE_COUNTER_COUNT] = {};
    u64 traced_packets = 0;
    std::atomic<u64> fault_alarms = 0; // only the last one counts
    std::vector<rxe_fault_news> news;

    std::function<void(const rxe_batch &)> takes_batches; // in place of RoCE

    // Its qdisc.
    u64 nanoseconds_per_byte = 0;
    u32 queue_limit = ~0U; // bytes
    bool has_route = true;

private:
    std::vector<std::unique_ptr<Object>> objects_;
    u64 busy_until_ = 0;
    u32 queued_ = 0;
};

// Aims two QPs at each other, and brings both to RTS.
void connect(Qp &one, Qp &other, bool ipv6 = false);

} // namespace fake
