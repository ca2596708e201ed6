"""Failures whose message is meant for the person at the terminal."""


class ClusterError(Exception):
    pass


class KubeletError(ClusterError):
    """The control plane works, but this machine cannot run containers."""

    def __init__(self, cause: object) -> None:
        super().__init__(f"This machine cannot run a kubelet: {cause}")
