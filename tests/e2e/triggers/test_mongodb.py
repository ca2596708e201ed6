"""The mongodb trigger against mongod."""

from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

import pytest

from .probe import Trigger

PASSWORD = "right s3cret@:/%"
LOGIN = f"weir:{quote(PASSWORD, safe='')}@"


@pytest.fixture(scope="module", autouse=True)
def _user(mongodb):
    mongodb.client.work.command("createUser", "weir", pwd=PASSWORD, roles=["read"])


@pytest.fixture
def good(mongodb):
    mongodb.client.work.jobs.drop()
    mongodb.client.work.jobs.insert_one({"state": "done", "at": datetime(2027, 1, 2, tzinfo=UTC)})
    query = {"dbName": "work", "collection": "jobs", "query": '{"state": "new"}', "queryValue": 1}
    login = {"host": "localhost", "port": mongodb.port, "username": "weir"}
    return Trigger("mongodb", query | login, {"password": PASSWORD})


def url(mongodb, options="", host="localhost", login=LOGIN):
    return {"connectionString": f"mongodb://{login}{host}:{mongodb.port}/work?{options}"}


def test_contract(contract, mongodb, good):
    contract.check(
        good,
        add=lambda count: mongodb.client.work.jobs.insert_many(
            {"state": "new"} for _ in range(count)
        ),
        server=mongodb,
        faults={
            "password is wrong": good.but(auth={"password": "wrong-s3cret"}),
            "has no collection absent": good.but(collection="absent"),
        },
        secrets=["s3cret"],
    )


def test_filters_are_extended_json(probe, good):
    after = '{"at": {"$gt": {"$date": "2027-01-0%sT00:00:00Z"}}}'
    assert probe.open(good.but(query=after % 1)).value() == 1
    assert probe.open(good.but(query=after % 3)).value() == 0
    for query in ["{state: new}", "[]", '{"_id": {"$oid": "x"}}', '{"a":' * 99 + "1" + "}" * 99]:
        assert "query" in probe.refusal(good.but(query=query))


def test_says_what_to_fix(probe, mongodb, good):
    for words, trigger in {
        "does not accept the query": good.but(query='{"a": {"$nope": 1}}'),
        "may not read": good.but(dbName="other", auth=url(mongodb)),
        "no user is set": good.but(username=None, auth={"password": None}),
        "has no collection absent": good.but(collection="absent"),
        "password is wrong": good.but(auth={"password": "wrong"}),
        "replicaSet": good.but(auth=url(mongodb, "replicaSet=other"), timeout="2s"),
        "Connection refused": good.but(port=1),
    }.items():
        probe.open(trigger).fails_with(words)


def test_refuses_the_operators_files_and_credentials(probe, mongodb, good, tmp_path):
    socket = quote(str(tmp_path / "mongo.sock"), safe="")
    for words, auth in [
        ("local file", url(mongodb, f"tlsCAFile={mongodb.ca.cert}")),
        ("local file", url(mongodb, f"sslCertificateAuthorityFile={mongodb.ca.cert}")),
        ("local file", url(mongodb, f"TLSCERTIFICATEKEYFILE={mongodb.ca.cert}")),
        ("authMechanism", url(mongodb, "authMechanism=GSSAPI&authSource=$external")),
        ("local socket", {"connectionString": f"mongodb://{socket}"}),
        ("percent-encode", {"connectionString": "mongodb://weir:s3cret@%@localhost"}),
    ]:
        refusal = probe.refusal(good.but(auth=auth))
        assert words in refusal
        assert "s3cret" not in refusal + probe.process.logs()


def test_tls(start_probe, mongodb, good):
    probe, ca = start_probe(), {"ca": mongodb.ca.cert.read_text()}
    secure = good.but(query="{}", auth={"tls": "enable"})
    assert probe.open(secure.but(auth=ca)).value() == 1
    assert probe.open(secure.but(auth=url(mongodb, "tlsInsecure=true"))).value() == 1
    assert start_probe(env={"SSL_CERT_FILE": mongodb.ca.cert}).open(secure).value() == 1
    probe.open(good.but(auth=url(mongodb, "tls=true"))).fails_with("certificate is not trusted")
    probe.open(secure.but(host="127.0.0.1", auth=ca)).fails_with("certificate is not trusted")

    roles = [{"role": "read", "db": "work"}]
    mongodb.client["$external"].command("createUser", "CN=reader,O=team", roles=roles)
    pair = mongodb.ca.client("reader", groups=["team"])
    identity = {"cert": pair.cert.read_text(), "key": pair.key.read_text()}
    x509 = url(mongodb, "authMechanism=MONGODB-X509&authSource=$external", login="")
    assert probe.open(secure.but(auth=ca | identity | x509)).value() == 1


def test_the_driver_keeps_no_file_that_a_kill_would_leave(probe, good):
    assert probe.open(good).value() == 0
    assert not Path(f"/dev/shm/mongoc-{probe.process.pid}").exists()
