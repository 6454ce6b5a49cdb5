// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "weather.hpp"

#include <cstdio>

namespace sim {

Weather::Weather()
{
    world_.wire = [this](Frame frame) { carry(std::move(frame)); };
}

Weather::Fate Weather::draw()
{
    u32 roll = world_.random.below(1000);
    for (const auto &[chance, fate] : {std::pair{faults.drop, Fate::Drop},
                                       {faults.duplicate, Fate::Duplicate},
                                       {faults.corrupt, Fate::Corrupt},
                                       {faults.reorder, Fate::Reorder},
                                       {faults.delay, Fate::Delay},
                                       {faults.mark, Fate::Mark}}) {
        if (roll < chance)
            return fate;
        roll -= chance;
    }
    return Fate::None;
}

void Weather::print(Fate fate, const Frame &frame) const
{
    const char *const fates[] = {"",          "dropped", "duplicated", "corrupted",
                                 "reordered", "delayed", "marked"};
    for (u32 i = 0; i < frame.packets(); i++) {
        const Packet packet = decode(frame.packet(i));
        std::printf(
            "%llu us  %u > %u  qp %x  opcode %02x  psn %u%s  syndrome %02x  %zu bytes  %s\n",
            world_.now / kMicrosecond, frame.from(), frame.to(), packet.qpn, packet.opcode,
            packet.psn, packet.ack_request ? "!" : "", packet.syndrome, packet.payload.size(),
            fates[u8(fate)]);
    }
}

void Weather::carry(Frame frame)
{
    if ((mute >> frame.from() & 1) || (deaf >> frame.to() & 1))
        return inflict(Fate::Drop, std::move(frame));
    if (frame.packets() == 1 || world_.random.below(1000) < faults.whole)
        return inflict(draw(), std::move(frame));

    // Packets that are spared stay together, as GRO would join them.
    u32 spared = 0;
    for (u32 i = 0; i < frame.packets(); i++) {
        const Fate fate = draw();
        if (fate == Fate::None)
            continue;
        if (spared < i)
            inflict(Fate::None, frame.part(spared, i - spared));
        inflict(fate, frame.part(i));
        spared = i + 1;
    }
    if (spared < frame.packets())
        inflict(Fate::None,
                spared ? frame.part(spared, frame.packets() - spared) : std::move(frame));
}

void Weather::inflict(Fate fate, Frame frame)
{
    Random &random = world_.random;
    u64 late = 0;
    if (prints)
        print(fate, frame);
    switch (fate) {
    case Fate::None:
        break;
    case Fate::Drop:
        lost += frame.packets();
        return;
    case Fate::Duplicate:
        inflict(random.pick({Fate::None, Fate::Reorder, Fate::Delay}), frame);
        break;
    case Fate::Corrupt:
        frame.bytes[random.below(random.percent(30) ? 16 : frame.bytes.size())] ^=
            1 << random.below(8);
        break;
    case Fate::Reorder:
        late = random.below(6 * world_.latency);
        break;
    case Fate::Delay:
        late = random.below(kLongestDelay);
        break;
    case Fate::Mark:
        frame.mark();
        break;
    }
    world_.after(world_.latency + late,
                 [this, frame = std::move(frame)] { world_.deliver(frame); });
}

} // namespace sim
