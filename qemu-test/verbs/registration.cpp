// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Prints how many times a second a paged region of that size can be registered and deregistered.
//
//     registration DEVICE GIBIBYTES SECONDS
#include "paging.hpp"

#include <cstdio>

void program(int argc, char **argv)
{
    if (argc != 4)
        throw std::runtime_error("usage: registration DEVICE GIBIBYTES SECONDS");
    Node node(argv[1]);
    // Nothing has to be mapped there.
    const Bytes bytes{reinterpret_cast<uint8_t *>(1024 * GiB), std::stoul(argv[2]) * GiB};
    const std::chrono::duration<double> time(std::stod(argv[3]));

    const auto start = Clock::now();
    size_t count = 0;
    for (; Clock::now() - start < time; ++count)
        check(node.destroy(node.region(bytes, paged_access).mr), "deregister");
    std::printf("%f\n",
                double(count) / std::chrono::duration<double>(Clock::now() - start).count());
}
