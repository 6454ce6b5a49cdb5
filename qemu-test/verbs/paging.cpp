// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "paging.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

int advise(ibv_pd *pd, ibv_advise_mr_advice advice, bool at_once, std::vector<ibv_sge> sges)
{
    auto attribute = [](uint16_t id, size_t length, uint64_t data) {
        return ib_uverbs_attr{.attr_id = id, .len = uint16_t(length), .data = data};
    };
    const ib_uverbs_attr attributes[] = {
        attribute(UVERBS_ATTR_ADVISE_MR_PD_HANDLE, 0, pd->handle),
        attribute(UVERBS_ATTR_ADVISE_MR_ADVICE, sizeof(uint64_t), advice),
        attribute(UVERBS_ATTR_ADVISE_MR_FLAGS, sizeof(uint32_t),
                  at_once ? IBV_ADVISE_MR_FLAG_FLUSH : 0),
        attribute(UVERBS_ATTR_ADVISE_MR_SGE_LIST, sges.size() * sizeof(ibv_sge),
                  uintptr_t(sges.data())),
    };
    std::vector<uint8_t> bytes(sizeof(ib_uverbs_ioctl_hdr) + sizeof(attributes));
    const ib_uverbs_ioctl_hdr header{.length = uint16_t(bytes.size()),
                                     .object_id = UVERBS_OBJECT_MR,
                                     .method_id = UVERBS_METHOD_ADVISE_MR,
                                     .num_attrs = std::size(attributes),
                                     .driver_id = RDMA_DRIVER_RXE};

    std::memcpy(bytes.data(), &header, sizeof(header));
    std::memcpy(&bytes[sizeof(header)], attributes, sizeof(attributes));
    return ioctl(pd->context->cmd_fd, RDMA_VERBS_IOCTL, bytes.data()) ? errno : 0;
}

size_t resident_pages(Bytes bytes)
{
    std::vector<uint8_t> flags(bytes.size() / page);

    check(mincore(bytes.data(), bytes.size(), flags.data()) ? errno : 0, "mincore");
    return std::ranges::count_if(flags, [](uint8_t flag) { return flag & 1; });
}

Userfault::Userfault(Bytes bytes) : bytes_(bytes), fd_(int(syscall(SYS_userfaultfd, O_NONBLOCK)))
{
    uffdio_api api{.api = UFFD_API};
    uffdio_register range{{uintptr_t(bytes.data()), bytes.size()}, UFFDIO_REGISTER_MODE_MISSING};

    check(fd_ < 0 || ioctl(fd_, UFFDIO_API, &api) || ioctl(fd_, UFFDIO_REGISTER, &range) ? errno
                                                                                         : 0,
          "userfaultfd");
}

Userfault::~Userfault()
{
    close(fd_);
}

void Userfault::serve() const
{
    uffdio_zeropage zeros{{uintptr_t(bytes_.data()), bytes_.size()}};

    check(ioctl(fd_, UFFDIO_ZEROPAGE, &zeros) ? errno : 0, "serve a fault");
}
