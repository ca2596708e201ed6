"""The program behind external.ScriptedScaler. It runs apart because gRPC does not survive forks."""

import asyncio
import json
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import grpc

calls = Counter()


async def answer(method, request, context):
    call = {"method": method, "peer": context.peer(), "request": request.hex()}
    print(json.dumps(call), flush=True)
    reply = json.loads(Path(sys.argv[2]).read_text())[method]
    if isinstance(reply, list):
        reply = reply[calls[method] % len(reply)]
        calls[method] += 1
    if reply == "hang":
        await asyncio.Event().wait()
    if isinstance(reply, str):
        await context.abort(grpc.StatusCode[reply], "the server's own s3cret words")
    return bytes.fromhex(reply["hex"])


async def serve():
    methods = {
        name: grpc.unary_unary_rpc_method_handler(partial(answer, name))
        for name in ("GetMetricSpec", "GetMetrics", "IsActive")
    }
    service = grpc.method_handlers_generic_handler("externalscaler.ExternalScaler", methods)
    server = grpc.aio.server(handlers=[service])
    server.add_insecure_port(f"127.0.0.1:{sys.argv[1]}")
    await server.start()
    await server.wait_for_termination()


asyncio.run(serve())
