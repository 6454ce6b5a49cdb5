// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <host.h>
#include <kxx/utility.hpp>
#include <wire/crc.hpp>

namespace rxe {

// The use of the vector unit for one batch or one copy. Meanwhile nothing takes a lock or
// allocates.
class VectorSection : kxx::Pinned {
public:
    explicit VectorSection(u32 bytes)
        : simd_(bytes >= kWorthSaving ? rxe_host_simd_begin() : RXE_SIMD_NONE)
    {
    }

    ~VectorSection()
    {
        if (simd_ != RXE_SIMD_NONE)
            rxe_host_simd_end();
    }

    CrcEngine engine() const { return CrcEngine(simd_); }
    bool has_avx2() const
    {
        return simd_ == RXE_SIMD_VPCLMULQDQ_256 || simd_ == RXE_SIMD_VPCLMULQDQ_512;
    }

private:
    static_assert(CrcEngine(RXE_SIMD_NONE) == CrcEngine::Portable &&
                  CrcEngine(RXE_SIMD_PCLMULQDQ) == CrcEngine::Pclmulqdq &&
                  CrcEngine(RXE_SIMD_VPCLMULQDQ_256) == CrcEngine::Vpclmulqdq256 &&
                  CrcEngine(RXE_SIMD_VPCLMULQDQ_512) == CrcEngine::Vpclmulqdq512 &&
                  CrcEngine(RXE_SIMD_ARM64_CRC32) == CrcEngine::Arm64);

#ifdef __x86_64__
    // Below this, saving the interrupted task's registers costs more than it gains.
    static constexpr u32 kWorthSaving = 512;
#else
    static constexpr u32 kWorthSaving = 1; // no vector register is used
#endif

    const rxe_simd simd_;
};

} // namespace rxe
