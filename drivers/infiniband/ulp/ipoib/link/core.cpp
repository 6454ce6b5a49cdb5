// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// core.h's calls on a link.
#include "link.hpp"

struct ipoib_link : ipoib::Link {
    using Link::Link;
};

ipoib_link *ipoib_link_create(ipoib_priv *priv, const ipoib_config *config, ipoib_address *address)
{
    auto made = kxx::make<ipoib_link>(KXX_MAY_SLEEP, priv, *config);
    if (!made)
        return nullptr;
    ipoib_link *link = made.take().release();
    *address = link->address(ipoib::link_local_gid(config->lower_mac));
    return link;
}

void ipoib_link_destroy(ipoib_link *link)
{
    kxx::destroy(link);
}

void ipoib_link_update(ipoib_link *link, const ipoib_facts *facts, ipoib_outcome *outcome)
{
    *outcome = link->update(*facts);
}

int ipoib_link_set_connected(ipoib_link *link, bool connected)
{
    return kxx::to_errno(link->set_connected(connected));
}

int ipoib_link_set_mtu(ipoib_link *link, u32 mtu)
{
    return kxx::to_errno(link->mtu().request(mtu));
}

u32 ipoib_link_mtu(const ipoib_link *link)
{
    return link->mtu().current();
}

u32 ipoib_link_service(ipoib_link *link, u64 now_ms)
{
    return link->service(now_ms);
}

bool ipoib_link_connected(const ipoib_link *link)
{
    return link->mtu().connected();
}

void ipoib_link_transmit(ipoib_link *link, sk_buff *skb, const ipoib_link_header *header,
                         u32 length)
{
    link->transmit(skb, *header, length);
}

void ipoib_link_doubt(ipoib_link *link, const ipoib_gid *gid)
{
    link->doubt(*gid);
}

void ipoib_link_report_failure(ipoib_link *link)
{
    link->report_failure();
}

ipoib_arrival ipoib_link_classify(const ipoib_link *link, const ipoib_address *self, u16 protocol,
                                  const ipoib_gid *sgid, u32 sqpn, const ipoib_gid *dgid)
{
    return link->subnet().classify(*self, ipoib::Protocol{protocol}, *sgid, sqpn, *dgid);
}

ipoib_ah *ipoib_link_sender(ipoib_link *link, u16 lid, bool *pending)
{
    return link->sender(lid, *pending);
}

bool ipoib_link_request(ipoib_link *link, ipoib_conn *conn, const ipoib_request *request)
{
    return link->request(conn, *request);
}
