// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "victim.hpp"

#include <support/kxx_host.hpp>

#include <cstring>

namespace fuzz {
namespace {

const Data &secret()
{
    static const Data bytes = [] {
        Data data = Random(0x5ec2e7).data(Victim::kBytes);
        for (size_t at = 8; at < data.size(); at++)
            data[at] = data[at - 8];
        return data;
    }();
    return bytes;
}

bool holds_secret(const Data &bytes)
{
    return !bytes.empty() && memmem(bytes.data(), bytes.size(), secret().data(), 8);
}

} // namespace

Victim::Victim(World &world)
    : node(world.add_node()), open(node.mr(kBytes)),
      read_only(node.mr(kBytes, RXE_ACCESS_REMOTE_READ | RXE_ACCESS_MW_BIND)),
      paged(node.mr(kBytes, kPaged)),
      fast(node.make<Mr>(*node.pd, kBytes, 0, Memory::kDefaultIova, RXE_MR_FAST)),
      foreign(node.make<Mr>(node.make<Pd>(node), kBytes)), window1(node.make<Mw>(*node.pd, 1)),
      window2(node.make<Mw>(*node.pd, 2))
{
    foreign.write(0, secret());
    paged.space->remap(0, 1, Space::Mapping::ReadOnly);
    world.tap = [this](const Frame &frame) { inspect(frame); };
}

Victim::~Victim()
{
    insist(open.is_blank_around() && fast.is_blank_around(), "a write beside a region");
    insist(paged.is_blank_around() && paged.read(0, 8) == Data(8, Memory::kBlank),
           "a write against a page's protection");
    insist(read_only.is_blank(), "a write without the right to");
    insist(foreign.read(0, kBytes) == secret(), "a write to another PD's memory");
    insist(!holds_secret(open.read(0, kBytes)), "a copy from another PD's memory");
}

void Victim::inspect(const Frame &frame) const
{
    insist(frame.is_intact(), "a packet is sent with a wrong ICRC");
    insist(!holds_secret(frame.bytes), "a packet shows another PD's memory");
    for (u32 i = 0; i < frame.packets(); i++) {
        const View packet = frame.packet(i);
        const Data again = encode(decode(packet));
        insist(again.size() == packet.size() &&
                   std::memcmp(again.data(), packet.data(), packet.size() - 4) == 0,
               "a packet's padding or reserved bits are not zero");
    }
}

Sge Victim::range(Input &input) const
{
    const u32 length = input.near({8U, 0U, 100U, 256U, 512U, 700U, kBytes});
    const u64 address =
        input.near({open.iova, open.iova + 240, open.iova + kBytes - length, u64{0}});
    const u32 key = input.near({open.key, open.key, open.key, window1.key, window2.key, fast.key,
                                read_only.key, paged.key, foreign.key});
    return {address, length, key};
}

void play(const u8 *data, size_t size, void (*script)(World &, Input &))
{
    Input input(data, size);
    {
        World world;
        world.piece_bytes = input.pick({65536, 4096, 61});
        world.batch_limit = input.pick({64, 1});
        world.tracing = input.rarely();
        script(world, input);
        support::allocation_fails = nullptr;
    }
    insist(support::live_allocations() == 0, "memory has leaked");
}

} // namespace fuzz
