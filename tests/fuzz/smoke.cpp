// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Stands in for libFuzzer in the test suite, which any compiler builds: fixed, random inputs.
#include "input.hpp"

#include <random>
#include <vector>

int main()
{
    std::mt19937 random;
    for (int run = 0; run < 1500; run++) {
        std::vector<u8> input(random() % 1024);
        // Small bytes make for likely values, and so for scripts that get further.
        const u32 bound = run % 3 == 0 ? 256 : run % 3 == 1 ? 224 : 24;
        for (u8 &byte : input)
            byte = random() % bound;
        LLVMFuzzerTestOneInput(input.data(), input.size());
    }
}
