// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// rxepp-switch: the Switch on a UDP socket. rxepp-switch.8 is its manual.
#include "switch.hpp"

#include <arpa/inet.h>
#include <getopt.h>
#include <net/if.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <charconv>
#include <chrono>
#include <climits>
#include <csignal>
#include <cstring>
#include <fstream>
#include <iostream>
#include <optional>
#include <random>
#include <string_view>
#include <system_error>

namespace rxe::sw {
namespace {

constexpr int kWrongUsage = 2;
constexpr u32 kUsualPorts = 36;
constexpr u64 kMillisecond = 1'000'000;
constexpr std::string_view kUsage = "usage: rxepp-switch [--ports N] INTERFACE\n";

u64 now()
{
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

int checked(int result, const std::string &what)
{
    if (result < 0)
        throw std::system_error(errno, std::generic_category(), what);
    return result;
}

std::string text_of(HostId host)
{
    const Gid address = address_of(host);
    std::array<char, INET6_ADDRSTRLEN> text{};
    return inet_ntop(AF_INET6, &address, text.data(), text.size());
}

// After a burst with room for every port, one line a second: a host can flap as fast as it likes.
class Log {
public:
    void operator()(const std::string &line)
    {
        constexpr u64 kSecond = 1000 * kMillisecond;
        constexpr u64 kBurst = kSecond * 4 * kMostSwitchPorts;
        const u64 time = now();
        paid_until_ = std::max(paid_until_, time);
        if (paid_until_ - time > kBurst)
            return;
        paid_until_ += kSecond;
        std::cerr << "rxepp-switch: " + line + "\n";
    }

private:
    u64 paid_until_ = 0;
};

// The switch's UDP port on one interface.
class Socket : kxx::Pinned {
public:
    struct Datagram {
        Sender from;
        ConstBytes bytes; // until the next
    };

    explicit Socket(const std::string &interface)
        : name_(interface), index_(if_nametoindex(interface.c_str())),
          fd_(checked(socket(AF_INET6, SOCK_DGRAM | SOCK_NONBLOCK, 0), "IPv6"))
    {
        constexpr int kBufferBytes = 4 << 20; // or as much as the system allows
        checked(index_ ? 0 : -1, name_);
        set(SOL_SOCKET, SO_BINDTOIFINDEX, int(index_));
        set(SOL_SOCKET, SO_RCVBUF, kBufferBytes);
        set(SOL_SOCKET, SO_SNDBUF, kBufferBytes);
        set(IPPROTO_IPV6, IPV6_V6ONLY, 1);
        set(IPPROTO_IPV6, IPV6_MULTICAST_LOOP, 0);
        const sockaddr_in6 any{.sin6_family = AF_INET6, .sin6_port = htons(kSwitchUdpPort)};
        checked(bind(fd_, reinterpret_cast<const sockaddr *>(&any), sizeof(any)),
                "UDP port " + std::to_string(kSwitchUdpPort) + " on " + name_);
    }

    ~Socket() { close(fd_); }

    int fd() const { return fd_; }
    // For IPv6, which a router may have lowered. Throws if the interface has gone.
    u32 mtu() const
    {
        u32 bytes = 0;
        std::ifstream("/proc/sys/net/ipv6/conf/" + name_ + "/mtu") >> bytes;
        if (if_nametoindex(name_.c_str()) != index_)
            throw std::runtime_error(name_ + " has gone");
        if (bytes < hello::kLeastMtu)
            throw std::runtime_error(name_ + " has no IPv6, which needs an MTU of 1280 or more");
        return std::min(bytes, 0xffffU);
    }

    // As the driver's, from the MAC address, but with other bytes in the middle.
    u64 guid() const
    {
        ifreq answer{};
        name_.copy(answer.ifr_name, sizeof(answer.ifr_name) - 1);
        checked(ioctl(fd_, SIOCGIFHWADDR, &answer), name_);
        const auto *mac = answer.ifr_hwaddr.sa_data;
        constexpr u64 kLocalBit = 2ULL << 56, kOfASwitch = 0x2000ULL << 24;
        return (u64{kxx::load<kxx::Be24>(mac).get()} << 40 | kOfASwitch |
                kxx::load<kxx::Be24>(mac + 3).get()) ^
               kLocalBit;
    }

    // A datagram that cannot be sent is lost, as on any link.
    void send(const Gid &address, u16 udp_port, ConstBytes datagram) const
    {
        const sockaddr_in6 to{.sin6_family = AF_INET6,
                              .sin6_port = htons(udp_port),
                              .sin6_addr = kxx::load<in6_addr>(&address),
                              .sin6_scope_id = index_};
        sendto(fd_, datagram.data(), datagram.size(), 0, reinterpret_cast<const sockaddr *>(&to),
               sizeof(to));
    }

    std::optional<Datagram> receive()
    {
        sockaddr_in6 from{};
        socklen_t length = sizeof(from);
        const ssize_t bytes = recvfrom(fd_, buffer_.data(), buffer_.size(), 0,
                                       reinterpret_cast<sockaddr *>(&from), &length);
        if (bytes < 0)
            return {};
        return Datagram{{host_at(kxx::load<Gid>(&from.sin6_addr)), ntohs(from.sin6_port)},
                        {buffer_.data(), size_t(bytes)}};
    }

private:
    void set(int level, int option, int value) const
    {
        checked(setsockopt(fd_, level, option, &value, sizeof(value)), name_);
    }

    const std::string name_;
    const u32 index_;
    const int fd_;
    std::vector<u8> buffer_ = std::vector<u8>(0x10000);
};

// Two switches would split the segment's hosts between two subnets, at random.
void probe(const Socket &socket)
{
    const hello::Hello message{.preamble = {.type = hello::Type::Probe}};
    socket.send(kAllNodes, kSwitchUdpPort,
                {reinterpret_cast<const u8 *>(&message), sizeof(message)});
}

bool is_from_another_switch(const Socket::Datagram &datagram)
{
    return datagram.from.udp_port == kSwitchUdpPort &&
           datagram.bytes.size() == sizeof(hello::Answer) &&
           kxx::load<hello::Preamble>(datagram.bytes.data()).reason == hello::Reason::Taken;
}

void refuse_a_second_switch(Socket &socket)
{
    constexpr int kProbes = 3, kWaitMs = 100;
    for (int sent = 0; sent < kProbes; sent++) {
        probe(socket);
        poll(nullptr, 0, kWaitMs);
        for (u32 read = 0; read <= kMostSwitchPorts; read++)
            if (const auto heard = socket.receive(); heard && is_from_another_switch(*heard))
                throw std::runtime_error("this segment has a switch already, at " +
                                         text_of(heard->from.host));
    }
}

// Until `stop` is readable, and then true; or until the MTU changes. A switch that it finds now is
// only named, or any host could end this one.
bool serve(Socket &socket, const Config &config, int stop, Log &log)
{
    constexpr u32 kMostInARow = 256; // datagrams, between two ticks
    constexpr u64 kLookInterval = 2000 * kMillisecond;

    auto send = [&socket](Sender to, ConstBytes bytes) {
        socket.send(address_of(to.host), to.udp_port, bytes);
    };
    Switch hub(config, {send, std::ref(log)});
    std::array<pollfd, 2> waits{{{stop, POLLIN}, {socket.fd(), POLLIN}}};
    HostId rival = HostId::None;
    for (u64 look_due = 0; !waits[0].revents;) {
        for (u32 count = 0; count < kMostInARow; count++) {
            const auto datagram = socket.receive();
            if (!datagram)
                break;
            if (!is_from_another_switch(*datagram))
                hub.receive(datagram->from, datagram->bytes, now());
            else if (kxx::exchange(rival, datagram->from.host) != datagram->from.host)
                log("this segment has another switch, at " + text_of(rival) +
                    ": stop one of the two");
        }

        const u64 time = now();
        if (time >= look_due) {
            look_due = time + kLookInterval;
            probe(socket);
            if (socket.mtu() != config.mtu)
                break;
        }
        poll(waits.data(), waits.size(),
             int(kxx::div_round_up(hub.tick(time) - time, kMillisecond)));
    }
    hub.stop();
    return waits[0].revents;
}

void serve_until_signalled(const std::string &interface, u32 ports)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    const int stop = checked(signalfd(-1, &signals, 0), "signalfd");

    std::array<char, HOST_NAME_MAX + 1> host{};
    gethostname(host.data(), host.size() - 1);
    Socket socket(interface);
    refuse_a_second_switch(socket);

    Log log;
    Config config{.guid = socket.guid(),
                  .ports = ports,
                  .description = std::string(host.data()) + " rxepp-switch"};
    do {
        config.mtu = socket.mtu();
        config.seed = std::random_device()();
        log("serving " + std::to_string(ports) + " ports on " + interface + ", with an MTU of " +
            std::to_string(config.mtu));
    } while (!serve(socket, config, stop, log));
}

bool read_ports(std::string_view text, u32 &ports)
{
    const auto [end, error] = std::from_chars(text.begin(), text.end(), ports);
    return error == std::errc() && end == text.end() && ports >= 1 && ports <= kMostSwitchPorts;
}

int run(int count, char **arguments)
{
    const std::array<option, 3> options{
        {{"ports", required_argument, nullptr, 'p'}, {"help", no_argument, nullptr, 'h'}}};
    u32 ports = kUsualPorts;
    for (int letter = 0;
         (letter = getopt_long(count, arguments, "p:h", options.data(), nullptr)) >= 0;) {
        if (letter == 'h') {
            std::cout << kUsage;
            return 0;
        }
        if (letter != 'p' || !read_ports(optarg, ports)) {
            std::cerr << (letter == 'p' ? "rxepp-switch: --ports needs a number from 1 to 254\n"
                                        : kUsage);
            return kWrongUsage;
        }
    }
    if (optind != count - 1) {
        std::cerr << kUsage;
        return kWrongUsage;
    }
    serve_until_signalled(arguments[optind], ports);
    return 0;
}

} // namespace
} // namespace rxe::sw

int main(int count, char **arguments)
{
    try {
        return rxe::sw::run(count, arguments);
    } catch (const std::exception &error) {
        std::cerr << "rxepp-switch: " << error.what() << "\n";
        return 1;
    }
}
