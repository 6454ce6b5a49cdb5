// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "go_back_n.hpp"

#include <cstring>
#include <utility>

namespace sim {
namespace {

constexpr u32 kWindow = 48;
constexpr u32 kMostTimeouts = 60;
constexpr u64 kTimeout = 16 * kMillisecond;
constexpr u64 kRnrWait = kMillisecond;

bool needs_answer(u32 opcode)
{
    return opcode == RXE_WR_RDMA_READ || opcode == RXE_WR_ATOMIC_CMP_AND_SWP ||
           opcode == RXE_WR_ATOMIC_FETCH_AND_ADD;
}

Data bytes_of(u64 word)
{
    Data data(8);
    std::memcpy(data.data(), &word, 8);
    return data;
}

} // namespace

GoBackN::GoBackN(u8 host) : host_(host)
{
    world_.strangers[host] = [this](const Frame &frame) { receive(frame); };
}

void GoBackN::connect(const Endpoint &peer, const Terms &terms, u32 sq_psn, u32 rq_psn)
{
    peer_host_ = peer.host();
    peer_qpn_ = peer.qpn();
    terms_ = terms;
    requester_ = {.first_psn = sq_psn};
    responder_ = {.expected = rq_psn, .acked = rq_psn - 1};
    failed_ = false;
    timer_++;
}

Memory &GoBackN::memory(u32 bytes)
{
    Memory &memory = *regions_.emplace_back(std::make_unique<Memory>(bytes));
    memory.key = regions_.size();
    return memory;
}

void GoBackN::post_receive(const Sges &sges, u64 id)
{
    responder_.receives.emplace_back(sges, id);
}

std::optional<Completion> GoBackN::poll()
{
    if (completions_.empty())
        return std::nullopt;
    const Completion completion = completions_.front();
    completions_.pop_front();
    return completion;
}

void GoBackN::complete(const Completion &completion)
{
    if (completions_.empty())
        world_.after(kMicrosecond, on_completion);
    completions_.push_back(completion);
}

void GoBackN::fail(rxe_wc_status status)
{
    failed_ = true;
    for (const Work &work : std::exchange(requester_.queue, {}))
        complete({.wr_id = work.wr.id, .status = std::exchange(status, RXE_WC_WR_FLUSH_ERR)});
}

void GoBackN::transmit(Packet packet)
{
    packet.qpn = peer_qpn_;
    packet.psn &= kPsnMask;
    world_.wire(Frame::between(host_, peer_host_, terms_.ipv6, {encode(packet)}, next_id_++));
}

void GoBackN::receive(const Frame &frame)
{
    if (failed_ || !frame.is_intact())
        return;
    const Packet packet = decode(frame.bytes);
    if (packet.opcode >= kReadFirst && packet.opcode <= kAtomicAck)
        on_response(packet);
    else if (packet.opcode != kCnp)
        on_request(packet);
}

// The requester.

void GoBackN::enqueue(const Wr &wr)
{
    const u32 length = wr.bytes ? wr.bytes->size() : length_of(wr.sges);
    requester_.queue.push_back({wr, requester_.posted, packets_for(length), length});
    requester_.posted += packets_for(length);
}

void GoBackN::ring()
{
    Requester &r = requester_;
    if (failed_)
        return fail(RXE_WC_WR_FLUSH_ERR);

    u32 unanswered = 0;
    for (const Work &work : r.queue) {
        const u32 end = work.first + work.packets;
        const bool asks = needs_answer(work.wr.opcode);
        if (((work.wr.flags & RXE_SEND_FENCE) && unanswered > 0) ||
            (asks && unanswered++ == terms_.rd_atomic))
            return;
        while (r.next < end) {
            if (r.waiting || r.next >= r.acked + kWindow)
                return;
            if (r.sent == r.acked)
                start_timer(kTimeout);
            transmit(request_packet(work, r.next - work.first));
            r.next = asks ? end : r.next + 1;
            r.sent = std::max(r.sent, r.next);
        }
    }
}

Packet GoBackN::request_packet(const Work &work, u32 index)
{
    const Wr &wr = work.wr;
    const u32 offset = index * terms_.mtu;
    const bool last = index + 1 == work.packets;
    Packet packet{.psn = requester_.first_psn + work.first + index,
                  .ack_request = last || index % 16 == 15,
                  .address = wr.remote.address + offset,
                  .key = wr.remote.key,
                  .length = work.length - offset,
                  .operand = wr.compare_add,
                  .immediate = __builtin_bswap32(wr.immediate)};

    if (wr.opcode == RXE_WR_RDMA_READ) {
        packet.opcode = kRead;
    } else if (wr.opcode == RXE_WR_ATOMIC_FETCH_AND_ADD) {
        packet.opcode = kFetchAdd;
    } else if (wr.opcode == RXE_WR_ATOMIC_CMP_AND_SWP) {
        packet.opcode = kCompareSwap;
        packet.compare = std::exchange(packet.operand, wr.swap);
    } else {
        const bool send = wr.opcode == RXE_WR_SEND || wr.opcode == RXE_WR_SEND_WITH_IMM;
        const bool immediate = wr.opcode != RXE_WR_SEND && wr.opcode != RXE_WR_RDMA_WRITE;
        const u8 place =
            last ? (index ? kSendLast : kSendOnly) + immediate : (index ? kSendMiddle : kSendFirst);
        packet.opcode = place + (send ? 0 : kWriteFirst);

        const u32 bytes = std::min(terms_.mtu, work.length - offset);
        if (wr.bytes) {
            packet.payload = *wr.bytes;
        } else if (bytes) {
            // The model's SGEs for sending lie end to end.
            const Memory &source = region(wr.sges);
            packet.payload = source.read(wr.sges[0].address - source.iova + offset, bytes);
        }
    }
    return packet;
}

void GoBackN::on_response(const Packet &packet)
{
    Requester &r = requester_;
    const u32 number = r.acked + ((packet.psn - r.first_psn - r.acked) & kPsnMask);
    if (number >= r.sent)
        return;

    if (packet.opcode == kAck && packet.syndrome <= kAcked) {
        if (!advance(number + 1, false))
            go_back();
    } else if (!advance(number, false) || packet.syndrome == kNakSequence) {
        go_back();
    } else if (packet.syndrome > kNakSequence) {
        return fail(RXE_WC_REM_ACCESS_ERR);
    } else if (packet.syndrome >= kNotReady) {
        r.waiting = true;
        r.timeouts = 0;
        start_timer(kRnrWait);
    } else {
        const Work &work = r.queue.front();
        const u32 offset = (number - work.first) * terms_.mtu;
        const Data data = packet.opcode == kAtomicAck ? bytes_of(packet.operand) : packet.payload;
        expect(needs_answer(work.wr.opcode) &&
                   data.size() == std::min(terms_.mtu, work.length - offset),
               "a response does not suit its request");
        region(work.wr.sges).write(work.wr.sges, data, offset);
        advance(number + 1, true);
    }
    ring();
}

// False if a READ or an atomic before `end` still lacks its answer.
bool GoBackN::advance(u32 end, bool answered)
{
    Requester &r = requester_;
    while (r.acked < end) {
        const Work &work = r.queue.front();
        if (needs_answer(work.wr.opcode) && !answered)
            return false;
        r.acked = std::min(end, work.first + work.packets);
        r.next = std::max(r.next, r.acked);
        r.going_back = r.waiting = false;
        r.timeouts = 0;
        start_timer(kTimeout);
        if (r.acked < work.first + work.packets)
            break;
        if (work.wr.flags & RXE_SEND_SIGNALED)
            complete({.wr_id = work.wr.id, .length = work.length});
        r.queue.pop_front();
    }
    return true;
}

void GoBackN::go_back()
{
    if (!std::exchange(requester_.going_back, true))
        requester_.next = requester_.acked;
}

void GoBackN::start_timer(u64 nanoseconds)
{
    world_.after(nanoseconds, [this, timer = ++timer_] {
        Requester &r = requester_;
        if (timer != timer_ || failed_ || r.acked == r.sent)
            return;
        if (++r.timeouts > kMostTimeouts)
            return fail(RXE_WC_RETRY_EXC_ERR);
        r.waiting = false;
        r.next = r.acked;
        start_timer(kTimeout);
        ring();
    });
}

// The responder.

void GoBackN::on_request(const Packet &packet)
{
    Responder &r = responder_;
    const u32 ahead = (packet.psn - r.expected) & kPsnMask;
    if (ahead > kPsnMask / 2)
        return on_duplicate(packet);
    if (ahead > 0) {
        if (!std::exchange(r.nak_sent, true))
            transmit({.opcode = kAck, .psn = r.expected, .syndrome = kNakSequence});
        return;
    }

    r.nak_sent = false;
    const u8 syndrome = execute(packet);
    if (syndrome != kAcked)
        transmit({.opcode = kAck, .psn = packet.psn, .syndrome = syndrome});
    if (syndrome == kNakAccess)
        fail(RXE_WC_WR_FLUSH_ERR);
}

void GoBackN::on_duplicate(const Packet &packet)
{
    if (packet.opcode < kRead)
        return transmit({.opcode = kAck, .psn = responder_.acked});
    for (Answer &old : responder_.answers) {
        const u32 from = (packet.psn - old.request.psn) & kPsnMask;
        if (from >= old.packets || from < old.resumed)
            continue;
        const u32 offset = from * terms_.mtu;
        expect(packet.address == old.request.address + offset &&
                   packet.length == old.request.length - offset,
               "a request has changed since it was first sent");
        old.resumed = from;
        answer(old, from, packet.length);
    }
}

u8 GoBackN::execute(const Packet &packet)
{
    Responder &r = responder_;
    if (packet.key > regions_.size())
        return kNakAccess;
    if (packet.opcode < kRead)
        return place(packet);

    Answer fresh{packet, packets_for(packet.length), 0, 0};
    if (packet.opcode != kRead) {
        Memory &target = *regions_[packet.key - 1];
        const u32 offset = packet.address - target.iova;
        fresh.original = target.word(offset);
        if (packet.opcode == kFetchAdd)
            target.write(offset, bytes_of(fresh.original + packet.operand));
        else if (fresh.original == packet.compare)
            target.write(offset, bytes_of(packet.operand));
    }
    if (r.answers.size() == terms_.rd_atomic)
        r.answers.pop_front();
    r.answers.push_back(fresh);
    r.expected += fresh.packets;
    answer(fresh, 0, packet.length);
    return kAcked;
}

u8 GoBackN::place(const Packet &packet)
{
    Responder &r = responder_;
    const bool send = packet.opcode < kWriteFirst;
    const u8 place = packet.opcode % kWriteFirst;
    const bool first = place == kSendFirst || place >= kSendOnly;
    const bool last = place >= kSendLast;
    const bool immediate = place == kSendLastImm || place == kSendOnlyImm;
    expect(first == (r.placed == 0) && (last || packet.payload.size() == terms_.mtu),
           "a request does not suit its message");
    if ((send || immediate) && r.receives.empty())
        return kNotReady | terms_.rnr_timer;

    if (first && !send)
        r.write = packet;
    const Sges to =
        send ? r.receives.front().first : Sges{{r.write.address, r.write.length, r.write.key}};
    region(to).write(to, packet.payload, r.placed);
    r.placed += packet.payload.size();

    if (last && (send || immediate)) {
        complete({.wr_id = r.receives.front().second,
                  .opcode = send ? RXE_WC_RECV : RXE_WC_RECV_RDMA_WITH_IMM,
                  .length = r.placed,
                  .immediate = __builtin_bswap32(packet.immediate),
                  .flags = immediate ? u32{RXE_WC_WITH_IMM} : 0});
        r.receives.pop_front();
    }
    if (last)
        r.placed = 0;
    r.acked = r.expected++;
    if (packet.ack_request)
        transmit({.opcode = kAck, .psn = r.acked});
    return kAcked;
}

void GoBackN::answer(const Answer &answer, u32 from, u32 bytes)
{
    const Packet &request = answer.request;
    if (request.opcode != kRead)
        return transmit({.opcode = kAtomicAck, .psn = request.psn, .operand = answer.original});

    const Memory &source = *regions_[request.key - 1];
    for (u32 index = from; index < answer.packets; index++) {
        const bool last = index + 1 == answer.packets;
        const u32 run = std::min(bytes, terms_.mtu);
        transmit(
            {.opcode = index ? (last ? kReadLast : kReadMiddle) : (last ? kReadOnly : kReadFirst),
             .psn = request.psn + index,
             .payload = source.read(request.address - source.iova + index * terms_.mtu, run)});
        bytes -= run;
    }
}

} // namespace sim
