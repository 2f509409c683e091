"""Runs seldon-core-microservice on loopback. It listens on every interface and has no setting for the address."""

import socket

from seldon_core.microservice import main

bind = socket.socket.bind


def bind_to_loopback(self, address):
    bind(self, ("127.0.0.1", address[1]) if self.family == socket.AF_INET else address)


if __name__ == "__main__":
    socket.socket.bind = bind_to_loopback
    main()
