// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What a port with a LID has: an adapter's, or the switch's port 0. That is its addresses, who its
// SM is, the M_Key that guards it, and the trap that it has yet to see repressed.
//
// While the M_Key is not zero, a Set needs it, and from protection level 2 on so does a Get. A
// request without it gets no answer. If the lease then ends before the right key has come, the
// level falls to 0, at which anyone can read the key: so a new SM can take over from a dead one.
#pragma once

#include <subnet/smp.hpp>

namespace rxe::sma {

// Times are in nanoseconds.
class EndPort {
public:
    struct Settings {
        u64 prefix = kLinkLocalPrefix;
        LidRange lids;
        Lid sm_lid;
        u8 sm_level = 0;
        u8 subnet_timeout = 0;
    };

    EndPort(NodeType type, u32 port_capabilities) : capabilities(port_capabilities), type_(type) {}

    const Settings &settings() const { return settings_; }

    // Whether a request is to be answered.
    bool admits(const Smp &request, u64 now);

    void describe(const Smp &request, PortInfo &info) const;
    static bool allows(const PortInfo &wanted);
    void apply(const PortInfo &wanted);

    // A later trap takes the place of an earlier one. Without an SM there is nobody to tell.
    void report_link_change();
    void report_local_change(bool of_description);
    // A TrapRepress.
    void on_repress(const Smp &smp);
    // The trap, if it is time to send it, for the first time or again.
    bool take_trap(u64 now, Smp &smp);

    u32 capabilities;

private:
    static constexpr u64 kSecond = 1'000'000'000;
    static constexpr u64 kTrapInterval = 2 * kSecond;

    void raise(u16 number);
    Notice notice() const;

    const NodeType type_;
    Settings settings_;

    u64 key_ = 0;
    u64 lease_ends_ = 0; // zero while the lease does not run
    u16 lease_seconds_ = 0;
    u16 violations_ = 0;
    u8 protection_ = 0;

    u16 trap_ = 0; // its number, or zero for none
    bool description_changed_ = false;
    u64 transaction_ = 0;
    u64 trap_due_ = 0;
};

} // namespace rxe::sma
