"""moto's server for SQS, STS and IAM, over https and with its signature and policy checks on."""

import json
import threading

import pytest

from ._stand_in import Reply, StandIn

REGION = "eu-west-1"
WEB_IDENTITY = "the-operators-service-account-token"
_ADMINISTRATOR = "administrator"


class Aws(StandIn):
    def __init__(self, ca):
        # Imported here, as they are slow to load and every test process loads this file.
        from moto.core.models import reset_model_data
        from moto.moto_api._internal.models import moto_api_backend
        from moto.server import DomainDispatcherApplication, create_backend_app
        from werkzeug.test import Client

        super().__init__(ca.server("aws"))
        moto_api_backend.reset()
        reset_model_data()
        self.web_identity_roles = set()  # those that trust the operator's service account
        self._moto = Client(DomainDispatcherApplication(create_backend_app), use_cookies=False)
        self._ca = ca
        self._lock = threading.Lock()

    def client(self, service):
        import boto3

        return boto3.client(
            service,
            REGION,
            endpoint_url=self.url,
            verify=str(self._ca.cert),
            aws_access_key_id=_ADMINISTRATOR,
            aws_secret_access_key="unchecked",
        )

    def user(self, name, *actions):
        """The authentication parameters of a new user who may do these things."""
        iam = self.client("iam")
        iam.create_user(UserName=name)
        iam.put_user_policy(UserName=name, PolicyName="own", PolicyDocument=_allow(Action=actions))
        key = iam.create_access_key(UserName=name)["AccessKey"]
        return {"awsAccessKeyID": key["AccessKeyId"], "awsSecretAccessKey": key["SecretAccessKey"]}

    def role(self, name, *actions):
        iam = self.client("iam")
        trust = _allow(Action="sts:AssumeRole", Principal={"AWS": "*"}, Resource=None)
        arn = iam.create_role(RoleName=name, AssumeRolePolicyDocument=trust)["Role"]["Arn"]
        iam.put_role_policy(RoleName=name, PolicyName="own", PolicyDocument=_allow(Action=actions))
        return arn

    def sts_calls(self):
        """The forms of the role requests that did not come from `client`."""
        forms = [request.form for request in self.requests if not _from_administrator(request)]
        return [form for form in forms if form.get("Action", "").startswith("AssumeRole")]

    def handle(self, request):
        from moto import settings

        # moto takes any web identity, so that much is checked here.
        form = request.form
        federated = form.get("Action") == "AssumeRoleWithWebIdentity"
        if federated and not (
            form["WebIdentityToken"] == WEB_IDENTITY and form["RoleArn"] in self.web_identity_roles
        ):
            refusal = "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>"
            return Reply(403, refusal)
        with self._lock:
            unchecked = federated or _from_administrator(request)
            settings.INITIAL_NO_AUTH_ACTION_COUNT = float("inf") if unchecked else 0
            reply = self._moto.open(
                request.target,
                base_url=self.url,
                method=request.method,
                headers=request.headers.items(),
                data=request.body,
            )
        headers = {name: value for name, value in reply.headers if name.lower() != "content-length"}
        return Reply(reply.status_code, reply.data, headers)


def _from_administrator(request):
    return f"Credential={_ADMINISTRATOR}/" in request.headers.get("Authorization", "")


def _allow(**fields):
    statement = {"Effect": "Allow", "Resource": "*"} | fields
    statement = {name: value for name, value in statement.items() if value}
    return json.dumps({"Version": "2012-10-17", "Statement": [statement]})


@pytest.fixture
def aws(ca):
    with Aws(ca) as server:
        yield server
