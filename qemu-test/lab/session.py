# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What a user's command finds in its guest: its environment, the other nodes, and ssh to them."""

import os
import shlex
from pathlib import Path

from . import host, topology
from .guest import Guest, on_each

PATH = f"{os.environ.get('PATH', os.defpath)}:/usr/local/bin:/usr/sbin:/sbin"
COMMANDS = Path(__file__).with_name("commands")
SHARED = "/run/shared/.lab"
LOCAL = "/run/rxepp"
LISTENER = Path(__file__).with_name("ssh_listener.py")
# Open MPI would refuse to run, since the command is root; and pdsh would try rsh.
DEFAULTS = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "PDSH_RCMD_TYPE": "ssh"}

SSH_CONFIG = f"""\
Host node? node?? node?-ib node??-ib 10.0.0.* 10.9.0.* fd00::* localhost 127.0.0.1
    User root
    IdentityFile {LOCAL}/identity
    IdentityAgent none
    GlobalKnownHostsFile {LOCAL}/known_hosts
    UserKnownHostsFile /dev/null
    KexAlgorithms curve25519-sha256
"""


class Session:
    def __init__(self, guests: list[Guest], seed: int, output: Path | None) -> None:
        self._guests = guests
        self._seed = seed
        self._output = output

    def as_the_user(self, guest: Guest, command: list[str]) -> str:
        """A script that runs the command in the user's folder, with the user's environment."""
        return shlex.join([*self._launcher(guest, dict(os.environ)), *command])

    def prepare(self, with_ssh: bool) -> None:
        first = self._guests[0]
        keys = with_ssh and not first.run("type dropbear ssh", check=False).status
        if with_ssh and not keys:
            host.say("the nodes have no ssh: install dropbear-bin and openssh-client")
        # One key, made for this run, is both every host's and the user's.
        first.run(f"mkdir {SHARED}; cd {SHARED}" + ("""
            dropbearkey -t ed25519 -f key | grep -o '^ssh-ed25519 [^ ]*' >key.pub
            dropbearconvert dropbear openssh key identity""" if keys else ""))
        common = self._names_and_commands()
        on_each(self._guests,
                lambda guest: guest.run(common + (self._ssh_server(guest) if keys else "")))

    def mark_ended(self, guest: Guest) -> None:
        """For the barrier. Guests can plant links in their folder, so we write nothing there."""
        guest.start(f": >{SHARED}/ended.{guest.node}")

    def _launcher(self, guest: Guest, users: dict[str, str]) -> list[str]:
        peer = self._guests[guest.node % len(self._guests)]
        environment = {
            **DEFAULTS, **users, "PATH": PATH, "NODE": guest.node, "NODES": len(self._guests),
            "NODE_NAMES": ",".join(each.name for each in self._guests), "HOSTNAME": guest.name,
            "ADDRESS": guest.ipv4, "PEER": peer.ipv4, "IB_ADDRESS": topology.ib0_address(guest),
            "IB_PEER": topology.ib0_address(peer), "RXEPP_SEED": self._seed,
            **({"OUTPUT": self._output} if self._output else {})}
        # env would take a command with `=` in its name for one more variable. prlimit does not.
        return ["exec", "env", f"--chdir={os.getcwd()}", "--",
                *(f"{name}={value}" for name, value in environment.items()),
                "prlimit", "--memlock=unlimited", "--"]

    def _names_and_commands(self) -> str:
        names = "\n".join(f"{each.ipv4} {each.name}\n{topology.ib0_address(each)} {each.name}-ib"
                          for each in self._guests)
        copies = "\n".join(f"printf %s {shlex.quote(file.read_text())} >/usr/local/bin/{file.name}"
                           for file in sorted(COMMANDS.iterdir()))
        return f"""
            mkdir -p {LOCAL} /usr/local/bin
            others=$(grep -svwE 'node[0-9]+' /etc/hosts) || true
            printf '%s\\n' '127.0.0.1 localhost' '{names}' "$others" >/etc/hosts
            {copies}
            chmod +x /usr/local/bin/rxepp-{{barrier,fault,wait}}
        """

    def _ssh_server(self, guest: Guest) -> str:
        users = {name: value for name, value in os.environ.items()
                 if name != "TERM" and not name.startswith("SSH_")}
        session = f"""#!/bin/sh
            if [ "$SSH_ORIGINAL_COMMAND" ]; then set -- --norc -c "$SSH_ORIGINAL_COMMAND"; fi
            {shlex.join(self._launcher(guest, users))} bash "$@"
        """
        # An ordinary user's guest cannot look into the host's /root.
        return f"""
            cd {LOCAL}
            umask 077
            cp {SHARED}/{{key,key.pub,identity}} .
            printf %s {shlex.quote(session)} >session
            chmod +x session
            echo "* $(<key.pub)" >known_hosts
            printf %s {shlex.quote(SSH_CONFIG)} "Host *"$'\\n'"$(cat /etc/ssh/ssh_config)" >config
            install -D -m 644 config /etc/ssh/ssh_config
            mkdir -p /root/.ssh || {{ mount -t tmpfs -o mode=700 tmpfs /root; mkdir /root/.ssh; }}
            mount -t tmpfs -o mode=700 tmpfs /root/.ssh
            cp key.pub /root/.ssh/authorized_keys
            umask 022
            python3 -I -S -c {shlex.quote(LISTENER.read_text())} \\
                dropbear -i -s -r {LOCAL}/key -c {LOCAL}/session >/dev/null 2>&1
        """
