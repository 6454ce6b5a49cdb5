// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Subnet management packets, and the attributes that an adapter and a switch both have.
#pragma once

#include <wire/infiniband.hpp>
#include <wire/mad.hpp>

namespace rxe::sma {

using kxx::Be16;
using kxx::Be24;
using kxx::Be32;
using kxx::Be64;
using mad::Status;

inline constexpr u32 kDataBytes = 64;
inline constexpr u32 kMostHops = 63;

enum Attribute : u16 {
    kNotice = 0x02,
    kNodeDescription = 0x10,
    kNodeInfo = 0x11,
    kSwitchInfo = 0x12,
    kGuidInfo = 0x14,
    kPortInfo = 0x15,
    kPkeyTable = 0x16,
    kLinearForwardingTable = 0x19,
    kMulticastForwardingTable = 0x1b,
    kSmInfo = 0x20,
};

struct Smp {
    static constexpr u16 kReturning = 0x8000; // in the status of a directed one

    mad::Header header;
    Be64 key;
    // Where a directed route's parts that go by LID begin and end, or else permissive.
    Be16 first_lid, last_lid;
    u8 reserved[28];
    u8 data[kDataBytes];
    u8 initial_path[1 + kMostHops];
    u8 return_path[1 + kMostHops];

    bool is_directed() const { return header.management_class == mad::kDirected; }
    bool is_returning() const { return header.status.get() & kReturning; }
    bool is_set() const { return header.method == mad::kSet; }
    u16 attribute() const { return header.attribute.get(); }
    u32 modifier() const { return header.modifier.get(); }

    template <typename T>
    T read() const
    {
        static_assert(sizeof(T) <= kDataBytes);
        return kxx::load<T>(data);
    }

    template <typename T>
    void write(const T &value)
    {
        static_assert(sizeof(T) <= kDataBytes);
        __builtin_memset(data, 0, sizeof(data));
        kxx::store(data, value);
    }

    void become_response(Status status)
    {
        header.method = mad::kGetResponse;
        header.status = u16(status | (is_directed() ? kReturning : 0));
    }
};

// A field within a byte.
template <u8 Shift, u8 Bits>
struct Field {
    static constexpr u8 get(u8 byte) { return byte >> Shift & ((1U << Bits) - 1); }
    static constexpr u8 put(u32 value) { return u8((value & ((1U << Bits) - 1)) << Shift); }
};

using High = Field<4, 4>;
using Low = Field<0, 4>;

enum class NodeType : u8 { Adapter = 1, Switch = 2 };

struct NodeInfo {
    static constexpr u32 kNoVendor = 0xffffff;

    u8 base_version = mad::kVersion, class_version = mad::kVersion;
    NodeType type;
    u8 ports;
    Be64 system_guid, node_guid, port_guid;
    Be16 pkeys;
    Be16 device{0};
    Be32 revision{0};
    u8 local_port;
    Be24 vendor{kNoVendor};
};

struct NodeDescription {
    char text[kDataBytes];
};

struct GuidBlock {
    static constexpr u32 kGuids = 8;
    Be64 guids[kGuids];
};

struct PkeyBlock {
    static constexpr u32 kKeys = 32;
    Be16 keys[kKeys];
};

enum Capability : u32 {
    kIsSm = 1 << 1,
    kHasTraps = 1 << 3,
    kHasSystemGuid = 1 << 11,
    kHasExtendedSpeeds = 1 << 14,
    kNoticesCapabilities = 1 << 22,
    kHasClientReregister = 1 << 25,
    kNoticesOtherChanges = 1 << 26,
};

// Where a byte has two names, the first has its high bits.
struct PortInfo {
    using KeyProtection = Field<6, 2>;
    using Lmc = Field<0, 3>;
    using Reregister = Field<7, 1>;
    using Timeout = Field<0, 5>;
    using ExtendedSpeeds = Field<0, 5>;

    Be64 key, prefix;
    Be16 lid, sm_lid;
    Be32 capabilities;
    Be16 diagnostic, lease_seconds;
    u8 local_port, widths_enabled, widths_supported, width;
    u8 speeds_supported_and_state, physical_state_and_default;
    u8 protection_and_lmc, speed_and_speeds_enabled;
    u8 neighbour_mtu_and_sm_level, lanes_and_init_type;
    u8 high_limit, arbitration[2], init_reply_and_mtu_cap;
    u8 stall_count_and_lifetime, operational_lanes_and_filters;
    Be16 key_violations, pkey_violations, qkey_violations;
    u8 guids, reregister_and_timeout, response_time, error_thresholds;
    u8 credits_and_latency[6];
    Be16 more_capabilities;
    u8 extended_speed_and_supported, extended_speeds_enabled;
};

// Of a request for PortInfo. The modifier's top bit says that the SM knows of extended speeds.
inline u32 port_asked_for(const Smp &smp)
{
    return smp.modifier() & ~(1U << 31);
}

struct Notice {
    enum Type : u8 { kUrgent = 0x81, kInformational = 0x84 }; // both generic

    // The details of trap 128, and of trap 144.
    struct LinkChange {
        Be16 lid;
    };
    struct LocalChange {
        Be16 reserved, lid;
        Be16 has_other_changes;
        Be32 capabilities;
        Be16 description_changed;
    };

    Type type;
    Be24 producer; // a NodeType
    Be16 number, issuer, count;
    u8 details[54];
};

static_assert(sizeof(Smp) == mad::kBytes && sizeof(NodeInfo) == 40);
static_assert(sizeof(PortInfo) == kDataBytes && sizeof(Notice) == kDataBytes);

} // namespace rxe::sma
