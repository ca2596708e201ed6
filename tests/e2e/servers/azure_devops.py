"""A stand-in for the agent pools of Azure DevOps."""

import base64

import pytest

from ._stand_in import Reply, StandIn

TOKEN = "right-s3cret"


class AzureDevOps(StandIn):
    """The organization "acme" has one pool, "linux & more". `headers` go with each good reply."""

    def __init__(self, tls=None, bearer_tokens=()):
        super().__init__(tls)
        self.bearer_tokens = bearer_tokens
        self.organization = self.url + "/acme"
        self.pool_id = 12
        self.jobs = []  # newest first
        self.headers = {}
        self.authorization = "Basic " + base64.b64encode(f":{TOKEN}".encode()).decode()

    def add(self, count=1, state="waiting", demands=(), agents=()):
        job = {
            "demands": [*demands, "Agent.Version -gtVersion 2.182.1"],
            "matchedAgents": [{"name": name} for name in agents],
        }
        job |= {"receiveTime": "2027-01-15T08:00:00.5Z"} if state != "waiting" else {}
        job |= {"result": "succeeded"} if state == "finished" else {}
        self.jobs[:0] = [job] * count

    def handle(self, request):
        accepted = [self.authorization, *(f"Bearer {token}" for token in self.bearer_tokens)]
        if request.headers["Authorization"] not in accepted:
            return Reply(203, f"<html>Sign in, {request.headers['Authorization']}</html>")
        path, query = request.path.removeprefix("/acme/_apis/distributedtask"), request.query
        pool = {"id": self.pool_id, "name": "linux & more"}
        if path == "/pools":
            return self._list([pool] if query["poolName"] == pool["name"] else [])
        if path == f"/pools/{self.pool_id}":
            return Reply(200, pool)
        if path != f"/pools/{self.pool_id}/jobrequests":
            return Reply(404, {"typeKey": "TaskAgentPoolNotFoundException"})
        if query.get("completedRequestCount") == "0":
            return self._list([job for job in self.jobs if "result" not in job])
        if "$top" not in query:
            return self._list(self.jobs)
        start = int(query.get("continuationToken", "at +0").removeprefix("at +"))
        end = start + int(query["$top"])
        page = [job | {"matchedAgents": None} for job in self.jobs[start:end]]
        more = {"X-MS-ContinuationToken": f"at +{end}"} if end < len(self.jobs) else {}
        return self._list(page, more)

    def _list(self, items, headers=()):
        return Reply(200, {"count": len(items), "value": items}, self.headers | dict(headers))


@pytest.fixture
def devops():
    with AzureDevOps() as server:
        yield server
