// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What all management datagrams begin with.
#pragma once

#include <kxx/endian.hpp>

namespace rxe::mad {

inline constexpr u32 kBytes = 256;
inline constexpr u8 kVersion = 1;
inline constexpr u32 kAttributeOffset = 64; // in an SMP, and in the performance class

enum Class : u8 {
    kLidRouted = 0x01,
    kAdministration = 0x03,
    kPerformance = 0x04,
    kCommunication = 0x07,
    kDirected = 0x81,
};

enum Method : u8 { kGet = 0x01, kSet = 0x02, kTrap = 0x05, kRepress = 0x07, kGetResponse = 0x81 };
enum Status : u16 { kDone = 0, kBadVersion = 0x04, kUnsupported = 0x0c, kBadField = 0x1c };

struct Header {
    u8 base_version, management_class, class_version, method;
    kxx::Be16 status;
    u8 hop_pointer, hop_count; // of a directed route
    kxx::Be64 transaction;
    kxx::Be16 attribute, reserved;
    kxx::Be32 modifier;

    bool is_get_or_set() const { return method == kGet || method == kSet; }
    bool is_smp() const { return management_class == kLidRouted || management_class == kDirected; }
    bool has_our_version() const { return base_version == kVersion && class_version == kVersion; }
};

static_assert(sizeof(Header) == 24);

} // namespace rxe::mad
