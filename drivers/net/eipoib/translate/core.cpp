// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// core.h, in terms of the Translator.
#include "translator.hpp"

#include <kxx/memory.hpp>

struct eipoib_core : eipoib::Translator {
    using Translator::Translator;
};

eipoib_core *eipoib_core_create(eipoib_priv *priv, const eipoib_config *config)
{
    return kxx::make<eipoib_core>(KXX_MAY_SLEEP, priv, *config).take().release();
}

void eipoib_core_destroy(eipoib_core *core)
{
    kxx::destroy(core);
}

u32 eipoib_core_service(eipoib_core *core, bool up, u32 now)
{
    return core->service(up, now);
}

void eipoib_core_topology_changed(eipoib_core *core)
{
    core->topology_changed();
}

void eipoib_core_vif_gone(eipoib_core *core, eipoib_vif *vif)
{
    core->forget(vif);
}

int eipoib_core_add_vlan(eipoib_core *core, u16 vlan)
{
    return kxx::to_errno(core->add_vlan(vlan));
}

void eipoib_core_remove_vlan(eipoib_core *core, u16 vlan)
{
    core->remove_vlan(vlan);
}

void eipoib_core_census(eipoib_core *core, eipoib_census *census)
{
    *census = core->census();
}

eipoib_fate eipoib_core_transmit(eipoib_core *core, sk_buff *skb, const eipoib_frame *frame,
                                 u32 now, eipoib_departure *departure)
{
    return core->transmit(eipoib::Packet(skb), *frame, now, *departure);
}

eipoib_fate eipoib_core_too_long(eipoib_core *core, sk_buff *skb, u16 protocol,
                                 const eipoib_station *station, const eipoib_departure *departure)
{
    return core->too_long(eipoib::Packet(skb), protocol, *station, *departure);
}

int eipoib_core_slid(eipoib_core *core, const eipoib_gid *gid, u32 now)
{
    auto slid = core->slid_of(*gid, now);
    return slid ? slid.take() : kxx::to_errno(slid);
}

eipoib_fate eipoib_core_receive(eipoib_core *core, sk_buff *skb, const eipoib_arrival *arrival,
                                u32 now, eipoib_frame *frame)
{
    return core->receive(eipoib::Packet(skb), *arrival, now, *frame);
}
