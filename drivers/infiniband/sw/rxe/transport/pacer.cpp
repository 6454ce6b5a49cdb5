// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <objects/limits.h>
#include <transport/pacer.hpp>
#include <wire/header.hpp>

namespace rxe {
namespace {

constexpr u64 kSecond = 1000 * kMillisecond;
constexpr u32 kSlowest = 1 << 20; // bytes a second
constexpr u32 kFastest = 1 << 31;
constexpr u32 kBytesBetweenCuts = 32 << 10;
constexpr u64 kBurst = 100 * kMicrosecond; // also what a late timer may make up for
constexpr u64 kLull = 500 * kMillisecond;

} // namespace

u32 Pacer::paced_room(Clock &clock)
{
    constexpr u32 kLongestPacket = kMaxHeaderBytes + RXE_MAX_MTU + kMaxTrailerBytes;

    if (clock.now() > free_at_ + kLull) {
        *this = {};
        return ~0U;
    }
    if (clock.now() >= free_at_)
        return kxx::max(u32(rate_ * kBurst / kSecond), kLongestPacket);
    resume_ = Deadline(clock, free_at_ - clock.now());
    return 0;
}

// Fast senders gain no more for each byte than slow ones, and lose more at each cut: they converge.
void Pacer::on_sent(u32 bytes, Clock &clock)
{
    constexpr u32 kMostGain = 10; // bytes a second, for each byte
    constexpr u32 kRecoveryBytes = 128 << 10;

    if (!rate_)
        return;
    free_at_ = kxx::max(free_at_, clock.now() - kBurst) + bytes * kSecond / rate_;
    sent_ += bytes;
    target_ += bytes * kxx::min(target_ / kSlowest, kMostGain);
    rate_ += u32(u64{target_ - rate_} * bytes / kRecoveryBytes);
    if (rate_ > kFastest)
        *this = {};
}

void Pacer::on_cnp(Clock &clock)
{
    const auto now = u32(clock.now() / kMicrosecond);
    if (!rate_) {
        target_ = kFastest / 2;
        free_at_ = clock.now();
    } else if (sent_ >= kBytesBetweenCuts) {
        const u64 measured = sent_ * (kSecond / kMicrosecond) / kxx::max(now - cut_at_, 1U);
        target_ = u32(kxx::clamp<u64>(measured, kxx::max(rate_ / 16, kSlowest), rate_));
    } else {
        return;
    }
    rate_ = kxx::max(target_ - target_ / 8, kSlowest);
    sent_ = 0;
    cut_at_ = now;
}

} // namespace rxe
