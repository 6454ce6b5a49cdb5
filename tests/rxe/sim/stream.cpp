// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "stream.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace sim {
namespace {

constexpr u32 kMostInline = 64;
constexpr u32 kGap = 8; // between buffers

u32 area_for(const Workload &workload)
{
    return workload.longest + workload.longest / 2 + 64;
}

bool is_send(const Wr &wr)
{
    return wr.opcode == RXE_WR_SEND || wr.opcode == RXE_WR_SEND_WITH_IMM;
}

bool is_atomic(const Wr &wr)
{
    return wr.opcode == RXE_WR_ATOMIC_CMP_AND_SWP || wr.opcode == RXE_WR_ATOMIC_FETCH_AND_ADD;
}

bool has_immediate(const Wr &wr)
{
    return wr.opcode == RXE_WR_SEND_WITH_IMM || wr.opcode == RXE_WR_RDMA_WRITE_WITH_IMM;
}

bool has_result(const Wr &wr)
{
    return wr.opcode == RXE_WR_RDMA_READ || is_atomic(wr);
}

bool overlap(u32 one, size_t one_bytes, u32 other, size_t other_bytes)
{
    return std::max(one, other) < std::min(one + one_bytes, other + other_bytes);
}

// Up to three SGEs, some of them empty, that begin at `next` and move it on.
Sges scatter(Random &random, u32 &next, u32 bytes, u32 gap)
{
    Sges sges;
    for (u32 left = random.between(1, 3); left > 0; left--) {
        const u32 length = left == 1 ? bytes : random.between(0, bytes);
        sges.push_back({next, length, 0});
        next += length + gap;
        bytes -= length;
    }
    return sges;
}

void move_into(const Memory &memory, Sges &sges)
{
    for (Sge &sge : sges)
        sge = memory.sge(sge.address, sge.length);
}

} // namespace

Stream::Stream(Endpoint &requester, Endpoint &responder, const Workload &workload, bool &doomed)
    : requester_(requester), responder_(responder), workload_(workload), doomed_(doomed),
      source_(requester.memory(area_for(workload))), target_(responder.memory(area_for(workload))),
      source_bytes_(world_.random.data(source_.size)), settled_(world_.random.data(target_.size)),
      requests_(workload.requests)
{
    source_.write(0, source_bytes_);
    target_.write(0, settled_);

    Random &random = world_.random;
    const u32 bad = workload.one_bad_key ? random.below(requests_.size() + 1) : ~0U;
    Data target = settled_;
    std::vector<const Request *> unfenced_reads;
    for (u32 id = 0, unsignalled = 0; id < requests_.size(); id++) {
        Request &request = requests_[id];
        request.bad_key = id == bad;
        plan(request, target);

        // A READ may see a later WRITE, unless a fence stands between them.
        const bool fence = std::ranges::any_of(unfenced_reads, [&](const Request *read) {
            return overlap(read->offset, read->length, request.offset, request.written.size());
        });
        if (fence)
            unfenced_reads.clear();
        if (request.wr.opcode == RXE_WR_RDMA_READ)
            unfenced_reads.push_back(&request);

        const bool signal =
            id + 1 == requests_.size() || ++unsignalled == requester.depth() || random.percent(60);
        if (signal)
            unsignalled = 0;
        request.wr.flags = (signal ? RXE_SEND_SIGNALED : 0) | (fence ? RXE_SEND_FENCE : 0);
        request.wr.id = id;
    }
    lay_out();
}

void Stream::plan(Request &request, Data &target)
{
    Random &random = world_.random;
    Wr &wr = request.wr;
    wr.opcode = workload_.opcodes[random.below(workload_.opcodes.size())];
    if (wr.opcode == RXE_WR_BIND_MW) {
        wr = requester_.local_request().value_or(Wr{});
        request.bad_key = false;
        return;
    }

    const u32 any = random.between(workload_.shortest, workload_.longest);
    const bool word = is_atomic(wr) || wr.opcode == RXE_WR_ATOMIC_WRITE;
    request.length =
        word ? 8
             : std::max(workload_.shortest, random.pick({any, any & ~255U, any / 16, any % 65}));
    request.offset = word ? 8 * random.below(4) : random.between(0, target_.size - request.length);
    request.bad_key &= request.length > 0 && !is_send(wr);
    wr.remote = target_.sge(request.offset, request.length);
    wr.remote.key ^= request.bad_key ? 0x80 : 0;
    wr.immediate = has_immediate(wr) ? random.next() : 0;

    u8 *place = &target[request.offset];
    if (has_result(wr)) {
        request.data.assign(place, place + request.length);
    } else if (wr.opcode != RXE_WR_FLUSH) {
        u32 from = random.between(0, source_.size - request.length);
        request.data.assign(&source_bytes_[from], &source_bytes_[from] + request.length);
        if (word || (request.length <= kMostInline && random.percent(50)))
            wr.bytes = request.data;
        else
            move_into(source_, wr.sges = scatter(random, from, request.length, 0));
        if (!is_send(wr))
            request.written = request.data;
    }

    if (is_atomic(wr)) {
        u64 value = 0;
        std::memcpy(&value, place, 8);
        wr.swap = random.next();
        wr.compare_add = random.percent(70) ? value : random.next();
        if (wr.opcode == RXE_WR_ATOMIC_FETCH_AND_ADD)
            value += wr.compare_add;
        else if (value == wr.compare_add)
            value = wr.swap;
        request.written.resize(8);
        std::memcpy(request.written.data(), &value, 8);
    }
    std::ranges::copy(request.written, place);
}

// Gives each result and each message a buffer of its own.
void Stream::lay_out()
{
    Random &random = world_.random;
    u32 results = kGap;
    u32 inbox = kGap;
    for (Request &request : requests_) {
        if (has_result(request.wr))
            request.wr.sges = scatter(random, results, request.length, kGap);
        if (is_send(request.wr))
            request.receive = scatter(random, inbox, request.length + random.below(3), kGap);
        if (is_send(request.wr) || has_immediate(request.wr))
            consumers_.push_back(request.wr.id);
    }

    results_ = &requester_.memory(results);
    inbox_ = &responder_.memory(inbox);
    for (Request &request : requests_) {
        if (has_result(request.wr))
            move_into(*results_, request.wr.sges);
        move_into(*inbox_, request.receive);
    }
}

void Stream::start()
{
    post_receives();
    post_sends();
}

void Stream::post_sends()
{
    auto can_post = [this] {
        return !stopped_ && !requester_.is_gone() && posted_ < requests_.size() &&
               posted_ - completed_ < requester_.depth();
    };
    if (!can_post() || std::exchange(sends_due_, true))
        return;
    world_.after(world_.random.below(workload_.pause + 1), [this, can_post] {
        sends_due_ = false;
        if (!can_post())
            return;
        for (u32 burst = world_.random.between(1, 16); burst > 0 && can_post(); burst--) {
            doomed_ |= requests_[posted_].bad_key;
            requester_.enqueue(requests_[posted_++].wr);
        }
        requester_.ring();
        post_sends();
    });
}

void Stream::post_receives()
{
    if (std::exchange(receives_due_, true))
        return;
    world_.after(world_.random.below(workload_.receive_delay + 1), [this] {
        receives_due_ = false;
        while (!stopped_ && !responder_.is_gone() && receives_posted_ < consumers_.size() &&
               receives_posted_ - receives_completed_ < responder_.depth()) {
            const u32 id = consumers_[receives_posted_++];
            responder_.post_receive(requests_[id].receive, id);
        }
    });
}

void Stream::on_receive(const Completion &completion)
{
    expect(receives_completed_ < receives_posted_ &&
               completion.wr_id == consumers_[receives_completed_],
           "a receive completed twice, or out of order");
    const Request &request = requests_[completion.wr_id];
    const Wr &wr = request.wr;
    const bool after_error = received_ < receives_completed_++;
    post_receives();
    if (completion.status != RXE_WC_SUCCESS) {
        expect(doomed_, "a receive failed for no reason");
        inbox_->blank(request.receive);
        return;
    }

    received_++;
    expect(!after_error, "a receive succeeded after one had failed");
    expect(wr.id < posted_ && !request.bad_key, "a message arrived that cannot have");
    expect(completion.length == request.length &&
               completion.opcode == (is_send(wr) ? RXE_WC_RECV : RXE_WC_RECV_RDMA_WITH_IMM) &&
               completion.flags == (has_immediate(wr) ? u32{RXE_WC_WITH_IMM} : 0) &&
               completion.immediate == wr.immediate,
           "a receive's completion does not describe its message");
    if (!is_send(wr))
        return check_written(request);

    Data expected = request.data;
    expected.resize(length_of(request.receive), Memory::kBlank);
    expect(inbox_->read(request.receive) == expected, "a SEND delivered the wrong bytes");
    inbox_->blank(request.receive);
}

void Stream::on_send(const Completion &completion)
{
    expect(completion.wr_id >= completed_ && completion.wr_id < posted_,
           "a request completed twice, or out of order");
    const bool after_error = successes_ < completed_;
    for (; completed_ < completion.wr_id; completed_++) {
        expect(!after_error && !(requests_[completed_].wr.flags & RXE_SEND_SIGNALED),
               "a request's completion is missing");
        on_success(requests_[completed_]);
    }

    const Request &request = requests_[completed_++];
    post_sends();
    if (completion.status == RXE_WC_SUCCESS) {
        expect(!after_error, "a request succeeded after one had failed");
        expect(request.wr.flags & RXE_SEND_SIGNALED, "an unsignalled request had a completion");
        expect(!has_result(request.wr) || completion.length == request.length,
               "a READ's completion has the wrong length");
        return on_success(request);
    }

    if (!doomed_ || completion.status == RXE_WC_BAD_RESP_ERR ||
        completion.status == RXE_WC_REM_INV_REQ_ERR ||
        (after_error && completion.status != RXE_WC_WR_FLUSH_ERR))
        throw Violation{"a request failed for no reason, with status " +
                        std::to_string(completion.status)};
    if (has_result(request.wr))
        results_->blank(request.wr.sges);
}

void Stream::on_success(const Request &request)
{
    const Wr &wr = request.wr;
    successes_++;
    expect(!request.bad_key, "a request with a wrong key succeeded");
    if (is_send(wr) || has_immediate(wr))
        expect(received_ > 0 && consumers_[received_ - 1] >= wr.id,
               "a request succeeded, but its message has not arrived");
    if (has_result(wr)) {
        expect(results_->read(wr.sges) == request.data, is_atomic(wr)
                                                            ? "an atomic found the wrong value"
                                                            : "a READ brought the wrong bytes");
        results_->blank(wr.sges);
    }
    check_written(request);
    std::ranges::copy(request.written, &settled_[request.offset]);
}

void Stream::check_written(const Request &request) const
{
    for (u32 later = request.wr.id + 1; later < posted_; later++)
        if (overlap(request.offset, request.written.size(), requests_[later].offset,
                    requests_[later].written.size()))
            return;
    expect(target_.read(request.offset, request.written.size()) == request.written,
           "a request has completed, but its bytes are not in the target");
}

bool Stream::is_finished() const
{
    return stopped_ ||
           ((completed_ == requests_.size() || requester_.is_gone()) &&
            (receives_completed_ == consumers_.size() || !responder_.flushes_receives()));
}

// Of the requests that did not succeed, the first few may have run, and the last of those in part.
bool Stream::is_some_prefix(const Data &found) const
{
    Data target = settled_;
    for (u32 id = successes_; id < posted_ && !requests_[id].bad_key; id++) {
        const Data &written = requests_[id].written;
        u8 *place = &target[requests_[id].offset];
        // The longest part that can have been written is as good as any shorter one.
        const auto done =
            std::mismatch(written.begin(), written.end(), &found[requests_[id].offset]);
        std::copy(written.begin(), done.first, place);
        if (target == found)
            return true;
        std::ranges::copy(written, place);
    }
    return target == found;
}

void Stream::stop()
{
    if (std::exchange(stopped_, true))
        return;
    Data found = target_.read(0, target_.size);
    expect(is_some_prefix(found), "the target holds what no order of the requests leaves");
    settled_ = std::move(found);

    for (u32 id = completed_; id < posted_; id++)
        if (has_result(requests_[id].wr))
            results_->blank(requests_[id].wr.sges);
    for (u32 i = receives_completed_; i < receives_posted_; i++)
        inbox_->blank(requests_[consumers_[i]].receive);
}

void Stream::check_memory() const
{
    expect(target_.read(0, target_.size) == settled_, "the target changed after the end");
    expect(source_.read(0, source_.size) == source_bytes_, "a request's source was written to");
    expect(results_->is_blank() && inbox_->is_blank() && source_.is_blank_around() &&
               target_.is_blank_around(),
           "bytes were written outside a buffer, or after its completion");
}

} // namespace sim
