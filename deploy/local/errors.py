"""Failures whose message is meant for the person at the terminal."""


class ClusterError(Exception):
    pass


class KubeletError(ClusterError):
    """The control plane works, but this machine cannot run containers."""
