# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# rxepp-lab, for CI that cannot load modules. The container needs no privilege.
FROM debian:13

COPY . /opt/rxepp
# With a kernel installed, the lab needs no user namespaces.
RUN /opt/rxepp/scripts/setup lab \
 && apt-get install -y --no-install-recommends g++ make linux-headers-amd64 linux-image-amd64 \
    tiny-initramfs \
 && ln -s /opt/rxepp/qemu-test/rxepp-lab /usr/local/bin \
 && rm -rf /var/lib/apt/lists/*

CMD ["rxepp-lab", "run", "--", "ibv_devinfo"]
