// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "fixture.hpp"

#include <utility>

namespace fake {
namespace {

std::string name_of(const Packet &packet)
{
    static const char *const opcodes[] = {
        "SendFirst",  "SendMiddle",  "SendLast",   "SendLastImm",  "SendOnly",  "SendOnlyImm",
        "WriteFirst", "WriteMiddle", "WriteLast",  "WriteLastImm", "WriteOnly", "WriteOnlyImm",
        "Read",       "ReadFirst",   "ReadMiddle", "ReadLast",     "ReadOnly",  "Ack",
        "AtomicAck",  "CompareSwap", "FetchAdd"};
    static const char *const naks[] = {"Nak", "NakInvalid", "NakAccess", "NakOperation"};

    if (packet.opcode == kCnp)
        return "Cnp";
    if (packet.syndrome >= kNakSequence)
        return naks[packet.syndrome - kNakSequence];
    if (packet.syndrome >= kNotReady)
        return "NotReady";
    return packet.opcode <= kFetchAdd ? opcodes[packet.opcode] : std::to_string(packet.opcode);
}

} // namespace

u32 status(Cq &cq)
{
    const auto completion = cq.poll();
    return completion ? completion->status : kNoCompletion;
}

void PrintTo(Path path, std::ostream *out)
{
    *out << (path == Path::Wire ? "Wire" : "SameDevice");
}

Pair::Pair()
{
    local.write(0, world.random.data(kBytes));
    open();
}

void Pair::create(const QpOptions &near_options, const QpOptions &far_options)
{
    client = &near.qp(near_options);
    server = &far.qp(far_options);
}

void Pair::open(u32 type, bool user)
{
    const QpOptions options{.type = type, .user = user, .depth = 15};
    create(options, options);
    connect(*client, *server);
}

void Pair::post(Wr wr)
{
    if (client->type == RXE_QPT_UD && !wr.ah) {
        wr.ah = near.make<Ah>(*near.pd, client->attr.address).number;
        wr.qpn = server->qpn;
    }
    client->post(wr);
    world.run(3 * kSecond);
}

u32 Pair::run(const Wr &wr)
{
    post(wr);
    return status(client->cq);
}

u32 Pair::attempt(const Wr &wr)
{
    open();
    return run(wr);
}

Scripted::Scripted()
{
    world.wire = [this](const Frame &frame) {
        EXPECT_TRUE(frame.is_intact());
        for (u32 i = 0; i < frame.packets(); i++) {
            Packet &packet = unread_.emplace_back(decode(frame.packet(i)));
            packet.psn = (packet.psn - kFirstPsn) & kPsnMask;
        }
    };
    open();
}

void Scripted::create(u32 type)
{
    if (qp)
        qp->destroy();
    qp = &node.qp({.type = type, .user = type != RXE_QPT_GSI});
    qp->aim_at(kPeer, 0x55);
    qp->attr.mtu = kMtu;
    qp->attr.rq_psn = qp->attr.sq_psn = kFirstPsn;
}

void Scripted::open(u32 type)
{
    create(type);
    qp->bring_up();
}

Frame Scripted::frame_of(std::vector<Packet> packets) const
{
    std::vector<Data> encoded;
    for (Packet &packet : packets) {
        packet.psn = (packet.psn + kFirstPsn) & kPsnMask;
        packet.qpn = packet.qpn ? packet.qpn : qp->qpn;
        encoded.push_back(encode(packet));
    }
    return Frame::between(kPeer, node.number, false, encoded, 0xfffe);
}

std::string Scripted::say(const Packet &packet)
{
    return say_batch({packet});
}

std::string Scripted::say_batch(const std::vector<Packet> &packets)
{
    node.receive(frame_of(packets));
    return wait();
}

std::string Scripted::wait(u64 nanoseconds)
{
    world.run(nanoseconds);
    heard = std::exchange(unread_, {});

    std::string text;
    for (size_t first = 0, last = 0; first < heard.size(); first = ++last) {
        while (last + 1 < heard.size() && name_of(heard[last + 1]) == name_of(heard[first]) &&
               heard[last + 1].psn == heard[last].psn + 1)
            last++;
        text +=
            (first ? ", " : "") + name_of(heard[first]) + ' ' + std::to_string(heard[first].psn);
        if (last > first)
            text += '-' + std::to_string(heard[last].psn);
        if (heard[last].ack_request)
            text += '!';
    }
    return text;
}

} // namespace fake
