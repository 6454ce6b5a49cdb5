// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The kernel's memory management, for one Memory whose pages come on demand. A page that is
// invalidated moves, and what was its frame is wiped and freed, so whoever touches that shows.
#pragma once

#include "memory.hpp"

#include <atomic>
#include <functional>
#include <utility>

struct rxe_host_space {};

namespace fake {

// Each host has its own: runs `task` in a thread that may sleep.
void run_pager(u64 after_nanoseconds, std::function<void()> task);

class Space : public rxe_host_space, public std::enable_shared_from_this<Space> {
public:
    enum class Mapping : u8 {
        Own,
        Shared, // until it is written to, as after fork()
        Swapped,
        ReadOnly,
        None,
        Stuck, // a fault on it does not end
    };

    Space(rxe_core_device *device, Memory &memory);
    Space(const Space &) = delete;
    ~Space() { rxe_core_space_destroy(core); }

    void close();
    void remap(u32 offset, u32 bytes, Mapping mapping);
    // Some pages at random, in a way that a program does not notice.
    void shuffle(Random &random);
    // Ends the faults that are stuck.
    void serve();
    rxe_page_counts counts() const;

    void start(rxe_core_fetch *fetch);

    rxe_core_space *core = nullptr;
    std::atomic<u64> fault_time = kMicrosecond; // of a look
    std::atomic<u32> fetches = 0;               // under way

private:
    class Pager;

    void change(size_t page, Mapping mapping);
    bool is_stuck(const rxe_look &look);
    int get_pages(const rxe_look &look, std::vector<u8 *> &frames);

    std::shared_ptr<std::recursive_mutex> lock_;
    Memory *memory_; // null once it is closed
    std::vector<Mapping> mappings_;
};

} // namespace fake
