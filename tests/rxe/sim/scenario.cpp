// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A scenario has three acts. In the storm anything may go wrong. Then the network heals, and all
// traffic must finish. Then the last stray packets arrive, and must change nothing.
#include "scenario.hpp"

#include "connection.hpp"
#include "flow.hpp"
#include "go_back_n.hpp"
#include "weather.hpp"

#include <support/kxx_host.hpp>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <unistd.h>

namespace sim {
namespace {

// Seven retries outlast a storm of this length, so no request may fail for want of them.
constexpr u64 kSurvivableStorm = 250 * kMillisecond;
// Slowest is a shallow receive queue in ERR, which is flushed twice a second.
constexpr u64 kTimeToFinish = 15 * kSecond;
constexpr u32 kMostEvents = 2'000'000;

char crash_note[48];

void print_crash_note()
{
    std::fputs(crash_note, stderr);
}

class Scenario {
public:
    Scenario(u64 seed, bool print_packets);
    ~Scenario() { support::allocation_fails = nullptr; }

    void run(Outcome &outcome);

private:
    // What a QP last sent of a READ's response.
    struct Response {
        u32 next_psn = 0;
        bool interrupted = false;
    };

    Node &any_node() { return *nodes_[random_.below(nodes_.size())]; }
    void in_storm(std::function<void()> event);
    Terms draw_terms();
    Workload draw_workload(bool between_cores);
    void add_connection();
    void begin_storm();
    void change_rules(Node &node);
    void heal();
    void inspect(const Frame &frame);
    bool is_finished() const;

    World world_;
    Random &random_ = world_.random;
    Weather weather_;
    const u64 storm_;
    const bool is_paged_ = random_.percent(35);
    std::vector<Node *> nodes_;
    std::deque<Connection> connections_;
    std::deque<Flow> flows_;
    std::map<std::pair<u8, u32>, Response> responses_;
};

Scenario::Scenario(u64 seed, bool print_packets)
    : world_(seed), storm_(random_.pick({2 * kMillisecond, 20 * kMillisecond, 100 * kMillisecond,
                                         kSurvivableStorm, kSurvivableStorm, 4 * kSurvivableStorm}))
{
    weather_.prints = print_packets;
    world_.latency = random_.pick({2, 20, 100, 700}) * kMicrosecond;
    world_.worker_delay = random_.pick({1, 10, 300}) * kMicrosecond;
    world_.workers = random_.pick({100, 1, 0});
    world_.piece_bytes = random_.pick({333, 4096, 32768, 65536});
    world_.batch_limit = random_.pick({1, 5, 64, 64});
    world_.splits_batches = random_.percent(20);
    world_.has_gro = random_.percent(30);
    world_.has_fast_strings = random_.percent(20);
    world_.tracing = random_.percent(10);
    if (random_.percent(10))
        world_.simd = RXE_SIMD_NONE;
    world_.tap = [this](const Frame &frame) { inspect(frame); };

    for (u32 count = random_.between(2, 3); count > 0; count--)
        nodes_.push_back(&world_.add_node());
    for (u32 count = random_.pick({1, 1, 2, 3}); count > 0; count--)
        add_connection();
    if (random_.percent(25)) {
        Node &from = any_node();
        Node &to = any_node();
        const Terms terms = draw_terms();
        flows_.emplace_back(from, to, random_.pick({RXE_QPT_UC, RXE_QPT_UD}), terms,
                            is_paged_ ? kPaged : kAllRights);
    }
    begin_storm();
}

// Most traffic is over long before most storms, so events lean towards the start.
void Scenario::in_storm(std::function<void()> event)
{
    const u64 within = storm_ >> random_.below(8);
    world_.after(random_.below(within), std::move(event));
}

Terms Scenario::draw_terms()
{
    return {.mtu = random_.pick({256U, 256U, 512U, 1024U, 4096U}),
            .rd_atomic = random_.pick<u8>({1, 2, 3, 16}),
            .timeout = random_.pick<u8>({8, 12, 14}),
            .rnr_timer = random_.pick<u8>({8, 12, 18}),
            .ipv6 = random_.percent(30)};
}

Workload Scenario::draw_workload(bool between_cores)
{
    Workload workload;
    for (const u32 opcode :
         {RXE_WR_SEND, RXE_WR_SEND_WITH_IMM, RXE_WR_RDMA_WRITE, RXE_WR_RDMA_WRITE_WITH_IMM,
          RXE_WR_RDMA_READ, RXE_WR_RDMA_READ, RXE_WR_ATOMIC_CMP_AND_SWP,
          RXE_WR_ATOMIC_FETCH_AND_ADD, RXE_WR_BIND_MW})
        if (random_.percent(50))
            workload.opcodes.push_back(opcode);
    if (between_cores && random_.percent(20))
        workload.opcodes.insert(workload.opcodes.end(), {RXE_WR_ATOMIC_WRITE, RXE_WR_FLUSH});
    if (workload.opcodes.empty())
        workload.opcodes = {RXE_WR_RDMA_WRITE};

    workload.longest = random_.percent(6) ? 150'000 : random_.pick({300, 2000, 2000, 12'000});
    workload.requests = random_.between(0, std::min(60U, 4 + 250'000 / workload.longest));
    workload.pause = random_.pick<u64>({0, 50 * kMicrosecond, 2 * kMillisecond});
    workload.receive_delay = random_.pick<u64>({0, 0, 100 * kMicrosecond, 3 * kMillisecond});
    workload.one_bad_key = random_.percent(3);
    return workload;
}

void Scenario::add_connection()
{
    std::vector<CoreEndpoint *> ours;
    bool has_srq = false;
    auto core_end = [&](Node &node) {
        const QpOptions options{.user = random_.percent(70), .depth = random_.pick({3U, 15U, 63U})};
        const bool srq = random_.percent(15);
        auto end = std::make_unique<CoreEndpoint>(node, options, srq);
        end->percent_paged = is_paged_ ? random_.pick({50, 100}) : 0;
        has_srq |= srq;
        ours.push_back(end.get());
        return end;
    };

    const u32 first = random_.below(nodes_.size());
    std::unique_ptr<Endpoint> one = core_end(*nodes_[first]);
    std::unique_ptr<Endpoint> other;
    if (random_.percent(30))
        other = std::make_unique<GoBackN>(10 + connections_.size());
    else
        other = core_end(*nodes_[(first + random_.percent(85)) % nodes_.size()]);
    Connection &connection = connections_.emplace_back(std::move(one), std::move(other));

    auto start = [this, &connection, between_cores = ours.size() == 2] {
        const Terms terms = draw_terms();
        const Workload forth = draw_workload(between_cores);
        connection.start(terms, forth, draw_workload(between_cores));
        if (storm_ > kSurvivableStorm)
            connection.doom();
    };
    start();

    for (u32 count = random_.pick({0, 0, 2, 6}); count > 0; count--)
        in_storm([end = ours[random_.below(ours.size())]] { end->disturb(); });
    for (u32 count = is_paged_ ? random_.pick({10, 100, 400}) : 0; count > 0; count--)
        in_storm([end = ours[random_.below(ours.size())]] { end->shuffle_pages(); });
    if (random_.percent(15)) {
        in_storm([&connection, end = ours[random_.below(ours.size())]] {
            connection.poll();
            connection.doom();
            end->sabotage();
        });
    } else if (!has_srq && random_.percent(15)) { // an SRQ would keep the old streams' receives
        in_storm(start);
    }
}

void Scenario::begin_storm()
{
    auto chance = [this] { return random_.pick({0U, 0U, 0U, 10U, 50U, 150U}); };
    weather_.faults = {chance() * 2,
                       chance(),
                       chance(),
                       chance(),
                       chance() / 2,
                       chance(),
                       random_.pick({0U, 500U, 1000U})};
    if (const u32 failures = random_.pick({0, 0, 0, 2, 20}))
        support::allocation_fails = [this, failures] { return random_.percent(failures); };

    for (Node *node : nodes_) {
        if (random_.percent(25)) {
            node->nanoseconds_per_byte = random_.pick({1, 10, 100});
            node->queue_limit = random_.pick({10'000U, 70'000U, ~0U});
        }
        if (random_.percent(5))
            in_storm([node] { node->has_route = false; });
        for (u32 count = random_.pick({0, 0, 1, 4}); count > 0; count--)
            in_storm([this, node] { change_rules(*node); });
    }

    for (u32 count = random_.pick({0, 0, 1, 3}); count > 0; count--) {
        in_storm([this, mute = random_.next() & random_.next(), deaf = random_.next()] {
            weather_.mute = mute;
            weather_.deaf = deaf;
        });
        in_storm([this] { weather_.mute = weather_.deaf = 0; });
    }
    world_.after(storm_, [this] { heal(); });
}

// Injected faults that RC survives. They also move a device's own QPs between slices and packets.
void Scenario::change_rules(Node &node)
{
    if (random_.percent(30))
        return node.clear_faults();
    node.try_faults(
        random_.pick({"packet drop chance=10%", "packet in drop nth=5 for=3ms",
                      "packet out delay=2ms chance=10%", "packet in delay=200us",
                      "packet duplicate chance=20%", "packet reorder chance=20% times=30",
                      "packet corrupt chance=5%", "packet opcode=ack drop times=3",
                      "send rnr chance=30%", "receive rnr chance=30% times=5", "port down for=5ms",
                      "port down nth=3 for=1ms", "page delay=20ms chance=30%"}),
        random_.next());
}

void Scenario::heal()
{
    weather_.faults = {};
    weather_.mute = weather_.deaf = 0;
    support::allocation_fails = nullptr;
    for (Node *node : nodes_) {
        node->clear_faults();
        node->has_route = true;
        node->queue_limit = ~0U;
    }
}

// Linux's rxe completes a READ with half its data if an ACK lands inside the response. It passes
// over an RNR NAK for a packet that it has had.
void Scenario::inspect(const Frame &frame)
{
    // A rule may have taken the packets that would explain these.
    if (frame.from() <= nodes_.size() && !nodes_[frame.from() - 1]->faults().empty()) {
        std::erase_if(responses_, [&](const auto &each) { return each.first.first == frame.to(); });
        return;
    }
    for (u32 i = 0; i < frame.packets(); i++) {
        const View bytes = frame.packet(i);
        const u8 opcode = bytes[0];
        const u32 qpn = bytes[5] << 16 | bytes[6] << 8 | bytes[7];
        const u32 psn = bytes[9] << 16 | bytes[10] << 8 | bytes[11];
        if (opcode < kReadFirst || opcode > kAck)
            continue;

        Response &response = responses_[{frame.to(), qpn}];
        if (opcode == kAck) {
            const bool is_rnr = bytes[12] >> 5 == 1;
            const bool is_older = ((response.next_psn - 1 - psn) & kPsnMask) < kPsnMask / 2;
            response.interrupted |= !(is_rnr && is_older);
            continue;
        }
        if ((opcode == kReadMiddle || opcode == kReadLast) && response.interrupted &&
            psn == response.next_psn)
            world_.after(0, [] { throw Violation{"an ACK was sent inside a READ's response"}; });
        response = {(psn + 1) & kPsnMask, false};
    }
}

bool Scenario::is_finished() const
{
    return std::ranges::all_of(connections_, &Connection::is_finished) &&
           std::ranges::all_of(flows_, &Flow::is_finished);
}

void Scenario::run(Outcome &outcome)
{
    const u64 start = world_.now;
    const u64 healed = start + storm_;
    for (u32 events = 0; world_.now < healed || !is_finished(); events++) {
        expect(world_.step(healed + kTimeToFinish), "the network has healed, but traffic is stuck");
        expect(events < kMostEvents, "the work never ends");
    }
    outcome.nanoseconds = world_.now - start;

    world_.run(2 * Weather::kLongestDelay);
    for (Connection &connection : connections_)
        connection.stop();
    world_.run(kSecond);
    for (Connection &connection : connections_) {
        connection.poll();
        connection.check_memory();
        outcome.successes += connection.successes();
    }
    for (const Flow &flow : flows_)
        flow.check_memory();
    for (const Node *node : nodes_)
        for (u32 counter = 0; counter < RXE_COUNTER_COUNT; counter++)
            outcome.counters[counter] += node->counters[counter];
}

} // namespace

Outcome run_scenario(u64 seed, bool print_packets)
{
    std::snprintf(crash_note, sizeof(crash_note), "seed %llu: crashed\n", seed);
    for (const int signal : {SIGABRT, SIGSEGV}) {
        std::signal(signal, [](int number) {
            print_crash_note();
            _exit(128 + number);
        });
    }

    Outcome outcome;
    const size_t allocations = support::live_allocations();
    try {
        Scenario(seed, print_packets).run(outcome);
        expect(support::live_allocations() == allocations, "memory has leaked");
    } catch (const Violation &violation) {
        outcome.violation = violation.what;
    } catch (const Refused &refused) {
        outcome.violation = "a verb was refused with errno " + std::to_string(refused.error);
    }
    crash_note[0] = 0;
    return outcome;
}

} // namespace sim

// The sanitizers call these before they report.
extern "C" void __asan_on_error()
{
    sim::print_crash_note();
}

extern "C" void __ubsan_on_report()
{
    sim::print_crash_note();
}
