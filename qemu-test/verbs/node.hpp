// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// libibverbs with the boilerplate taken out. A call that should not fail throws if it does.
#pragma once

#include <infiniband/verbs.h>

#include <cerrno>
#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <system_error>
#include <vector>

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Bytes = std::span<uint8_t>;

constexpr size_t KiB = 1024, MiB = 1024 * KiB, GiB = 1024 * MiB;
constexpr uint8_t port = 1;
constexpr uint32_t qkey = 0x11223344;
constexpr size_t grh_size = sizeof(ibv_grh);
constexpr unsigned remote_access =
    IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
constexpr unsigned all_access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | remote_access;

constexpr Clock::duration patience = 5s; // for what must happen
constexpr Clock::duration lull = 100ms;  // for what must not

enum class Family { ipv4, ipv6 };

void check(int error, const char *what);

struct Region {
    ibv_mr *mr;
    Bytes bytes;

    uint64_t address(size_t offset = 0) const { return uintptr_t(bytes.data()) + offset; }
    ibv_sge sge(size_t offset, size_t length) const
    {
        return {address(offset), uint32_t(length), mr->lkey};
    }
    Bytes at(size_t offset, size_t length) const { return bytes.subspan(offset, length); }
    uint64_t &word(size_t offset) const { return *reinterpret_cast<uint64_t *>(&bytes[offset]); }
};

struct QpOptions {
    ibv_qp_type type = IBV_QPT_RC;
    ibv_cq *cq = nullptr; // the node's by default
    ibv_srq *srq = nullptr;
    uint32_t depth = 128;
    uint32_t sges = 4;
    uint64_t extended_ops = 0;
};

// An open device with a protection domain, a completion queue and some memory.
// It destroys what it made, last first, and aborts if it cannot.
class Node {
public:
    explicit Node(const std::string &device);
    Node(const Node &) = delete;
    ~Node();

    template <typename T>
    T *own(T *object, int (*destroy)(T *), const char *what)
    {
        check(object ? 0 : errno, what);
        owned_.push_back({object, [=] { return destroy(object); }, what});
        return object;
    }
    int destroy(void *object);

    Bytes map(size_t size, int flags = 0);
    // All are paged if the environment has VERBS_ON_DEMAND.
    Region region(Bytes bytes, unsigned access = all_access, ibv_pd *domain = nullptr);
    ibv_pd *new_pd();
    ibv_cq *new_cq(int entries, ibv_comp_channel *channel = nullptr);
    ibv_srq *new_srq(uint32_t depth);
    ibv_qp *new_qp(const QpOptions &options = {});
    ibv_ah *new_ah(const ibv_gid &destination);

    // The port's first address of a family that is not link-local.
    ibv_gid_entry gid(Family family) const;
    ibv_ah_attr path_to(const ibv_gid &destination) const;

    // Whether the event arrives. Events of other types are passed over.
    bool raises(ibv_event_type type, Clock::duration within = patience);

    ibv_context *context;
    ibv_device_attr limits;
    ibv_pd *pd;
    ibv_cq *cq;
    Region memory; // random bytes, with every right

private:
    struct Owned {
        void *object;
        std::function<int()> destroy;
        const char *what;
    };
    std::vector<Owned> owned_;
};

// Give the kernel a uverbs command, past the provider; returns an errno.
int command(ibv_context *context, uint32_t number, const void *request, size_t size,
            size_t response_size);

// Like ibv_rereg_mr(), which the rxe provider of rdma-core 44 lacks; returns an errno.
int reregister(ibv_mr *mr, unsigned what, ibv_pd *pd, Bytes bytes, unsigned access);

void randomize(Bytes bytes);
bool readable(int fd, Clock::duration within);
std::optional<ibv_wc> poll(ibv_cq *cq, Clock::duration within = patience);
