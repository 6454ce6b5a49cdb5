// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <accel/segments.hpp>

#include <gtest/gtest.h>

#include <random>
#include <vector>

using Packet = std::vector<u8>;

// It lies in pieces of an odd size.
struct rxe_host_buffer {
    Packet bytes;
    u32 piece;
};

u8 *rxe_host_buffer_run(rxe_host_buffer *buffer, rxe_bookmark *, u32 offset, u32 *bytes)
{
    const auto size = u32(buffer->bytes.size());
    *bytes = offset < size ? std::min(buffer->piece - offset % buffer->piece, size - offset) : 0;
    return *bytes ? &buffer->bytes[offset] : nullptr;
}

namespace {

constexpr u32 kIp = 4;
constexpr u32 kTcpBytes = 32;

u32 get(const Packet &packet, u32 at, u32 bytes)
{
    return bytes ? get(packet, at, bytes - 1) << 8 | packet.at(at + bytes - 1) : 0;
}

void put(Packet &packet, u32 at, u32 bytes, u32 value)
{
    for (; bytes > 0; value >>= 8)
        packet.at(at + --bytes) = u8(value);
}

// RFC 1071, a byte at a time.
u32 sum(const Packet &packet, size_t from, size_t to, u32 total = 0)
{
    for (size_t at = from; at < to; at++)
        total += packet.at(at) << ((at - from) % 2 ? 0 : 8);
    while (total >> 16)
        total = (total & 0xffff) + (total >> 16);
    return total;
}

struct Offloads : testing::TestWithParam<int> {
    // A TCP packet as the stack hands it over, with the flags CWR, ACK, PSH and FIN.
    void make(u32 payload, u32 mss)
    {
        Packet &bytes = buffer.bytes;
        bytes.resize(tcp + kTcpBytes + payload);
        for (u8 &byte : bytes)
            byte = u8(random());
        bytes[kIp] = ipv4 ? 0x46 : 0x60;
        if (ipv4)
            put(bytes, kIp + 4, 2, 0xfffe);
        put(bytes, tcp + 4, 4, 0xfffff000);
        put(bytes, tcp + 12, 2, 0x8099);
        put(bytes, tcp + 16, 2, pseudo_header(bytes));
        packet = {&buffer, u32(bytes.size()), 0, 0, 0, true, tcp, 16, mss};
    }

    u32 pseudo_header(const Packet &bytes) const
    {
        return sum(bytes, kIp + (ipv4 ? 12 : 8), kIp + (ipv4 ? 20 : 40),
                   6 + u32(bytes.size()) - tcp);
    }

    bool tcp_checksum_holds(const Packet &bytes) const
    {
        return sum(bytes, tcp, bytes.size(), pseudo_header(bytes)) == 0xffff;
    }

    std::vector<Packet> datagrams()
    {
        const Packet before = buffer.bytes;
        rxe::Segments::Scratch scratch;
        rxe::Segments segments(packet, scratch);
        std::vector<Packet> all(segments.count());
        for (u32 index = 0; index < all.size(); index++) {
            EXPECT_TRUE(segments.select(index));
            EXPECT_LE(segments.bytes(index), u32{RXE_MAX_MTU});
            while (const u32 left = segments.bytes(index) - u32(all[index].size())) {
                const kxx::Bytes run = segments.next(left);
                if (run.empty())
                    throw std::runtime_error("a datagram ended early");
                all[index].insert(all[index].end(), run.begin(), run.end());
            }
        }
        EXPECT_EQ(buffer.bytes, before);
        return all;
    }

    const bool ipv4 = GetParam() == 4;
    const u32 tcp = kIp + (ipv4 ? 24 : 40);
    std::mt19937 random{1};
    rxe_host_buffer buffer{{}, 37};
    rxe_accel_packet packet{};
};

TEST_P(Offloads, SegmentsAreWholeTcpPackets)
{
    for (const auto &[payload, mss] : {std::pair{59000U, 1371U}, {4000, 1000}, {1, 1000}, {9, 1}}) {
        make(payload, mss);
        const std::vector<Packet> all = datagrams();
        ASSERT_EQ(all.size(), (payload + mss - 1) / mss);

        Packet stream;
        for (u32 index = 0; index < all.size(); index++) {
            const Packet &one = all[index];
            if (ipv4) {
                EXPECT_EQ(get(one, kIp + 2, 2), one.size() - kIp);
                EXPECT_EQ(get(one, kIp + 4, 2), u16(0xfffe + index));
                EXPECT_EQ(sum(one, kIp, tcp), 0xffffU);
            } else {
                EXPECT_EQ(get(one, kIp + 4, 2), one.size() - tcp);
            }
            EXPECT_EQ(get(one, tcp + 4, 4), u32(0xfffff000 + stream.size()));
            EXPECT_EQ(one[tcp + 13],
                      0x10 | (index == 0 ? 0x80 : 0) | (index + 1 == all.size() ? 0x09 : 0));
            EXPECT_TRUE(tcp_checksum_holds(one)) << index;
            stream.insert(stream.end(), one.begin() + tcp + kTcpBytes, one.end());
        }
        EXPECT_EQ(stream, Packet(buffer.bytes.end() - payload, buffer.bytes.end()));
    }
}

TEST_P(Offloads, AChecksumIsFinishedAtAnyLength)
{
    for (u32 payload = 0; payload < 200; payload++) {
        make(payload, 0);
        std::vector<Packet> all = datagrams();
        ASSERT_EQ(all.size(), 1U);
        EXPECT_TRUE(tcp_checksum_holds(all[0])) << payload;
        put(all[0], tcp + 16, 2, pseudo_header(all[0]));
        EXPECT_EQ(all[0], buffer.bytes);
    }
}

TEST_P(Offloads, AChecksumOfZeroIsSentAsOnes)
{
    make(2, 0);
    put(buffer.bytes, packet.bytes - 2, 2, 0);
    put(buffer.bytes, packet.bytes - 2, 2, ~sum(buffer.bytes, tcp, packet.bytes));
    EXPECT_EQ(get(datagrams().at(0), tcp + 16, 2), 0xffffU);
}

TEST_P(Offloads, APacketThatNeedsNothingIsUntouched)
{
    make(RXE_MAX_MTU - tcp - kTcpBytes, 0);
    packet.checksum = false;
    EXPECT_EQ(datagrams(), std::vector<Packet>{buffer.bytes});
}

TEST_P(Offloads, WhatIsTooLongOrMisdescribedIsRefused)
{
    const std::function<void()> faults[] = {
        [&] { packet.mss = 0; },
        [&] { packet.mss = RXE_MAX_MTU; },
        [&] { packet.checksum = false; },
        [&] { packet.checksum_offset = 6; },
        [&] { packet.checksum_start = ~0U; },
        [&] { packet.checksum_start = 5000; },
        [&] { packet.checksum_start = 8; },
        [&] { buffer.bytes[kIp] = 0x55; },
        [&] { buffer.bytes[kIp] = 0x4f; },
        [&] { buffer.bytes[tcp + 12] = 0x40; },
    };
    for (const auto &fault : faults) {
        make(8000, 1000);
        fault();
        EXPECT_TRUE(datagrams().empty()) << &fault - faults;
    }
}

// A packet socket chooses both the bytes and their description.
TEST_P(Offloads, NoDescriptionReachesOutsideThePacket)
{
    u32 accepted = 0;
    for (u32 round = 0; round < 20000; round++) {
        make(random() % 100, random() % 50);
        packet.bytes -= random() % 2 ? random() % packet.bytes : 0;
        buffer.bytes.resize(packet.bytes);
        buffer.bytes[random() % packet.bytes] = u8(random());
        packet.checksum_start = random() % 2 ? tcp : random() % 200;
        packet.checksum_offset = random() % 4 ? 16 : random() % 200;
        accepted += !datagrams().empty();
    }
    EXPECT_GT(accepted, 1000U);
}

INSTANTIATE_TEST_SUITE_P(Ip, Offloads, testing::Values(4, 6), testing::PrintToStringParamName());

} // namespace
