// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What a port and its switch say in place of a cable's signals. docs/subnet-protocol.md has the
// rules.
#pragma once

#include <wire/infiniband.hpp>

namespace rxe::hello {

inline constexpr u64 kInterval = 500'000'000; // nanoseconds
// So many intervals in a row without an answer, and the link is down. Each end counts its own
// intervals, so one that was itself kept from running does not blame the other.
inline constexpr u32 kMostMissed = 10;
inline constexpr u32 kLeastMtu = 1280;

enum class Type : u8 {
    // To the switch, as a Hello.
    Hello = 1,
    Goodbye = 2,
    Probe = 3,  // from a switch, to all
    Search = 7, // from a port, to all
    // From the switch, as an Answer.
    Welcome = 4,
    Directory = 5, // a Welcome with entries
    Refusal = 6,
    Offer = 8, // for a Search
};

enum class Reason : u8 { None, LinkDown, Disabled, Full, DuplicateGuid, SmallMtu, Version, Taken };

// The first two bytes lie where an LRH has its version and its next header.
struct Preamble {
    u8 version = kSubnetVersion;
    NextHeader raw = NextHeader::Raw;
    Type type{};
    Reason reason = Reason::None;
};

// Since the device was made.
struct Traffic {
    kxx::Be64 sent_bytes, sent_packets, received_bytes, received_packets;
};

struct Hello {
    Preamble preamble;
    kxx::Be32 directory; // the edition that the port has
    kxx::Be64 guid;
    kxx::Be64 session; // random, and new whenever the port has seen its link go down
    kxx::Be16 mtu;     // of its interface
    kxx::Be16 lid;
    u8 lmc;
    u8 port; // of the switch, that it last had
    kxx::Be16 reserved;
    Traffic traffic;
};

struct Answer {
    Preamble preamble;
    kxx::Be32 directory;
    kxx::Be64 session;    // the Hello's
    kxx::Be32 attachment; // new whenever the switch has seen the link come up
    kxx::Be16 mtu;        // of the subnet: no IP packet may be longer
    u8 port;
    u8 entries; // that follow a Directory
};

// Any process can forge an address, but only a port and its switch have seen their session. So the
// SMPs between them show a part of it, in place of the Q_Key that an SMP has no use for.
constexpr u32 password_of(u64 session)
{
    return u32(session);
}

// Where some LIDs are.
struct Entry {
    kxx::Be64 host;
    kxx::Be16 lid;
    u8 lmc;
    u8 port;
};

static_assert(sizeof(Hello) == 64 && sizeof(Answer) == 24 && sizeof(Entry) == 12);

} // namespace rxe::hello
