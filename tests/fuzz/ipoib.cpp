// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// All that reaches IPoIB's core from outside: the addresses of received datagrams, REQs, the
// private data of REPs, and link headers and IP headers, which any packet socket can write. The
// host answers as the input says.
#include "input.hpp"

#include <link/host.h>
#include <support/kxx_host.hpp>

#include <cstring>

using fuzz::insist;

namespace {

constexpr u32 kQpn = 0x11;
constexpr u32 kReceiveSize = IPOIB_CONNECTED_MTU + 4;
constexpr u32 kLowerMtu = 1500;
constexpr u32 kPortMtu = 1024;

fuzz::Input *input;
ipoib_link *the_link;
ipoib_port_kind kind;
int objects;

struct Counted {
    Counted() { objects++; }
    Counted(const Counted &) = delete;
    ~Counted() { objects--; }
};

ipoib_private_data draw_private_data()
{
    const u32 words[] = {__builtin_bswap32(input->near({0x22U, 0x23U, 0U, 0xffffffU})),
                         __builtin_bswap32(input->near({kReceiveSize, 2048U, 0U}))};
    ipoib_private_data data;
    std::memcpy(&data, words, sizeof(data));
    return data;
}

ipoib_gid draw_gid(const ipoib_gid &own)
{
    ipoib_address broadcast;
    ipoib_broadcast_address(IPOIB_DEFAULT_PKEY, &broadcast);
    ipoib_gid gid = input->pick({own, own, own, broadcast.gid});
    gid.raw[15] += input->near<u8>({0, 0, 1, 2});
    if (input->rarely())
        gid.raw[input->byte() % 16] ^= 0xff;
    return gid;
}

u16 draw_protocol()
{
    return input->near<u16>({0x0800, 0x86dd, 0x0806});
}

bool is_on_link(const ipoib_gid &gid)
{
    return kind == IPOIB_INFINIBAND || (gid.raw[0] == 0xfe && (gid.raw[1] & 0xc0) == 0x80);
}

} // namespace

struct ib_gid_attr {};
constexpr ib_gid_attr kEntry, kOtherEntry;

struct ipoib_ah : Counted {};
struct ipoib_query : Counted {};

struct ipoib_conn : Counted {
    ipoib_conn_status status{};
};

struct sk_buff : Counted {
    ipoib_link_header header{};
    u32 length = 0;
};

void ipoib_host_wake(ipoib_priv *) {}
void ipoib_host_keep(sk_buff *) {}
void ipoib_host_pause(ipoib_priv *) {}
void ipoib_host_hold(ipoib_priv *, bool) {}
void ipoib_host_quiesce() {}
void ipoib_host_stop(ipoib_priv *) {}
void ipoib_host_detach(ipoib_priv *, const ipoib_gid *, u16) {}

void ipoib_host_send_datagram(ipoib_priv *, sk_buff *skb, ipoib_ah *ah, u32 qpn)
{
    insist(ah && qpn > 1 && qpn <= 0xffffff, "a datagram goes to no QP");
    insist(skb->length < (kind == IPOIB_ROCE ? kLowerMtu : kPortMtu),
           "a datagram is too long for the link");
    delete skb;
}

void ipoib_host_send_connected(ipoib_conn *conn, sk_buff *skb)
{
    u32 size;
    std::memcpy(&size, conn->status.private_data.receive_size, 4);
    insist(conn->status.replied && u64{skb->length} + 4 <= __builtin_bswap32(size),
           "a packet is too long for the peer's buffers");
    delete skb;
}

void ipoib_host_too_big(ipoib_priv *, sk_buff *skb, u32 mtu)
{
    insist(skb->length > mtu && mtu >= IPOIB_MIN_MTU, "a path MTU that IP cannot use");
    delete skb;
}

void ipoib_host_drop(ipoib_priv *, sk_buff *skb, ipoib_drop)
{
    delete skb;
}

void ipoib_host_resume(ipoib_priv *, sk_buff *const *packets, u32 count)
{
    for (u32 i = 0; i < count; i++) {
        const ipoib_link_header header = packets[i]->header;
        ipoib_link_transmit(the_link, packets[i], &header, packets[i]->length);
    }
}

bool ipoib_host_start(ipoib_priv *, const ib_gid_attr *, u16, u32, const u64 *, u32)
{
    return !input->rarely();
}

bool ipoib_host_recover(ipoib_priv *)
{
    return !input->rarely();
}

ipoib_query *ipoib_host_ask_path(ipoib_priv *, const ipoib_gid *gid, u16 lid, u32)
{
    insist(kind == IPOIB_INFINIBAND && (gid ? gid->raw[0] != 0xff : lid != 0), "a path to no port");
    return input->rarely() ? nullptr : new ipoib_query;
}

ipoib_query *ipoib_host_join(ipoib_priv *, const ipoib_gid *mgid, bool)
{
    insist(kind == IPOIB_INFINIBAND && mgid->raw[0] == 0xff, "a join of what is no group");
    return input->rarely() ? nullptr : new ipoib_query;
}

ipoib_query *ipoib_host_join_broadcast(ipoib_priv *, const ipoib_gid *, const ipoib_gid *mgid)
{
    return ipoib_host_join(nullptr, mgid, false);
}

bool ipoib_host_has_member(ipoib_priv *, const ipoib_gid *)
{
    return input->rarely();
}

bool ipoib_host_group_terms(ipoib_query *query, ipoib_group_terms *terms)
{
    insist(query, "the terms of no query");
    *terms = {input->near({0xb1bU}), input->near({2048U, 256U, 0U}), input->near<u16>({0xc000})};
    return !input->rarely();
}

bool ipoib_host_attach(ipoib_priv *, const ipoib_gid *, u16, bool)
{
    return !input->rarely();
}

ipoib_query *ipoib_host_find_neighbour(ipoib_priv *, const ipoib_gid *gid, u32)
{
    insist(gid->raw[0] == 0xff || is_on_link(*gid), "a path is sought beyond the link");
    return input->rarely() ? nullptr : new ipoib_query;
}

ipoib_query_state ipoib_host_query_state(ipoib_query *)
{
    if (!input->rarely())
        return IPOIB_QUERY_ENDED;
    return input->rarely() ? IPOIB_QUERY_TIMED_OUT : IPOIB_QUERY_PENDING;
}

ipoib_ah *ipoib_host_create_ah(ipoib_query *)
{
    return input->rarely() ? nullptr : new ipoib_ah;
}

void ipoib_host_free_query(ipoib_query *query)
{
    delete query;
}

void ipoib_host_free_ah(ipoib_ah *ah)
{
    delete ah;
}

ipoib_conn *ipoib_host_connect(ipoib_priv *, ipoib_ah *, u64, u32, const ipoib_private_data *)
{
    return input->rarely() ? nullptr : new ipoib_conn;
}

bool ipoib_host_accept(ipoib_conn *, const ipoib_private_data *)
{
    return !input->rarely();
}

bool ipoib_host_confirm(ipoib_conn *)
{
    return !input->rarely();
}

void ipoib_host_conn_status(ipoib_conn *conn, ipoib_conn_status *status)
{
    ipoib_conn_status &now = conn->status;
    const u8 news = input->byte();
    if (!now.replied && news < 128) {
        now.replied = true;
        now.private_data = draw_private_data();
    }
    now.refused |= news % 32 == 31;
    now.broken |= news % 32 == 30;
    now.received += news & 1 ? news : 0;
    now.acknowledged += news >> 1 & 1;
    now.congested = news & 4;
    *status = now;
}

void ipoib_host_set_deep(ipoib_conn *conn, bool deep)
{
    conn->status.deep = deep;
}

u32 ipoib_host_flush(ipoib_conn *, u32 wait_ms)
{
    return wait_ms / 2;
}

void ipoib_host_close(ipoib_conn *conn)
{
    delete conn;
}

namespace {

void update(const ipoib_gid &own, bool up)
{
    const ipoib_source source{own, &kEntry};
    const ipoib_address group{.gid = draw_gid(own)};
    const ipoib_facts facts{.up = up,
                            .lower_up = true,
                            .lower_mtu = kLowerMtu,
                            .port_mtu = kPortMtu,
                            .preferred = own,
                            .sources = &source,
                            .source_count = 1,
                            .groups = &group,
                            .group_count = 1,
                            .umcast = input->rarely(),
                            .now_ms = input->near({0U, 5000U, 100'000U})};
    ipoib_outcome outcome;
    ipoib_link_update(the_link, &facts, &outcome);
}

void classify(const ipoib_address &self)
{
    const ipoib_gid from = draw_gid(self.gid);
    const ipoib_gid to = draw_gid(self.gid);
    const u16 protocol = draw_protocol();
    const ipoib_arrival arrival =
        ipoib_link_classify(the_link, &self, protocol, &from, input->near({kQpn, 0x22U}), &to);
    bool pending = false;
    ipoib_link_doubt(the_link, &from);
    if (input->rarely())
        ipoib_link_report_failure(the_link);
    if (kind == IPOIB_INFINIBAND)
        ipoib_link_sender(the_link, input->near<u16>({1, 2, 0}), &pending);
    else if (arrival == IPOIB_FOR_HOST || arrival == IPOIB_FOR_GROUP || arrival == IPOIB_FOR_ALL)
        insist(is_on_link(from) && (arrival == IPOIB_FOR_HOST ? !std::memcmp(&to, &self.gid, 16)
                                                              : to.raw[0] == 0xff),
               "a datagram is taken that is not from this link, or not for us");
}

void request(const ipoib_gid &own)
{
    const ipoib_request request{.local = input->rarely() ? &kOtherEntry : &kEntry,
                                .remote = draw_gid(own),
                                .private_data = draw_private_data(),
                                .path_mtu = input->near({kPortMtu, 256U, 4096U, 0U}),
                                .pkey = input->near<u16>({0xffff, 0x7fff}),
                                .reliable = !input->rarely()};
    auto *conn = new ipoib_conn;
    if (!ipoib_link_request(the_link, conn, &request))
        delete conn;
    else
        insist((request.local == &kEntry || kind == IPOIB_INFINIBAND) &&
                   is_on_link(request.remote) && (request.pkey & 0x7fff) == 0x7fff &&
                   request.path_mtu <= kPortMtu,
               "a REQ is taken from another link or partition");
}

void transmit(const ipoib_gid &own)
{
    const u32 qpn = input->near({0x22U, 0x23U, 0U, 0xffffffU});
    const u16 protocol = draw_protocol();
    auto *skb = new sk_buff;
    skb->header = {
        {input->near<u8>({0x80, 0}), {u8(qpn >> 16), u8(qpn >> 8), u8(qpn)}, draw_gid(own)},
        {u8(protocol >> 8), u8(protocol)}};
    skb->length = input->near({100U, 1424U, 2044U, 65520U}) % 0x20000;
    ipoib_host_resume(nullptr, &skb, 1);
}

void cut_up(const ipoib_gid &own)
{
    const bool ipv6 = input->byte() & 1;
    ipoib_oversize packet{.link = {{.gid = draw_gid(own)}},
                          .length = input->near({1500U, 300U, 65520U}) % 0x10000,
                          .mtu = input->near({1020U, 1424U, 68U}),
                          .consent = input->rarely(),
                          .routed = input->rarely()};
    const u16 protocol = __builtin_bswap16(ipv6 ? 0x86dd : 0x0800);
    const u16 length = __builtin_bswap16(packet.length - (ipv6 ? 40 : 0));
    for (size_t at = 0; at < 64; at++)
        packet.head[at] = input->near<u8>({0, 1, 17, 29, 43, 44, 60});
    packet.head[0] = ipv6 ? 0x60 : input->near<u8>({0x45, 0x4f});
    std::memcpy(packet.link.protocol, &protocol, sizeof(protocol));
    std::memcpy(&packet.head[ipv6 ? 4 : 2], &length, sizeof(length));

    ipoib_fragment fragment;
    u32 end = 0;
    for (u32 index = 0; ipoib_cut_fragment(&packet, index, &fragment); index++) {
        insist(fragment.header_length <= sizeof(fragment.header) &&
                   fragment.header_length + fragment.length <= packet.mtu,
               "a fragment is too long");
        insist(index == 0 || fragment.offset == end, "fragments leave a gap");
        end = fragment.offset + fragment.length;
    }
    insist(end == 0 || end == packet.length, "fragments do not end where the packet does");
}

} // namespace

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    fuzz::Input script(data, size);
    input = &script;
    kind = script.pick({IPOIB_ROCE, IPOIB_INFINIBAND});
    const ipoib_config config{.qpn = kQpn,
                              .receive_size = kReceiveSize,
                              .max_inbound = 3,
                              .pkey = IPOIB_DEFAULT_PKEY,
                              .lower_mac = {0x52, 0x54},
                              .kind = kind};
    ipoib_address self;
    the_link = ipoib_link_create(nullptr, &config, &self);
    ipoib_link_set_connected(the_link, true);
    update(self.gid, true);

    for (u64 now = 1; !script.empty();) {
        const u8 choice = script.byte() % 16;
        if (choice < 6) {
            transmit(self.gid);
        } else if (choice < 10) {
            ipoib_link_service(the_link, now += script.pick({1, 1000, 40'000, 700'000}));
        } else if (choice < 13) {
            request(self.gid);
        } else if (choice < 14) {
            classify(self);
        } else if (choice < 15) {
            cut_up(self.gid);
        } else {
            ipoib_link_set_connected(the_link, !script.rarely());
            ipoib_link_set_mtu(the_link, script.near({65520U, 1280U}));
            update(self.gid, !script.rarely());
        }
    }

    ipoib_link_destroy(the_link);
    insist(objects == 0 && support::live_allocations() == 0, "something has leaked");
    return 0;
}
