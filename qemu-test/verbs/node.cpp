// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "node.hpp"

#include <netinet/in.h>
#include <poll.h>
#include <rdma/ib_user_verbs.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <thread>

namespace {

ibv_context *open_device(const std::string &name)
{
    ibv_device **devices = ibv_get_device_list(nullptr);
    ibv_context *context = nullptr;

    check(devices ? 0 : errno, "list devices");
    errno = ENODEV;
    for (ibv_device **device = devices; *device && !context; ++device)
        if (name == ibv_get_device_name(*device))
            context = ibv_open_device(*device);
    ibv_free_device_list(devices);
    return context;
}

const in6_addr *as_ipv6(const ibv_gid &gid)
{
    return reinterpret_cast<const in6_addr *>(gid.raw);
}

Family family_of(const ibv_gid &gid)
{
    return IN6_IS_ADDR_V4MAPPED(as_ipv6(gid)) ? Family::ipv4 : Family::ipv6;
}

} // namespace

void check(int error, const char *what)
{
    if (error)
        throw std::system_error(error, std::generic_category(), what);
}

Node::Node(const std::string &device)
{
    context = own(open_device(device), ibv_close_device, "device");
    check(ibv_query_device(context, &limits), "query device");
    pd = new_pd();
    cq = new_cq(512);
    memory = region(map(128 * KiB));
    randomize(memory.bytes);
}

Node::~Node()
{
    for (; !owned_.empty(); owned_.pop_back()) {
        if (int error = owned_.back().destroy()) {
            std::fprintf(stderr, "destroying a %s: %s\n", owned_.back().what, strerror(error));
            std::abort();
        }
    }
}

int Node::destroy(void *object)
{
    auto owned = std::ranges::find(owned_, object, &Owned::object);
    int error = owned->destroy();

    if (!error)
        owned_.erase(owned);
    return error;
}

Bytes Node::map(size_t size, int flags)
{
    void *start =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

    check(start == MAP_FAILED ? errno : 0, "mmap");
    owned_.push_back({start, [=] { return munmap(start, size); }, "mapping"});
    return {static_cast<uint8_t *>(start), size};
}

Region Node::region(Bytes bytes, unsigned access, ibv_pd *domain)
{
    if (std::getenv("VERBS_ON_DEMAND"))
        access |= IBV_ACCESS_ON_DEMAND;
    ibv_mr *mr = ibv_reg_mr(domain ? domain : pd, bytes.data(), bytes.size(), access);

    return {own(mr, ibv_dereg_mr, "MR"), bytes};
}

ibv_pd *Node::new_pd()
{
    return own(ibv_alloc_pd(context), ibv_dealloc_pd, "PD");
}

ibv_cq *Node::new_cq(int entries, ibv_comp_channel *channel)
{
    return own(ibv_create_cq(context, entries, nullptr, channel, 0), ibv_destroy_cq, "CQ");
}

ibv_srq *Node::new_srq(uint32_t depth)
{
    ibv_srq_init_attr init{.attr = {.max_wr = depth, .max_sge = 2}};

    return own(ibv_create_srq(pd, &init), ibv_destroy_srq, "SRQ");
}

ibv_qp *Node::new_qp(const QpOptions &options)
{
    ibv_qp_init_attr_ex init{
        .send_cq = options.cq ? options.cq : cq,
        .recv_cq = options.cq ? options.cq : cq,
        .srq = options.srq,
        .cap = {options.depth, options.depth, options.sges, options.sges, 64},
        .qp_type = options.type,
        .comp_mask = IBV_QP_INIT_ATTR_PD,
        .pd = pd,
        .send_ops_flags = options.extended_ops,
    };

    if (options.extended_ops)
        init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    return own(ibv_create_qp_ex(context, &init), ibv_destroy_qp, "QP");
}

ibv_ah *Node::new_ah(const ibv_gid &destination)
{
    ibv_ah_attr path = path_to(destination);

    return own(ibv_create_ah(pd, &path), ibv_destroy_ah, "AH");
}

ibv_gid_entry Node::gid(Family family) const
{
    ibv_gid_entry entry;

    for (uint32_t index = 0; index < 16; ++index)
        if (!ibv_query_gid_ex(context, port, index, &entry, 0) && family_of(entry.gid) == family &&
            !IN6_IS_ADDR_LINKLOCAL(as_ipv6(entry.gid)))
            return entry;
    throw std::runtime_error("the port has no address of that family");
}

ibv_ah_attr Node::path_to(const ibv_gid &destination) const
{
    uint8_t source = gid(family_of(destination)).gid_index;

    return {.grh = {.dgid = destination, .sgid_index = source, .hop_limit = 8},
            .is_global = 1,
            .port_num = port};
}

bool Node::raises(ibv_event_type type, Clock::duration within)
{
    ibv_async_event event;

    while (readable(context->async_fd, within)) {
        check(ibv_get_async_event(context, &event) ? errno : 0, "get event");
        ibv_ack_async_event(&event);
        if (event.event_type == type)
            return true;
    }
    return false;
}

int command(ibv_context *context, uint32_t number, const void *request, size_t size,
            size_t response_size)
{
    std::vector<uint8_t> bytes(sizeof(ib_uverbs_cmd_hdr) + size);
    ib_uverbs_cmd_hdr header{number, uint16_t(bytes.size() / 4), uint16_t(response_size / 4)};

    std::memcpy(bytes.data(), &header, sizeof(header));
    std::memcpy(&bytes[sizeof(header)], request, size);
    return write(context->cmd_fd, bytes.data(), bytes.size()) < 0 ? errno : 0;
}

int reregister(ibv_mr *mr, unsigned what, ibv_pd *pd, Bytes bytes, unsigned access)
{
    ib_uverbs_rereg_mr_resp keys{};
    ib_uverbs_rereg_mr request{.response = uintptr_t(&keys),
                               .mr_handle = mr->handle,
                               .flags = what,
                               .start = uintptr_t(bytes.data()),
                               .length = bytes.size(),
                               .hca_va = uintptr_t(bytes.data()),
                               .pd_handle = pd ? pd->handle : 0,
                               .access_flags = access};

    if (int error = command(mr->context, IB_USER_VERBS_CMD_REREG_MR, &request, sizeof(request),
                            sizeof(keys)))
        return error;
    mr->lkey = keys.lkey;
    mr->rkey = keys.rkey;
    return 0;
}

void randomize(Bytes bytes)
{
    static std::mt19937_64 random;

    for (size_t offset = 0; offset < bytes.size(); offset += sizeof(uint64_t)) {
        uint64_t word = random();
        std::memcpy(&bytes[offset], &word, std::min(sizeof(word), bytes.size() - offset));
    }
}

bool readable(int fd, Clock::duration within)
{
    pollfd wanted{.fd = fd, .events = POLLIN};

    return ::poll(&wanted, 1, int(within / 1ms)) == 1;
}

std::optional<ibv_wc> poll(ibv_cq *cq, Clock::duration within)
{
    auto deadline = Clock::now() + within;
    ibv_wc completion;

    do {
        if (ibv_poll_cq(cq, 1, &completion) == 1)
            return completion;
        std::this_thread::sleep_for(200us);
    } while (Clock::now() < deadline);
    return {};
}
