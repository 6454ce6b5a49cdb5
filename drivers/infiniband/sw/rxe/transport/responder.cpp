// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <path/arrival.hpp>
#include <transport/admission.hpp>
#include <transport/request_faults.hpp>
#include <transport/responder.hpp>

namespace rxe {

// What can be wrong with a request, and who hears of it.
struct Responder::Failure {
    Syndrome::Nak nak;    // the requester, on RC
    rxe_wc_status status; // the receive that the message was using, if any
    rxe_event event;      // otherwise the QP's owner, on RC
    rxe_counter counter;  // the administrator

    // The fault lies with the receive, not with the packet.
    bool is_local() const
    {
        return status != RXE_WC_REM_INV_REQ_ERR && nak != Syndrome::kRemoteAccess;
    }

    // To the receive, or else to the requester.
    static const Failure &that_gives(rxe_wc_status status)
    {
        switch (status) {
        case RXE_WC_LOC_LEN_ERR:
            return kReceiveTooShort;
        case RXE_WC_LOC_PROT_ERR:
            return kReceiveKey;
        case RXE_WC_LOC_QP_OP_ERR:
            return kReceiveForm;
        case RXE_WC_REM_INV_REQ_ERR:
            return kOpcode;
        default:
            return kAdapter;
        }
    }

    static const Failure kOpcode, kLength, kAccess, kAccessWithImmediate, kReceiveTooShort,
        kReceiveKey, kReceiveForm, kAdapter;
};

// clang-format off
constinit const Responder::Failure
    Responder::Failure::kOpcode{
        Syndrome::kInvalidRequest, RXE_WC_REM_INV_REQ_ERR, RXE_EVENT_QP_REQ_ERR, RXE_DROP_BAD_OPCODE},
    Responder::Failure::kLength{
        Syndrome::kInvalidRequest, RXE_WC_REM_INV_REQ_ERR, RXE_EVENT_QP_REQ_ERR, RXE_DROP_BAD_LENGTH},
    Responder::Failure::kAccess{
        Syndrome::kRemoteAccess, RXE_WC_REM_INV_REQ_ERR, RXE_EVENT_QP_ACCESS_ERR, RXE_DROP_BAD_ACCESS},
    Responder::Failure::kAccessWithImmediate{
        Syndrome::kRemoteAccess, RXE_WC_LOC_ACCESS_ERR, RXE_EVENT_QP_ACCESS_ERR, RXE_DROP_BAD_ACCESS},
    Responder::Failure::kReceiveTooShort{
        Syndrome::kInvalidRequest, RXE_WC_LOC_LEN_ERR, RXE_EVENT_QP_REQ_ERR, RXE_DROP_BAD_LENGTH},
    Responder::Failure::kReceiveKey{
        Syndrome::kRemoteOperation, RXE_WC_LOC_PROT_ERR, RXE_EVENT_QP_FATAL, RXE_DROP_BAD_ACCESS},
    Responder::Failure::kReceiveForm{
        Syndrome::kRemoteOperation, RXE_WC_LOC_QP_OP_ERR, RXE_EVENT_QP_FATAL, RXE_DROP_NO_RECEIVE},
    Responder::Failure::kAdapter{
        Syndrome::kRemoteOperation, RXE_WC_REM_INV_REQ_ERR, RXE_EVENT_QP_FATAL, RXE_DROP_INJECTED};
// clang-format on

namespace {

constexpr u32 rights_for(const Header &header)
{
    switch (header.opcode.kind()) {
    case Kind::Write:
    case Kind::AtomicWrite:
        return RXE_ACCESS_REMOTE_WRITE;
    case Kind::Read:
        return RXE_ACCESS_REMOTE_READ;
    case Kind::Flush:
        return (header.placement & kGlobalVisibility ? RXE_ACCESS_FLUSH_GLOBAL : 0) |
               (header.placement & kPersistence ? RXE_ACCESS_FLUSH_PERSISTENT : 0);
    default:
        return RXE_ACCESS_REMOTE_ATOMIC;
    }
}

// Ends both sides' leases, since completing takes locks.
Fault place(Memory &to, Payload &from, u32 bytes)
{
    const Fault fault = copy(to, from, bytes);
    to.release();
    from.release();
    return fault;
}

} // namespace

Verdict Responder::receive(Request &request)
{
    if (!admit(qp_, request.header))
        return {Verdict::kDropped};
    if (qp_.service == Service::Ud)
        return receive_datagram(request);

    if (qp_.state() == RXE_QPS_RTR && !kxx::exchange(established_, true))
        qp_.raise(RXE_EVENT_COMM_EST);
    return qp_.service == Service::Rc ? receive_reliably(request) : receive_unreliably(request);
}

// A train goes only as far as nothing is amiss, like a row. Its WRITEs share one lease for as long
// as they share a region.
u32 Responder::receive_train(const Header &executed, Arrival &arrival)
{
    if (executed.opcode != Opcode(qp_.service, Kind::Write, kOnly) || executed.payload == 0 ||
        watches_requests(qp_))
        return 0;

    Sge target{};
    Memory to(qp_.adapter.keys, qp_.claim(RXE_ACCESS_REMOTE_WRITE), {}, 0);
    const u32 writes = arrival.take_train(executed, [&](const Header &header, const u8 *payload) {
        target = {header.address, header.length, header.key.value()};
        if (target.length != header.payload)
            return false;
        to.restart({&target, 1});
        const Bytes room = to.next(target.length);
        if (room.size() != target.length)
            return false;
        copy_fields(room.data(), payload, room.size(), room.data());
        to.wrote(room);
        return true;
    });
    expected_ = expected_ + writes;
    msn_ = (msn_ + writes) & kMask24;
    return writes;
}

Verdict Responder::receive_reliably(Request &request)
{
    const Header &header = request.header;
    if (header.psn != expected_)
        return {header.psn.before(expected_) ? Verdict::kDuplicate : Verdict::kEarly};
    return execute(request);
}

// A lost packet loses its message. The next one starts afresh, with the same receive.
Verdict Responder::receive_unreliably(Request &request)
{
    const Header &header = request.header;
    if (request.can_wait && expected_.before(header.psn))
        return {Verdict::kEarly};

    Verdict verdict{Verdict::kDropped};
    if (header.opcode.has(kFirst))
        skip_to(header.psn);
    if (header.opcode.has(kFirst) || (header.psn == expected_ && message_.kind != Kind::None))
        verdict = execute(request);
    else
        qp_.adapter.count(RXE_DROP_BAD_PSN);
    if (verdict.outcome == Verdict::kDropped)
        skip_to(header.psn.before(expected_) ? expected_ : header.psn + 1);
    return verdict;
}

void Responder::skip_to(Psn psn)
{
    expected_ = psn;
    message_ = {};
}

Verdict Responder::receive_datagram(Request &request)
{
    const Header &header = request.header;
    if (header.payload > RXE_MAX_MTU)
        return refuse(Failure::kLength);
    if (Verdict fault; is_first_try() && watches_requests(qp_) && meets_fault(header, fault))
        return fault;
    // Anyone can send a datagram, so one that is too long must not use up a receive.
    const Taken taken = take_receive(kGrhBytes + header.payload);
    if (taken != Taken::Yes)
        return taken == Taken::Empty ? not_ready() : refuse(Failure::kLength);
    if (receive_.malformed)
        return refuse(Failure::kReceiveForm);

    u8 grh[kGrhBytes];
    rxe_completion completion{};
    request.origin.describe(grh, completion);
    Memory grh_memory{Bytes(grh)};
    Memory to = receive_memory(0);
    Fault fault = copy(to, grh_memory, kGrhBytes);
    if (fault == Fault::None)
        fault = place(to, request.payload, header.payload);
    to.release();
    if (fault == Fault::Source)
        return unreadable(request.payload.miss());
    if (fault == Fault::Destination)
        return unreachable(request, to.miss().and_likely(header.payload), Failure::kReceiveKey);

    msn_++;
    completion.entry.opcode = RXE_WC_RECV;
    completion.entry.length = kGrhBytes + header.payload;
    completion.entry.source_qpn = header.source.value();
    complete(header, completion);
    return {Verdict::kExecuted};
}

[[gnu::always_inline]] inline Verdict Responder::perform(Request &request)
{
    const bool may_lead_row = request.arrival && !request.header.opcode.has(kFirst | kLast);
    if (const u32 row = may_lead_row ? place_row(request) : 0) {
        request.packets = row;
        return {Verdict::kExecuted};
    }
    switch (request.header.opcode.kind()) {
    case Kind::Send:
        return send(request);
    case Kind::Write:
        return write(request);
    case Kind::Read:
        return read(request);
    case Kind::Flush:
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
        return {Verdict::kExecuted};
    default:
        return atomic(request);
    }
}

Verdict Responder::execute(Request &request)
{
    const Header &header = request.header;
    const Kind kind = header.opcode.kind();
    if (const Failure *failure = check_form(request))
        return refuse(*failure);
    if (const Failure *failure = check_permission(header))
        return failure == &Failure::kAccess ? refuse_access(header) : refuse(*failure);
    if (Verdict fault; is_first_try() && watches_requests(qp_) && meets_fault(header, fault))
        return fault;

    const Verdict verdict = perform(request);
    if (verdict.outcome != Verdict::kExecuted)
        return verdict;

    expected_ = expected_ +
                (kind == Kind::Read ? packets_for(header.length, qp_.attr.mtu) : request.packets);
    if (header.opcode.has(kLast)) {
        message_ = {};
        msn_ = (msn_ + 1) & kMask24;
    } else {
        message_.kind = kind;
        message_.received += request.packets * qp_.attr.mtu;
    }
    return verdict;
}

// Whether an injected fault decides the packet. A receive that draws an RNR NAK stays with the
// responder, for the next try.
bool Responder::meets_fault(const Header &header, Verdict &verdict)
{
    const Opcode opcode = header.opcode;
    faults::Effect effect;
    if (opcode.has(kFirst))
        effect = meet_remote_faults(qp_, header, srq());
    const bool takes_receive = opcode.has(opcode.kind() == Kind::Send ? kFirst : kImmDt);
    if (!effect && qp_.can_receive() && takes_receive && take_receive() == Taken::Yes)
        effect = meet_receive_faults(qp_, header, receive_.wr_id);

    if (effect.action == faults::kRnr)
        verdict = not_ready();
    else if (effect.code == RXE_WC_REM_ACCESS_ERR || effect.code == RXE_WC_LOC_ACCESS_ERR)
        verdict = refuse_access(header);
    else if (effect)
        verdict = refuse(Failure::that_gives(rxe_wc_status(effect.code)));
    else
        verdict = {Verdict::kDropped};
    return effect || !qp_.can_receive();
}

// The opcode must suit the message so far, and the length the opcode.
const Responder::Failure *Responder::check_form(const Request &request) const
{
    const Header &header = request.header;
    const Opcode opcode = header.opcode;
    const Kind kind = opcode.kind();
    if (opcode.is_response() || message_.kind != (opcode.has(kFirst) ? Kind::None : kind))
        return &Failure::kOpcode;
    if (has_own_response(kind) && qp_.attr.max_dest_rd_atomic == 0)
        return &Failure::kOpcode;
    if (kind == Kind::Flush &&
        (header.placement == 0 || header.placement > (kGlobalVisibility | kPersistence) ||
         header.selectivity > kFlushRegion))
        return &Failure::kOpcode;

    const u32 full = request.packets * qp_.attr.mtu;
    if (opcode.has(kLast) ? header.payload > full : header.payload != full)
        return &Failure::kLength;
    if (header.payload > RXE_MAX_MESSAGE - message_.received)
        return &Failure::kLength;
    if (opcode.has(kReth) && header.length > RXE_MAX_MESSAGE)
        return &Failure::kLength;
    if (kind == Kind::AtomicWrite &&
        (header.payload != kAtomicBytes || header.length != kAtomicBytes))
        return &Failure::kLength;
    if (kind == Kind::Write) {
        const u32 left =
            opcode.has(kFirst) ? header.length : message_.target.length - message_.received;
        if (opcode.has(kLast) ? header.payload != left : header.payload >= left)
            return &Failure::kLength;
    }
    return nullptr;
}

// The whole of a remote range is checked before any of it is touched.
const Responder::Failure *Responder::check_permission(const Header &header) const
{
    if (!header.opcode.has(kReth | kAtomicEth))
        return nullptr;

    const Kind kind = header.opcode.kind();
    const u32 rights = rights_for(header);
    if ((qp_.attr.access & rights) != rights)
        return &Failure::kOpcode;

    Sge range{header.address, header.length, header.key.value()};
    if (kind == Kind::Write || kind == Kind::Read) {
        // With no bytes to move, the key means nothing.
        if (range.length == 0)
            return nullptr;
        // Nothing comes between this and its placing, whose lease is the same check.
        if (kind == Kind::Write && !header.opcode.has(kImmDt) && !watches_requests(qp_))
            return nullptr;
    } else if (kind == Kind::Flush) {
        range.length = header.selectivity == kFlushRegion ? 0 : range.length;
    } else {
        range.length = kAtomicBytes;
        if (range.address % kAtomicBytes)
            return &Failure::kOpcode;
    }
    return qp_.adapter.keys.allows(qp_.claim(rights), range) ? nullptr : &Failure::kAccess;
}

// A row goes only as far as nothing is amiss. Whatever stops it, that packet then meets on its own.
u32 Responder::place_row(const Request &request)
{
    const Header &header = request.header;
    const bool is_send = message_.kind == Kind::Send;
    const u64 end = is_send ? kxx::min<u64>(receive_.capacity, RXE_MAX_MESSAGE)
                            : message_.target.length - 1; // the last packet has at least a byte
    Memory to = is_send ? receive_memory(message_.received) : target_memory();
    return request.arrival->place_row(header, u32(end - message_.received) / header.payload, to);
}

Verdict Responder::send(Request &request)
{
    const Header &header = request.header;
    if (take_receive() != Taken::Yes)
        return not_ready();
    if (receive_.malformed)
        return refuse(Failure::kReceiveForm);
    // On UC the receive waits for the next message, unless other QPs might be waiting for it.
    if (message_.received + header.payload > receive_.capacity)
        return refuse(qp_.service == Service::Uc && !shared_ ? Failure::kLength
                                                             : Failure::kReceiveTooShort);

    Memory to = receive_memory(message_.received);
    const Fault fault = place(to, request.payload, header.payload);
    if (fault == Fault::Source)
        return unreadable(request.payload.miss());
    if (fault == Fault::Destination) {
        // A SEND does not say how long it is. One that goes on is taken to be about half done.
        const u32 likely = header.opcode.has(kLast) ? 0 : kxx::max(message_.received, kSliceBytes);
        return unreachable(request, to.miss().and_likely(likely), Failure::kReceiveKey);
    }
    if (!header.opcode.has(kLast))
        return {Verdict::kExecuted};

    if (header.opcode.has(kIeth) &&
        !qp_.adapter.keys.invalidate(qp_.pd, qp_.qpn, Key(header.immediate), Keys::Asker::Remote))
        return refuse(Failure::kAccess);

    rxe_completion completion{};
    completion.entry.opcode = RXE_WC_RECV;
    completion.entry.length = message_.received + header.payload;
    complete(header, completion);
    return {Verdict::kExecuted};
}

Verdict Responder::write(Request &request)
{
    const Header &header = request.header;
    if (header.opcode.has(kImmDt) && take_receive() != Taken::Yes)
        return not_ready();
    if (header.opcode.has(kFirst))
        message_.target = {header.address, header.length, header.key.value()};

    Memory to = target_memory();
    const Fault fault = place(to, request.payload, header.payload);
    if (fault == Fault::Source)
        return unreadable(request.payload.miss());
    if (fault == Fault::Destination)
        return unreachable(request, to.miss().whole(), Failure::kAccess);

    if (header.opcode.has(kImmDt)) {
        rxe_completion completion{};
        completion.entry.opcode = RXE_WC_RECV_RDMA_WITH_IMM;
        completion.entry.length = message_.target.length;
        complete(header, completion);
    }
    return {Verdict::kExecuted};
}

Verdict Responder::atomic(Request &request)
{
    const Header &header = request.header;
    const Kind kind = header.opcode.kind();
    u8 written[kAtomicBytes] = {};
    Memory value{Bytes(written)};
    if (place(value, request.payload, header.payload) != Fault::None)
        return {Verdict::kUnreadable};

    const Sge range{header.address, kAtomicBytes, header.key.value()};
    Memory memory(qp_.adapter.keys, qp_.claim(rights_for(header)), {&range, 1}, 0);
    const Bytes bytes = memory.next(kAtomicBytes);
    // A zero-based key can make an aligned address of one that is not.
    if (bytes.size() != kAtomicBytes || reinterpret_cast<u64>(bytes.data()) % kAtomicBytes) {
        memory.release();
        return bytes.empty() ? unreachable(request, memory.miss(), Failure::kAccess)
                             : refuse(Failure::kOpcode);
    }

    u64 &target = *reinterpret_cast<u64 *>(bytes.data());
    Verdict verdict{.outcome = Verdict::kExecuted, .original = header.compare};
    if (kind == Kind::AtomicWrite)
        kxx::store_release(target, kxx::load<u64>(written));
    else if (kind == Kind::FetchAdd)
        verdict.original = __atomic_fetch_add(&target, header.operand, __ATOMIC_SEQ_CST);
    else
        __atomic_compare_exchange_n(&target, &verdict.original, header.operand, false,
                                    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    memory.wrote(bytes);
    return verdict;
}

// On a wire the response is the caller's business. Once it has begun, not every requester can be
// told to wait, so its first pages must be present.
Verdict Responder::read(Request &request)
{
    const Header &header = request.header;
    const Sge range{header.address, header.length, header.key.value()};
    Memory memory(qp_.adapter.keys, qp_.claim(RXE_ACCESS_REMOTE_READ), {&range, 1}, 0);
    if (!request.sink) {
        const u32 start =
            qp_.page_waits.bytes_to_begin(PageWaits::kReceiving, step(), qp_.attr.mtu);
        const Miss miss = memory.first_miss(kxx::min(header.length, start));
        return miss ? unreachable(request, miss.whole(), Failure::kAccess)
                    : Verdict{Verdict::kExecuted};
    }

    Payload from(memory);
    const Fault fault = place(*request.sink, from, header.length);
    if (fault == Fault::Source)
        return unreachable(request, memory.miss(), Failure::kAccess);
    return fault == Fault::None ? Verdict{Verdict::kExecuted} : unreadable(request.sink->miss());
}

// The responder may still have the receive of a message that was lost.
Responder::Taken Responder::take_receive(u32 least)
{
    if (has_receive_)
        return receive_.capacity < least ? Taken::TooShort : Taken::Yes;
    const Taken taken = receives_.take(receive_, least);
    has_receive_ = taken == Taken::Yes;
    return taken;
}

Memory Responder::receive_memory(u32 offset) const
{
    return {qp_.adapter.keys,
            {&receives_.pd(), qp_.qpn, RXE_ACCESS_LOCAL_WRITE},
            {receive_.sges, receive_.sge_count},
            offset};
}

// For the rest of the WRITE.
Memory Responder::target_memory() const
{
    return {qp_.adapter.keys,
            qp_.claim(RXE_ACCESS_REMOTE_WRITE),
            {&message_.target, 1},
            message_.received};
}

Verdict Responder::not_ready()
{
    if (receives_.has_failed())
        return refuse(Failure::kAdapter);
    if (qp_.service != Service::Rc) {
        qp_.adapter.count(RXE_DROP_NO_RECEIVE);
        return {Verdict::kDropped};
    }
    qp_.adapter.count(RXE_SEND_RNR_ERR);
    return {Verdict::kRefused, Syndrome::not_ready(qp_.attr.min_rnr_timer)};
}

// The memory of a requester on this device.
Verdict Responder::unreadable(const Miss &miss)
{
    is_retried_ = bool(miss);
    return {Verdict::kUnreadable};
}

// This QP's memory. It is a failure unless a page is on its way.
Verdict Responder::unreachable(const Request &request, const Miss &miss, const Failure &failure)
{
    bool waits = bool(miss);
    if (waits && request.sender)
        waits = request.sender->page_waits.must_wait(*request.sender, PageWaits::kSending,
                                                     request.header.psn.value(), miss, qp_);
    else if (waits && request.can_wait)
        waits = qp_.page_waits.must_wait(qp_, PageWaits::kReceiving, step(), miss);
    if (!waits)
        return &failure == &Failure::kAccess ? refuse_access(request.header) : refuse(failure);

    is_retried_ = true;
    datagrams_wait = qp_.service == Service::Ud;
    Syndrome nak;
    if (!request.can_wait || qp_.service != Service::Rc ||
        !qp_.page_waits.is_overdue(qp_, PageWaits::kReceiving, nak))
        return {Verdict::kAbsent};
    qp_.adapter.count(RXE_SEND_RNR_ERR);
    return {Verdict::kRefused, nak};
}

// On RC every failure ends the connection. Elsewhere no packet can: only a broken receive does.
Verdict Responder::refuse(const Failure &failure)
{
    const bool reliable = qp_.service == Service::Rc;
    const bool fatal = reliable || failure.event == RXE_EVENT_QP_FATAL;
    qp_.adapter.count(failure.counter);

    // The state changes first, so that whoever sees the completion finds it changed.
    const bool ended = fatal && qp_.fail();
    if (has_receive_ && (reliable || failure.is_local()))
        complete_in_error(failure.status);
    if (ended && !failure.is_local())
        qp_.raise(failure.event);
    return reliable ? Verdict{Verdict::kRefused, failure.nak} : Verdict{Verdict::kDropped};
}

// A WRITE with immediate data has a receive to tell of it.
Verdict Responder::refuse_access(const Header &header)
{
    const bool has_receive =
        header.opcode.has(kImmDt) && qp_.service == Service::Rc && take_receive() == Taken::Yes;
    return refuse(has_receive ? Failure::kAccessWithImmediate : Failure::kAccess);
}

Syndrome Responder::abort_read()
{
    return refuse(Failure::kAccess).nak;
}

void Responder::complete(const Header &header, rxe_completion &completion)
{
    rxe_abi_completion &entry = completion.entry;
    entry.wr_id = receive_.wr_id;
    entry.pkey_index = qp_.attr.pkey_index;
    if (qp_.is_gsi)
        entry.pkey_index = u16(qp_.adapter.partitions.match(header.pkey).take());
    if (qp_.service != Service::Ud)
        entry.source_qpn = qp_.attr.dest_qpn;
    if (header.opcode.has(kImmDt | kIeth)) {
        entry.flags |= header.opcode.has(kImmDt) ? RXE_WC_WITH_IMM : RXE_WC_WITH_INV;
        entry.immediate = header.immediate;
    }
    has_receive_ = false;
    qp_.adapter.count(RXE_RDMA_RECVS);
    qp_.complete(qp_.receive_cq, completion, header.solicited);
}

void Responder::complete_in_error(rxe_wc_status status)
{
    rxe_completion completion{};
    completion.entry.wr_id = receive_.wr_id;
    completion.entry.status = status;
    completion.entry.opcode = RXE_WC_RECV;
    has_receive_ = false;
    qp_.complete(qp_.receive_cq, completion, false);
}

void Responder::reset()
{
    expected_ = {};
    msn_ = 0;
    message_ = {};
    established_ = detached_ = has_receive_ = is_retried_ = false;
    if (!shared_)
        receives_.discard_all();
}

void Responder::flush(Budget &budget)
{
    if (has_receive_)
        complete_in_error(RXE_WC_WR_FLUSH_ERR);
    if (shared_) {
        if (!kxx::exchange(detached_, true))
            qp_.raise_after_completions(RXE_EVENT_QP_LAST_WQE_REACHED);
        return;
    }
    while (budget.take(0) && take_receive() == Taken::Yes)
        complete_in_error(RXE_WC_WR_FLUSH_ERR);
}

} // namespace rxe
