#!/usr/bin/env python3
"""An external scaler that asks for a Job for each file in a folder.

    pip install grpcio grpcio-tools
    ./scaler.py /var/spool/work

It needs externalscaler.proto beside it. A trigger's `folder` names a folder in that directory,
and its `filesPerJob` says how many files one Job takes: see scaledjob.yaml.
"""

import argparse
import asyncio
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import grpc  # type: ignore[import-untyped]

messages, services = grpc.protos_and_services("externalscaler.proto")

WATCH_INTERVAL_SECONDS = 0.2


class FolderScaler:
    """The methods are those of the service in externalscaler.proto."""

    def __init__(self, root: Path) -> None:
        self._root = root

    async def GetMetricSpec(self, owner: Any, context: Any) -> Any:
        target = owner.scalerMetadata.get("filesPerJob", "1")
        if not target.isdecimal():
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "filesPerJob is not a number")
        spec = messages.MetricSpec(metricName="files", targetSize=int(target))
        return messages.GetMetricSpecResponse(metricSpecs=[spec])

    async def GetMetrics(self, request: Any, context: Any) -> Any:
        count = await self._count(request.scaledObjectRef, context)
        value = messages.MetricValue(metricName=request.metricName, metricValue=count)
        return messages.GetMetricsResponse(metricValues=[value])

    async def IsActive(self, owner: Any, context: Any) -> Any:
        return messages.IsActiveResponse(result=await self._count(owner, context) > 0)

    async def StreamIsActive(self, owner: Any, context: Any) -> AsyncIterator[Any]:
        """Speaks at the start and at each change. Every message makes Weir take a reading."""
        last = None
        while True:
            count = await self._count(owner, context)
            if count != last:
                yield messages.IsActiveResponse(result=count > 0)
            last = count
            await asyncio.sleep(WATCH_INTERVAL_SECONDS)

    async def _count(self, owner: Any, context: Any) -> int:
        # Whoever writes a ScaledJob chooses the name, so it is looked up and never used as a path.
        for folder in self._root.iterdir():
            if folder.name == owner.scalerMetadata.get("folder") and folder.is_dir():
                return sum(entry.is_file() for entry in folder.iterdir())
        # An error, not 0: the ScaledJob's status will show it.
        await context.abort(grpc.StatusCode.NOT_FOUND, "there is no such folder")
        raise AssertionError("abort does not return")


async def serve(options: argparse.Namespace) -> None:
    server = grpc.aio.server()
    services.add_ExternalScalerServicer_to_server(FolderScaler(options.root), server)
    if options.cert:
        credentials = grpc.ssl_server_credentials(
            [(options.key.read_bytes(), options.cert.read_bytes())],
            root_certificates=options.client_ca.read_bytes() if options.client_ca else None,
            require_client_auth=bool(options.client_ca),
        )
        server.add_secure_port(options.listen, credentials)
    else:
        server.add_insecure_port(options.listen)
    await server.start()
    await server.wait_for_termination()


def main() -> None:
    parser = argparse.ArgumentParser(description="An external scaler that counts files.")
    parser.add_argument("root", type=Path, help="the directory that holds the folders")
    parser.add_argument("--listen", default="[::]:9090", help="host:port (default: %(default)s)")
    parser.add_argument("--cert", type=Path, help="serve TLS with this certificate")
    parser.add_argument("--key", type=Path, help="the certificate's private key")
    parser.add_argument("--client-ca", type=Path, help="demand a certificate from this authority")
    options = parser.parse_args()
    if bool(options.cert) != bool(options.key) or (options.client_ca and not options.cert):
        parser.error("--cert and --key go together, and --client-ca needs them")
    asyncio.run(serve(options))


if __name__ == "__main__":
    main()
