# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""NFS over RDMA: the kernel's server exports a tmpfs, and its client mounts that."""

from collections.abc import Iterator
from contextlib import contextmanager

from .topology import End

_EXPORT = "/run/nfs/export"
_MOUNT = "/run/nfs/mount"
_PORT = 20049


@contextmanager
def _exported(server: End) -> Iterator[None]:
    server.guest.run(f"""
        modprobe -a nfsd rpcrdma
        mountpoint -q /proc/fs/nfsd || mount -t nfsd nfsd /proc/fs/nfsd
        mount --mkdir -t tmpfs tmpfs {_EXPORT}
        mkdir -p /var/lib/nfs; touch /var/lib/nfs/etab
        exportfs -i -o rw,insecure,no_root_squash,no_subtree_check,fsid=0 '*:{_EXPORT}'
        rpc.nfsd --no-nfs-version 3 --grace-time=10 --rdma={_PORT} 4""", timeout=120)
    # Later kernels refuse this without nfsdcld, and the client waits instead.
    server.guest.run("echo Y >/proc/fs/nfsd/v4_end_grace",
                     check=server.guest.kernel.release.startswith("6."))
    mountd = server.start("rpc.mountd --foreground --no-nfs-version 3", timeout=600)
    try:
        yield
    finally:
        mountd.stop()
        server.guest.run(f"rpc.nfsd 0; exportfs -ua; exportfs -f; umount --lazy {_EXPORT}")


@contextmanager
def mounted(server: End, client: End) -> Iterator[str]:
    """Yield the client's mount point."""
    with _exported(server):
        client.guest.run(f"""
            modprobe -a nfsv4 rpcrdma
            mkdir -p {_MOUNT}
            mount.nfs {server.address}:/ {_MOUNT} -o vers=4.2,proto=rdma,port={_PORT},soft""")
        try:
            yield _MOUNT
        finally:
            client.guest.run(f"umount --no-canonicalize --internal-only {_MOUNT}")
