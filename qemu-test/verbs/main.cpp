// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// For the programs that report a failure by throwing.
#include <cstdio>
#include <exception>

void program(int argc, char **argv);

int main(int argc, char **argv)
try {
    program(argc, argv);
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
