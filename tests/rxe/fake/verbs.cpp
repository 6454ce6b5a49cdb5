// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "verbs.hpp"
#include "buffer.hpp"

#include <kxx/atomic.hpp>
#include <support/kxx_host.hpp>

#include <cerrno>
#include <cstring>

namespace fake {
namespace {

rxe_abi_request request_for(const Wr &wr)
{
    rxe_abi_request request{};
    request.wr_id = wr.id;
    request.opcode = wr.opcode;
    request.flags = wr.flags | (wr.bytes ? RXE_SEND_INLINE : 0);
    request.immediate = wr.immediate;

    const auto [address, length, key] = wr.remote;
    if (wr.ah)
        request.ud = {wr.qpn, wr.qkey, 0, 0, wr.ah};
    else if (wr.opcode == RXE_WR_ATOMIC_CMP_AND_SWP || wr.opcode == RXE_WR_ATOMIC_FETCH_AND_ADD)
        request.atomic = {address, wr.compare_add, wr.swap, key};
    else if (wr.opcode == RXE_WR_FLUSH)
        request.flush = {address, 0, key, wr.placement, 0};
    else if (wr.opcode == RXE_WR_BIND_MW || wr.opcode == RXE_WR_REG_MR)
        request.bind = {address, length, key, wr.new_key, wr.new_key, wr.access};
    else
        request.rdma = {address, key};
    return request;
}

Ring cq_ring(u32 entries)
{
    rxe_ring plan;
    check(rxe_core_cq_plan(entries, &plan));
    return Ring(plan);
}

Ring receive_ring(u32 requests)
{
    rxe_ring plan;
    u32 sges = Qp::kSges;
    check(rxe_core_srq_plan(requests, &sges, &plan));
    return Ring(plan);
}

} // namespace

void check(int result)
{
    if (result)
        throw Refused{-result};
}

int error_of(const std::function<void()> &action)
{
    try {
        action();
    } catch (const Refused &refused) {
        return refused.error;
    }
    return 0;
}

Ring::Ring(const rxe_ring &plan) : shape(plan), memory_(new u64[plan.bytes / 8])
{
    shape.memory = std::memset(memory_.get(), 0, plan.bytes);
}

u8 *Ring::slot(u32 index) const
{
    index &= (1U << shape.slots_log2) - 1;
    return reinterpret_cast<u8 *>(&header() + 1) + (size_t{index} << shape.slot_log2);
}

void Ring::produce(const void *entry, size_t bytes, const void *tail, size_t tail_bytes) const
{
    const u32 next = (header().producer + 1) & header().index_mask;
    if (next == kxx::load_acquire(header().consumer))
        throw Refused{ENOMEM};
    require(bytes + tail_bytes <= 1U << shape.slot_log2, "a request overruns its slot");
    std::memcpy(slot(header().producer), entry, bytes);
    if (tail_bytes)
        std::memcpy(slot(header().producer) + bytes, tail, tail_bytes);
    kxx::store_release(header().producer, next);
}

void Ring::post_receive(u64 id, const Sges &sges) const
{
    const rxe_abi_receive entry{.wr_id = id, .list = {.sge_count = u32(sges.size())}};
    produce(&entry, sizeof(entry), sges.data(), sges.size() * sizeof(Sge));
}

Pd::Pd(Node &node) : device(node.core)
{
    check(rxe_core_pd_create(node.core, &core));
}

Ah::Ah(Pd &pd, const rxe_address &address)
{
    check(rxe_core_ah_create(pd.core, &address, true, &core, &number));
}

Mr::Mr(Pd &pd, u32 bytes, u32 access, u64 start, rxe_mr_kind kind) : Memory(bytes, start)
{
    check(rxe_core_mr_create(pd.core, kind, &core, &key));
    if (access & RXE_ACCESS_ON_DEMAND) {
        lock = std::make_shared<std::recursive_mutex>();
        space = std::make_shared<Space>(pd.device, *this);
    }
    if (kind == RXE_MR_FAST) {
        const rxe_pages mapped = pages();
        rxe_core_mr_unmap(core);
        rxe_core_mr_map(core, &mapped);
    } else if (const int error = reregister(pd, access)) {
        deregister();
        check(error);
    }
}

int Mr::reregister(Pd &pd, u32 access)
{
    const rxe_registration registration{pd.core, iova, size, access};
    rxe_pages backing = pages();
    if (space)
        backing = {.space = space->core, .offset = backing.offset, .shift = backing.shift};
    return rxe_core_mr_register(core, &registration, &backing);
}

int Mr::deregister()
{
    const int error = core ? rxe_core_mr_destroy(core) : 0;
    if (!error && std::exchange(core, nullptr) && space)
        space->close();
    return error;
}

Mw::Mw(Pd &pd, u32 type)
{
    check(rxe_core_mw_create(pd.core, type, &core, &key));
}

Cq::Cq(Node &node, u32 entries, bool for_user) : user(for_user), ring(cq_ring(entries))
{
    check(rxe_core_cq_create(node.core, this, user, &ring.shape, &core));
}

std::optional<Completion> Cq::poll()
{
    rxe_completion completion;
    if (!user)
        return rxe_core_cq_poll(core, &completion) ? std::optional(completion.entry) : std::nullopt;

    rxe_abi_ring &header = ring.header();
    if (header.consumer == kxx::load_acquire(header.producer))
        return std::nullopt;
    std::memcpy(&completion.entry, ring.slot(header.consumer), sizeof(completion.entry));
    kxx::store_release(header.consumer, (header.consumer + 1) & header.index_mask);
    return completion.entry;
}

void Cq::resize(u32 entries)
{
    Ring next = cq_ring(entries);
    check(rxe_core_cq_resize(core, &next.shape));
    ring = std::move(next);
}

Srq::Srq(Pd &pd, u32 requests) : ring(receive_ring(requests))
{
    check(rxe_core_srq_create(pd.core, this, Qp::kSges, &ring.shape, &core));
}

void Srq::resize(u32 requests)
{
    Ring next = receive_ring(requests);
    check(rxe_core_srq_modify(core, &next.shape, nullptr));
    ring = std::move(next);
}

Qp::Qp(Node &owner, const QpOptions &options)
    : node(owner),
      cq(options.cq ? *options.cq : owner.make<Cq>(owner, 2 * options.depth + 2, options.user)),
      srq(options.srq), type(options.type), user(options.user), attr{.mtu = 1024,
                                                                     .qkey = kQkey,
                                                                     .access = kRemoteRights,
                                                                     .max_rd_atomic = 4,
                                                                     .max_dest_rd_atomic = 4,
                                                                     .min_rnr_timer = 14,
                                                                     .timeout = 14,
                                                                     .retry_count = 7,
                                                                     .rnr_retry = 7}
{
    rxe_qp_init init{.host = this,
                     .pd = (options.pd ? options.pd : node.pd)->core,
                     .send_cq = cq.core,
                     .receive_cq = cq.core,
                     .srq = srq ? srq->core : nullptr,
                     .type = type,
                     .send_requests = options.depth,
                     .send_sges = kSges,
                     .receive_requests = options.depth,
                     .receive_sges = kSges,
                     .user = user};
    check(rxe_core_qp_plan(&init));
    sends = Ring(init.sends);
    init.sends = sends.shape;
    if (!srq) {
        receives = Ring(init.receives);
        init.receives = receives.shape;
    }
    check(rxe_core_qp_create(&init, &core, &qpn));
}

void Qp::destroy()
{
    if (rxe_core_qp *stopped = core) {
        rxe_core_qp_stop(stopped);
        cancel_callbacks();
        rxe_core_qp_destroy(stopped);
    }
}

int Qp::modify(const rxe_qp_attr &wanted, u32 mask)
{
    return rxe_core_qp_modify(core, state(), &wanted, mask);
}

int Qp::move_to(rxe_qp_state state)
{
    return modify({.state = state, .notify_drained = true},
                  RXE_QP_STATE | (state == RXE_QPS_SQD ? RXE_QP_EN_SQD_ASYNC_NOTIFY : 0));
}

void Qp::bring_up(rxe_qp_state last)
{
    const bool connected = type == RXE_QPT_RC || type == RXE_QPT_UC;
    const bool reliable = type == RXE_QPT_RC;
    const int masks[] = {
        0,
        RXE_QP_PKEY_INDEX | (connected ? RXE_QP_ACCESS_FLAGS : RXE_QP_QKEY),
        (connected ? RXE_QP_AV | RXE_QP_PATH_MTU | RXE_QP_DEST_QPN | RXE_QP_RQ_PSN : 0) |
            (reliable ? RXE_QP_MAX_DEST_RD_ATOMIC | RXE_QP_MIN_RNR_TIMER : 0),
        RXE_QP_SQ_PSN | (reliable ? RXE_QP_TIMEOUT | RXE_QP_RETRY_CNT | RXE_QP_RNR_RETRY |
                                        RXE_QP_MAX_QP_RD_ATOMIC
                                  : 0),
    };
    for (attr.state = state() + 1; attr.state <= last; attr.state++)
        check(modify(attr, RXE_QP_STATE | masks[attr.state]));
}

void Qp::aim_at(u8 host, u32 peer_qpn, bool ipv6)
{
    attr.address = node.address_of(host, ipv6);
    attr.dest_qpn = peer_qpn;
}

void Qp::enqueue(const Wr &wr)
{
    rxe_abi_send entry{.request = request_for(wr)};
    if (!user) {
        const Sges sges =
            wr.bytes ? Sges{{u64(wr.bytes->data()), u32(wr.bytes->size()), 0}} : wr.sges;
        check(rxe_core_qp_post_send(core, &entry.request, sges.data(), sges.size()));
    } else if (wr.bytes) {
        entry.list.inline_length = wr.bytes->size();
        sends.produce(&entry, sizeof(entry), wr.bytes->data(), wr.bytes->size());
    } else {
        entry.list.sge_count = wr.sges.size();
        entry.list.inline_length = wr.opcode == RXE_WR_FLUSH ? wr.remote.length : 0;
        sends.produce(&entry, sizeof(entry), wr.sges.data(), wr.sges.size() * sizeof(Sge));
    }
}

void Qp::post(const Wr &wr)
{
    enqueue(wr);
    check(rxe_core_qp_doorbell(core));
}

void Qp::post_receive(const Sges &sges, u64 id)
{
    if (user)
        (srq ? srq->ring : receives).post_receive(id, sges);
    else if (srq)
        check(rxe_core_srq_post(srq->core, id, sges.data(), sges.size()));
    else
        check(rxe_core_qp_post_receive(core, id, sges.data(), sges.size()));
}

Node::Node(u8 host) : number(host)
{
    check(rxe_core_device_create(this, &core));
    if (const int error = error_of([this] { pd = &make<Pd>(*this); })) {
        rxe_core_device_destroy(core);
        throw Refused{error};
    }
}

Node::~Node()
{
    rxe_core_faults_stop(core);
    // Windows go first, since they may be bound to regions that are younger.
    for (auto &object : objects_)
        if (dynamic_cast<Mw *>(object.get()))
            object.reset();
    while (!objects_.empty())
        objects_.pop_back();
    rxe_core_device_destroy(core);
}

Qp &Node::qp(const QpOptions &options)
{
    return make<Qp>(*this, options);
}

Mr &Node::mr(u32 bytes, u32 access)
{
    return make<Mr>(*pd, bytes, access);
}

rxe_address Node::address_of(u8 host, bool ipv6) const
{
    rxe_address address{.link = kLink,
                        .vlan = RXE_NO_VLAN,
                        .hop_limit = 64,
                        .local_link = host == number ? kLink : 0,
                        .local_vlan = RXE_NO_VLAN};
    for (u8 *gid : {address.source, address.destination}) {
        if (ipv6) {
            gid[0] = 0xfd;
        } else {
            gid[10] = gid[11] = 0xff;
            gid[12] = 10;
        }
    }
    address.source[15] = number;
    address.destination[15] = host;
    return address;
}

void Node::receive(const Frame &frame)
{
    constexpr u32 kSkbOverhead = 512;
    auto *buffer = new rxe_host_buffer(frame.bytes);
    const rxe_batch batch{buffer,        frame.envelope.data(), u32(frame.envelope.size()),
                          buffer->bytes, frame.stride,          kLink};
    support::as_rcu_reader([&] {
        if (takes_batches)
            takes_batches(batch);
        else
            rxe_core_receive(core, &batch, batch.bytes + kSkbOverhead, RXE_NO_VLAN);
    });
    rxe_host_buffer_put(buffer);
}

void connect(Qp &one, Qp &other, bool ipv6)
{
    one.aim_at(other.node.number, other.qpn, ipv6);
    other.aim_at(one.node.number, one.qpn, ipv6);
    one.attr.rq_psn = other.attr.sq_psn;
    other.attr.rq_psn = one.attr.sq_psn;
    one.bring_up();
    other.bring_up();
}

} // namespace fake
