// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// CRCs, ICRCs and headers, against zlib, an independent encoder and frames of real adapters.
#include "fake/packet.hpp"

#include <support/crc_engines.hpp>
#include <wire/icrc.hpp>

#include <gtest/gtest.h>
#include <zlib.h>

#include <cstring>
#include <fstream>

namespace {

using fake::Data;
using fake::Frame;
using rxe::CrcEngine;

Data noise(size_t bytes)
{
    Data data(bytes);
    u32 state = 1;
    for (u8 &byte : data)
        byte = (state = state * 1664525 + 1013904223) >> 24;
    return data;
}

u32 our_icrc(const Frame &frame)
{
    rxe::Envelope envelope;
    EXPECT_TRUE(envelope.parse({frame.envelope.data(), frame.envelope.size()}));
    Data bytes = frame.bytes;
    const u32 state =
        rxe::Icrc(envelope).begin(bytes.size(), envelope.id(), rxe::Bth(bytes.data()));
    return rxe::Icrc::finish(rxe::crc32(CrcEngine::Portable, state, &bytes[12], bytes.size() - 16));
}

u32 stored_icrc(const Frame &frame)
{
    return kxx::load<u32>(&frame.bytes[frame.bytes.size() - 4]);
}

rxe::Flaw our_decode(Data bytes, rxe::Header &header)
{
    u8 front[rxe::kMaxHeaderBytes] = {};
    std::memcpy(front, bytes.data(), std::min(bytes.size(), sizeof(front)));
    return rxe::decode(front, bytes.size(), header);
}

TEST(Crc, EveryEngineAgreesWithZlibAtEveryLengthAndAlignment)
{
    const Data data = noise(4300);
    Data copy(data.size() + 1);
    for (const auto &[name, engine] : support::crc_engines()) {
        for (u32 bytes = 0; bytes < 4200; bytes += bytes < 1300 ? 1 : 233) {
            for (u32 alignment = 0; alignment < 64; alignment++) {
                const u8 *from = data.data() + alignment;
                u8 *to = copy.data() + 1 + (alignment * 7 + bytes) % 64;
                const u32 state = bytes * 0x9e3779b1;
                const u32 right = ~u32(::crc32(~state, from, bytes));
                to[-1] = to[bytes] = 0x5a;
                if (rxe::crc32(engine, state, from, bytes) != right ||
                    rxe::copy_crc32(engine, state, to, from, bytes) != right ||
                    std::memcmp(to, from, bytes) != 0 || to[-1] != 0x5a || to[bytes] != 0x5a)
                    FAIL() << name << ", " << bytes << " at " << alignment;

                const u8 *other = data.data() + 64 + alignment * 5 % 32;
                if (rxe::crc32_while_copying(engine, state, from, bytes, to, other) != right ||
                    std::memcmp(to, other, bytes) != 0 || to[-1] != 0x5a || to[bytes] != 0x5a)
                    FAIL() << name << ", while copying " << bytes << " at " << alignment;
            }
        }
    }
}

TEST(Icrc, AgreesWithPublishedFrames)
{
    std::ifstream file(ROCE_FRAMES);
    if (!file)
        GTEST_SKIP() << "no " ROCE_FRAMES;

    u32 frames = 0;
    for (std::string line; std::getline(file, line);) {
        if (line.empty() || line[0] == '#')
            continue;
        Data bytes;
        for (size_t i = 0; i + 1 < line.size(); i += 2)
            bytes.push_back(std::stoul(line.substr(i, 2), nullptr, 16));
        const auto ip = bytes.begin() + (bytes[12] == 0x81 ? 18 : 14);
        const auto bth = ip + (*ip >> 4 == 6 ? 48 : 28);
        const Frame frame{Data(ip, bth), Data(bth, bytes.end()), u32(bytes.end() - bth)};
        EXPECT_EQ(our_icrc(frame), stored_icrc(frame)) << line;
        EXPECT_TRUE(frame.is_intact()) << line;
        frames++;
    }
    EXPECT_GT(frames, 0U);
}

TEST(Icrc, AgreesWithZlib)
{
    for (const bool ipv6 : {false, true}) {
        for (u32 bytes = 0; bytes < 300; bytes++) {
            const Data packet = fake::encode({.opcode = fake::kSendOnly, .payload = noise(bytes)});
            const Frame frame = Frame::between(1, 2, ipv6, {packet}, bytes * 251);
            ASSERT_EQ(our_icrc(frame), stored_icrc(frame)) << bytes;
        }
    }
}

// Each bit of the PSN and of the ID is the last to flip in one of these, and both wrap.
TEST(Icrc, AgreesWithZlibFromPacketToPacket)
{
    for (const bool ipv6 : {false, true}) {
        for (u32 bit = 0; bit <= 24; bit++) {
            const u32 psn = (1U << bit) - 2;
            const u16 id = (1U << bit % 17) - 3;
            std::vector<Data> packets;
            for (u32 i = 0; i < 4; i++)
                packets.push_back(
                    fake::encode({.opcode = fake::kSendMiddle, .psn = (psn + i) & fake::kPsnMask}));
            const Frame batch = Frame::between(1, 2, ipv6, packets, id);

            rxe::Envelope envelope;
            ASSERT_TRUE(envelope.parse({batch.envelope.data(), batch.envelope.size()}));
            rxe::Icrc icrc(envelope);
            for (u32 i = 0; i < 4; i++) {
                const u32 state = icrc.begin(16, id + i, rxe::Bth(batch.packet(i).data()));
                ASSERT_EQ(rxe::Icrc::finish(state), stored_icrc(batch.part(i))) << bit << ", " << i;
            }
        }
    }
}

TEST(Icrc, IgnoresWhatRoutersChangeAndNothingElse)
{
    const Data packet = fake::encode({.opcode = fake::kSendOnly, .payload = noise(8)});
    const std::set<u32> variant[] = {{1, 8, 10, 11, 26, 27}, {0, 1, 2, 3, 7, 46, 47}};
    const std::set<u32> implied[] = {{0, 2, 3, 24, 25}, {4, 5, 44, 45}}; // version and lengths

    for (const bool ipv6 : {false, true}) {
        const Frame frame = Frame::between(1, 2, ipv6, {packet});
        for (u32 at = 0; at < frame.envelope.size(); at++) {
            if (implied[ipv6].contains(at))
                continue;
            Frame changed = frame;
            changed.envelope[at] ^= 1;
            EXPECT_EQ(our_icrc(changed) == stored_icrc(frame), variant[ipv6].contains(at)) << at;
        }
        for (u32 at = 0; at < packet.size() - 4; at++) {
            Frame changed = frame;
            changed.bytes[at] ^= 1;
            EXPECT_EQ(our_icrc(changed) == stored_icrc(frame), at == 4) << at;
        }
    }
}

TEST(Header, EveryOpcodeSurvivesDecodingAndEncoding)
{
    u32 known = 0;
    for (u32 number = 0; number < 256; number++) {
        const rxe::Opcode opcode(number);
        const fake::Packet packet{u8(number),
                                  0xabcdef,
                                  true,
                                  0x0102030405060708,
                                  0x11121314,
                                  0x21222324,
                                  0x3132333435363738,
                                  0x4142434445464748,
                                  0x61,
                                  0x515253,
                                  0x71727374,
                                  0x11,
                                  0x81828384,
                                  0x919293,
                                  0xa1a2a3,
                                  0xb1b2,
                                  true,
                                  noise(opcode.has(rxe::kPayload) ? 5 : 0)};
        const Data bytes = fake::encode(packet);
        rxe::Header header;
        if (our_decode(bytes, header) == rxe::Flaw::Opcode || opcode.is_cnp())
            continue;
        known++;

        SCOPED_TRACE(number);
        EXPECT_EQ(header.packet_bytes(), bytes.size());
        EXPECT_EQ(header.payload, packet.payload.size());
        EXPECT_EQ(header.psn.value(), packet.psn);
        EXPECT_EQ(header.destination.value(), packet.qpn);
        const fake::Packet carried = fake::decode(bytes);
        EXPECT_EQ(std::tuple(header.address, header.key.value(), header.length, header.operand,
                             header.compare, header.msn, header.qkey, header.source.value()),
                  std::tuple(carried.address, carried.key, carried.length, carried.operand,
                             carried.compare, carried.msn, carried.qkey, carried.source));

        u8 again[rxe::kMaxHeaderBytes] = {};
        rxe::encode(header, again);
        EXPECT_EQ(std::memcmp(again, bytes.data(), opcode.header_bytes()), 0);
    }
    EXPECT_EQ(known, 25U + 12 + 2); // RC, UC, UD
}

TEST(Header, FlawsAreNamed)
{
    rxe::Header header;
    auto flaw = [&](u8 opcode, u8 flags, size_t size) {
        Data bytes(size);
        bytes[0] = opcode;
        bytes[1] = flags;
        return our_decode(bytes, header);
    };
    EXPECT_EQ(flaw(fake::kSendOnly, 0, 16), rxe::Flaw::None);
    EXPECT_EQ(flaw(fake::kSendOnly, 1, 16), rxe::Flaw::Version);
    EXPECT_EQ(flaw(fake::kUc | fake::kRead, 0, 32), rxe::Flaw::Opcode);
    EXPECT_EQ(flaw(fake::kSendOnly, 0, 18), rxe::Flaw::Length);
    EXPECT_EQ(flaw(fake::kSendOnly, 0x30, 16), rxe::Flaw::Length); // padding, but no payload
    EXPECT_EQ(flaw(fake::kWriteOnly, 0, 28), rxe::Flaw::Length);
    EXPECT_EQ(flaw(fake::kAck, 0, 24), rxe::Flaw::Length);
}

TEST(Header, RnrTimersAreTheSpecifications)
{
    const u64 microseconds[32] = {655360, 10,    20,    30,     40,     60,     80,     120,
                                  160,    240,   320,   480,    640,    960,    1280,   1920,
                                  2560,   3840,  5120,  7680,   10240,  15360,  20480,  30720,
                                  40960,  61440, 81920, 122880, 163840, 245760, 327680, 491520};
    for (u8 code = 0; code < 32; code++)
        EXPECT_EQ(rxe::Syndrome::not_ready(code).rnr_nanoseconds(), microseconds[code] * 1000);
}

TEST(Psn, WrapsAt24Bits)
{
    const rxe::Psn last(0xffffff);
    EXPECT_EQ((last + 3).value(), 2U);
    EXPECT_EQ((last + 3).since(last), 3U);
    EXPECT_TRUE(last.before(last + 1));
    EXPECT_TRUE(last.before(last + 0x800000));
    EXPECT_FALSE(last.before(last + 0x800001));
    EXPECT_FALSE(last.before(last));
}

} // namespace
