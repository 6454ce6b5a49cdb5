// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <path/backlog.hpp>

namespace rxe {

Backlog::Charge::Charge(Charge &&other) noexcept
    : backlog_(kxx::exchange(other.backlog_, nullptr)), own_(other.own_), shared_(other.shared_)
{
}

Backlog::Charge::~Charge()
{
    if (!backlog_)
        return;
    backlog_->own_.fetch_sub(own_);
    if (shared_)
        backlog_->shared_.fetch_sub(shared_);
}

void Backlog::Charge::share()
{
    backlog_->shared_.fetch_add(own_ - kxx::exchange(shared_, own_));
}

Backlog::Charge Backlog::charge(u32 bytes)
{
    Charge charge;
    charge.backlog_ = this;
    charge.own_ = bytes;
    const u32 before = own_.fetch_add(bytes);
    if (before < RXE_ASSURED_QP_BACKLOG)
        return charge;

    charge.shared_ = bytes;
    if (shared_.fetch_add(bytes) >= RXE_MAX_DEVICE_BACKLOG || before >= RXE_MAX_QP_BACKLOG)
        return {};
    return charge;
}

} // namespace rxe
