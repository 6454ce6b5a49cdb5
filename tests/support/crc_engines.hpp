// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <wire/crc.hpp>

#include <vector>

#ifdef __aarch64__
#include <sys/auxv.h>
#endif

namespace support {

struct NamedEngine {
    const char *name;
    rxe::CrcEngine engine;
};

// Those of this CPU, from the slowest to the one that the driver would choose.
inline std::vector<NamedEngine> crc_engines()
{
    using rxe::CrcEngine;
    std::vector<NamedEngine> engines{{"portable", CrcEngine::Portable}};
#ifdef __x86_64__
    if (__builtin_cpu_supports("pclmul"))
        engines.push_back({"PCLMULQDQ", CrcEngine::Pclmulqdq});
    if (__builtin_cpu_supports("vpclmulqdq") && __builtin_cpu_supports("avx2"))
        engines.push_back({"VPCLMULQDQ-256", CrcEngine::Vpclmulqdq256});
    if (__builtin_cpu_supports("vpclmulqdq") && __builtin_cpu_supports("avx512vl"))
        engines.push_back({"VPCLMULQDQ-512", CrcEngine::Vpclmulqdq512});
#elif defined(__aarch64__)
    if (getauxval(AT_HWCAP) & HWCAP_CRC32)
        engines.push_back({"CRC32X", CrcEngine::Arm64});
#endif
    return engines;
}

} // namespace support
