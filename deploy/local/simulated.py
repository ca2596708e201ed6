"""Nodes with no kubelet behind them, and the statuses that a kubelet would give their pods."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from .errors import ClusterError

Object = dict[str, Any]


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _parse_taint(text: str) -> Object:
    """Reads kubectl's form, key[=value]:Effect."""
    pair, _, effect = text.rpartition(":")
    if not pair:
        raise ClusterError(f"the taint {text!r} is not key[=value]:Effect")
    key, _, value = pair.partition("=")
    return {"key": key, "value": value, "effect": effect}


def node(
    name: str,
    *,
    cpu: str | int = "4",
    memory: str = "16Gi",
    pods: str | int = 110,
    labels: Mapping[str, str] | None = None,
    taints: Iterable[Object | str] | None = None,
    resources: Mapping[str, str | int] | None = None,
) -> Object:
    amounts = {"cpu": cpu, "memory": memory, "pods": pods, **(resources or {})}
    allocatable = {resource: str(amount) for resource, amount in amounts.items()}
    ready = {"type": "Ready", "status": "True", "reason": "Simulated", "lastTransitionTime": _now()}
    usual_labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {**usual_labels, **(labels or {})}},
        "spec": {"taints": [_parse_taint(t) if isinstance(t, str) else t for t in taints or ()]},
        "status": {"capacity": allocatable, "allocatable": allocatable, "conditions": [ready]},
    }


def running_status(pod: Object) -> Object:
    return _status(pod, "Running", {"running": {"startedAt": _now()}})


def finished_status(pod: Object, exit_code: int = 0, reason: str | None = None) -> Object:
    terminated = {
        "exitCode": exit_code,
        "reason": reason or ("Error" if exit_code else "Completed"),
        "startedAt": pod["status"].get("startTime", _now()),
        "finishedAt": _now(),
    }
    return _status(pod, "Failed" if exit_code else "Succeeded", {"terminated": terminated})


def _status(pod: Object, phase: str, state: Object) -> Object:
    running = phase == "Running"
    own = {"Initialized": True, "ContainersReady": running, "Ready": running}
    conditions = [c for c in pod["status"].get("conditions", []) if c["type"] not in own]
    conditions += [
        {"type": kind, "status": str(holds), "lastTransitionTime": _now()}
        for kind, holds in own.items()
    ]
    common = {"imageID": "", "ready": running, "started": running, "restartCount": 0}
    return {
        "phase": phase,
        "startTime": pod["status"].get("startTime", _now()),
        "conditions": conditions,
        "containerStatuses": [
            {"name": container["name"], "image": container["image"], "state": state, **common}
            for container in pod["spec"]["containers"]
        ],
    }
