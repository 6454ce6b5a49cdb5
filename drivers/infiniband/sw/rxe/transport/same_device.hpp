// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Between two QPs whose addresses sit on one interface there are no packets: the requester's runner
// hands its own memory to the peer's responder, which makes the one copy.
#pragma once

#include <transport/responder.hpp>
#include <transport/send_queue.hpp>

namespace rxe {

class Device;

// `memory` is the slice's source, or a READ's destination.
Verdict deliver_slice(Device &device, const Route &route, const Header &header, u32 packets,
                      Memory &memory);

// To one QP, or to a group's members on this device. False if the sender's memory failed.
bool deliver_datagram(Device &device, const Route &route, const Header &header,
                      const SendQueue &queue, Work &work);

} // namespace rxe
