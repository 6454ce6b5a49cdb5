// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Connects two of this host's addresses by rdma_cm, so over RoCE or iWARP, and streams messages
// from one to the other. Prints how many it moved, and in how many seconds.
//
//     stream FROM TO WRITE|READ|SEND BYTES DEPTH SECONDS [pinned|paged|discarded]
//
// The last word is the kind of memory. Discarded memory is paged, and the server's is given back to
// the kernel before each chain.
//
// It is for one CPU on which system calls are dear: it posts DEPTH requests as one chain, and
// sleeps until the last completes. As in perftest, every message uses the same two buffers.
#include "node.hpp"

#include <arpa/inet.h>
#include <rdma/rdma_cma.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <map>

namespace {

template <typename T>
T *made(T *object, const char *what)
{
    check(object ? 0 : errno, what);
    return object;
}

void done(int result, const char *what)
{
    check(result ? errno : 0, what);
}

// One end of the connection. What it makes lasts as long as the process.
struct Side {
    Side(rdma_cm_id *cm_id, uint32_t size, uint32_t depth, unsigned access) : id(cm_id)
    {
        constexpr size_t kPage = 4 * KiB;
        bytes = {static_cast<uint8_t *>(aligned_alloc(kPage, std::max<size_t>(size, kPage))), size};
        randomize(bytes);
        ibv_pd *pd = made(ibv_alloc_pd(id->verbs), "PD");
        access |= IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
        mr = made(ibv_reg_mr(pd, bytes.data(), size, access), "MR");
        sge = {uintptr_t(bytes.data()), size, mr->lkey};
        channel = made(ibv_create_comp_channel(id->verbs), "channel");
        cq = made(ibv_create_cq(id->verbs, int(2 * depth), nullptr, channel, 0), "CQ");
        ibv_qp_init_attr init{
            .send_cq = cq, .recv_cq = cq, .cap = {depth, depth, 1, 1, 0}, .qp_type = IBV_QPT_RC};
        done(rdma_create_qp(id, pd, &init), "QP");
    }

    void await(size_t completions)
    {
        for (ibv_wc completion; completions > 0;) {
            if (ibv_poll_cq(cq, 1, &completion) != 1)
                sleep_or_arm();
            else if (completion.status != IBV_WC_SUCCESS)
                throw std::runtime_error(ibv_wc_status_str(completion.status));
            else
                completions--;
        }
    }

    rdma_cm_id *id;
    Bytes bytes;
    ibv_mr *mr;
    ibv_sge sge;

private:
    void sleep_or_arm()
    {
        if (armed) {
            void *context;
            done(ibv_get_cq_event(channel, &cq, &context), "wait for a completion");
            ibv_ack_cq_events(cq, 1);
        } else {
            check(ibv_req_notify_cq(cq, 0), "arm");
        }
        armed = !armed;
    }

    ibv_comp_channel *channel;
    ibv_cq *cq;
    bool armed = false;
};

// Returns the ID that the event is about.
rdma_cm_id *expect(rdma_event_channel *events, rdma_cm_event_type type)
{
    rdma_cm_event *event;
    done(rdma_get_cm_event(events, &event), "get an event");
    if (event->event != type)
        throw std::runtime_error(rdma_event_str(event->event));
    rdma_cm_id *id = event->id;
    rdma_ack_cm_event(event);
    return id;
}

sockaddr *parse(const char *text, sockaddr_in &address)
{
    address = {.sin_family = AF_INET};
    check(inet_pton(AF_INET, text, &address.sin_addr) == 1 ? 0 : EINVAL, text);
    return reinterpret_cast<sockaddr *>(&address);
}

std::pair<Side, Side> connect(const char *from, const char *to, uint32_t size, uint32_t depth,
                              unsigned access)
{
    constexpr int kMilliseconds = 5000;
    rdma_event_channel *events = made(rdma_create_event_channel(), "event channel");
    rdma_cm_id *listener, *active;
    sockaddr_in address;
    done(rdma_create_id(events, &listener, nullptr, RDMA_PS_TCP), "create an ID");
    done(rdma_bind_addr(listener, parse(to, address)), "bind");
    done(rdma_listen(listener, 1), "listen");

    done(rdma_create_id(events, &active, nullptr, RDMA_PS_TCP), "create an ID");
    done(rdma_resolve_addr(active, parse(from, address), rdma_get_local_addr(listener),
                           kMilliseconds),
         "resolve the address");
    expect(events, RDMA_CM_EVENT_ADDR_RESOLVED);
    done(rdma_resolve_route(active, kMilliseconds), "resolve the route");
    expect(events, RDMA_CM_EVENT_ROUTE_RESOLVED);

    const auto reads = uint8_t(std::min(depth, 128U));
    rdma_conn_param terms{.responder_resources = reads,
                          .initiator_depth = reads,
                          .retry_count = 7,
                          .rnr_retry_count = 7};
    const Side client(active, size, depth, access);
    done(rdma_connect(active, &terms), "connect");
    const Side server(expect(events, RDMA_CM_EVENT_CONNECT_REQUEST), size, depth, access);
    done(rdma_accept(server.id, &terms), "accept");
    expect(events, RDMA_CM_EVENT_ESTABLISHED);
    expect(events, RDMA_CM_EVENT_ESTABLISHED);
    return {client, server};
}

class Stream {
public:
    Stream(Side &client, Side &server, ibv_wr_opcode opcode, size_t depth)
        : client_(client), server_(server),
          requests_(depth, {.sg_list = &client.sge, .num_sge = 1, .opcode = opcode}),
          receives_(opcode == IBV_WR_SEND ? depth : 0, {.sg_list = &server.sge, .num_sge = 1})
    {
        for (ibv_send_wr &request : requests_)
            request.wr.rdma = {server.sge.addr, server.mr->rkey};
        requests_.back().send_flags = IBV_SEND_SIGNALED;
        chain(requests_);
        chain(receives_);
    }

    void move_one_chain()
    {
        ibv_recv_wr *bad_receive;
        ibv_send_wr *bad;
        if (discards)
            done(madvise(server_.bytes.data(), server_.bytes.size(), MADV_DONTNEED), "discard");
        if (!receives_.empty())
            check(ibv_post_recv(server_.id->qp, receives_.data(), &bad_receive), "post receives");
        check(ibv_post_send(client_.id->qp, requests_.data(), &bad), "post");
        client_.await(1);
        server_.await(receives_.size());
    }

    // iWARP completes a WRITE once TCP has it. A READ comes back only after all before it.
    void settle()
    {
        ibv_send_wr read = requests_.back(), *bad;
        read.opcode = IBV_WR_RDMA_READ;
        ibv_sge first_byte{client_.sge.addr, 1, client_.sge.lkey};
        read.sg_list = &first_byte;
        check(ibv_post_send(client_.id->qp, &read, &bad), "post");
        client_.await(1);
    }

    bool discards = false;

private:
    template <typename Request>
    static void chain(std::vector<Request> &requests)
    {
        for (size_t i = 1; i < requests.size(); i++)
            requests[i - 1].next = &requests[i];
    }

    Side &client_, &server_;
    std::vector<ibv_send_wr> requests_;
    std::vector<ibv_recv_wr> receives_;
};

struct Run {
    size_t chains;
    std::chrono::duration<double> time;
};

// To read the clock is a system call too, so it is read ever less often.
Run run_for(Stream &stream, std::chrono::duration<double> time)
{
    const auto start = Clock::now();
    size_t chains = 0;
    while (Clock::now() - start < time)
        for (const size_t end = chains + chains / 16 + 1; chains < end; chains++)
            stream.move_one_chain();
    stream.settle();
    return {chains, Clock::now() - start};
}

} // namespace

void program(int argc, char **argv)
{
    const std::map<std::string, ibv_wr_opcode> verbs{
        {"WRITE", IBV_WR_RDMA_WRITE}, {"READ", IBV_WR_RDMA_READ}, {"SEND", IBV_WR_SEND}};
    if (argc < 7 || argc > 8 || !verbs.contains(argv[3]))
        throw std::runtime_error(
            "usage: stream FROM TO WRITE|READ|SEND BYTES DEPTH SECONDS [pinned|paged|discarded]");
    const std::string memory = argc == 8 ? argv[7] : "pinned";
    const size_t depth = std::stoul(argv[5]);
    auto [client, server] = connect(argv[1], argv[2], std::stoul(argv[4]), depth,
                                    memory == "pinned" ? 0 : IBV_ACCESS_ON_DEMAND);
    Stream stream(client, server, verbs.at(argv[3]), depth);
    stream.discards = memory == "discarded";

    run_for(stream, 200ms);
    randomize(client.bytes);
    const Run run = run_for(stream, std::chrono::duration<double>(std::stod(argv[6])));
    if (!std::ranges::equal(client.bytes, server.bytes))
        throw std::runtime_error("the wrong bytes arrived");
    std::printf("%zu %f\n", run.chains * depth, run.time.count());
}
