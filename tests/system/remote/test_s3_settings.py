"""Where the settings for S3 come from, and how a bucket's address is found."""

import json
import re
import signal
from pathlib import Path

import pytest

from examples import adapted, example
from harness import TIMEOUT, wait_until, write_files
from remotes import KEYS, Proxy, from_directory

CONFIG, CREDENTIALS = ".aws/config", ".aws/credentials"


@pytest.fixture
def server(snapfs):
    snapfs.init(files={"a": "1"})
    snapfs("push", "ws", "remote", "--name", "x")
    with Proxy(from_directory(snapfs.top / "remote")) as started:
        started.url = started.env["AWS_ENDPOINT_URL"]
        yield started


def key(name):
    return f"aws_access_key_id = {name}\naws_secret_access_key = hush\n"


def printing(name, **more):
    answer = {"Version": 1, "AccessKeyId": name, "SecretAccessKey": "hush", **more}
    return f"echo '{json.dumps(answer)}'"


def signer(snapfs, server, files=(), **env):
    """Pulls with these files in the home, and gives the key, region and token that were used."""
    write_files(snapfs.home, dict(files))
    snapfs("pull", "s3://bucket", "x", "--name", f"copy{len(server.requests)}", env=env)
    headers = server.requests[-1][2]
    signed = re.search(r"Credential=(\w+)/\d+/([^/]+)/", headers.get("authorization", ""))
    return signed and (*signed.groups(), headers.get("x-amz-security-token"))


def test_credentials_are_looked_for_in_the_order_of_the_aws_cli(snapfs, server):
    config = f"[default]\nendpoint_url = {server.url}\nregion = north\n"
    assert signer(snapfs, server, {CONFIG: config}) is None
    config += key("config")
    assert signer(snapfs, server, {CONFIG: config}) == ("config", "north", None)
    config += f"credential_process = {printing('process', SessionToken='t')}\n"
    assert signer(snapfs, server, {CONFIG: config}) == ("process", "north", "t")
    stored = {CREDENTIALS: f"[default]\n{key('stored')}"}
    assert signer(snapfs, server, stored, AWS_SESSION_TOKEN="stray") == ("stored", "north", None)
    files = {CONFIG: config + "role_arn = arn:aws:iam::1:role/r\n"}
    assert signer(snapfs, server, files, **KEYS, AWS_REGION="south") == ("tester", "south", None)
    script = f'[ "$*" = "configure export-credentials --format process" ] && {printing("role")}'
    write_files(snapfs.home, {"bin/aws": f"#!/bin/sh\n{script}\n"})
    (snapfs.home / "bin/aws").chmod(0o755)
    assert signer(snapfs, server, PATH=f"{snapfs.home}/bin:{snapfs.env['PATH']}")[0] == "role"


def test_the_manuals_profile_works(snapfs, server):
    ours = {"https://s3.example.com": server.url, "vault-login --json": printing("builder")}
    config = adapted(example("docs/remote.md", "[profile builds]"), ours)
    assert signer(snapfs, server, {CONFIG: config}, AWS_PROFILE="builds")[0] == "builder"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_profile_is_read_as_people_save_it(snapfs, server, newline):
    name, token = "my team " + "x" * 80, "t/+=" * 500
    config = f"""\ufeff# ours
[default]
{key("wrong")}
[ profile  "{name}" ]  ; the one
  Region: north   # near
  endpoint_url = ftp://unused
  services=local
  sqs =
    region = wrong
[sso-session {name}]
region = wrong
[services local]
s3 =

\tendpoint_url = '{server.url}/'
dynamodb =
  endpoint_url = ftp://unused"""
    credentials = f"\ufeff[{name}]\n{key('old')}[{name}]\n{key('new')}AWS_SESSION_TOKEN={token} "
    files = {"c": config.replace("\n", newline), "k": credentials.replace("\n", newline)}
    env = {"AWS_CONFIG_FILE": "~/c", "AWS_SHARED_CREDENTIALS_FILE": "home/k", "AWS_PROFILE": name}
    assert signer(snapfs, server, files, **env) == ("new", "north", token)


def test_a_credential_process_runs_as_the_caller_would_run_it(snapfs, server):
    write_files(snapfs.top, {"my helper": f'[ "$1 $WHO" = "#1 me" ] && {printing("helper")}'})
    files = {CONFIG: '[default]\ncredential_process = sh "./my helper"\n  "#1"\n'}
    assert signer(snapfs, server, files, AWS_ENDPOINT_URL=server.url, WHO="me")[0] == "helper"


def test_an_interrupt_ends_a_credential_process(snapfs, server):
    command = "echo $$ >new; mv new pid; exec sleep 600"
    write_files(snapfs.home, {CONFIG: f"[default]\ncredential_process = {command}"})
    puller = snapfs.start("pull", "s3://bucket", env={"AWS_ENDPOINT_URL": server.url})
    wait_until((snapfs.top / "pid").exists, "it has started")
    puller.send_signal(signal.SIGINT)
    puller.communicate(timeout=TIMEOUT)
    process = Path("/proc", (snapfs.top / "pid").read_text().strip())
    wait_until(lambda: not process.exists(), "it has ended")


def test_a_bad_profile_is_named_and_nothing_is_sent(snapfs, server):
    start = "[profile p]\n"
    for config, words in [
        ("[p]\n", "there is no [profile p] in"),
        (f"{start}\r\nhush\n", "line 3 of"),
        (key("early"), "line 1 of"),
        (start.encode("utf-16"), "is UTF-16"),
        (f"{start}region = a b", "region in profile p is not"),
        (f"{start}services = s", "needs [services s]"),
        (f"{start}s3 =\n addressing_style = dns", "must be auto, path or virtual"),
        (f"{start}aws_access_key_id = a", "profile p has no aws_secret_access_key"),
        (f"{start}aws_secret_access_key = hush", "profile p has no aws_access_key_id"),
        (f"{start}credential_process = echo hush; echo why >&2; false", "profile p failed: why"),
        (f"{start}credential_process = echo hush", "is not JSON"),
        (f"{start}credential_process = yes hush", "more than 1 MiB"),
        (f"{start}credential_process = {printing('')}", "has no AccessKeyId"),
    ]:
        write_files(snapfs.home, {CONFIG: config})
        env = {"AWS_ENDPOINT_URL": server.url, "AWS_PROFILE": "p"}
        message = snapfs.error("pull", "s3://bucket", env=env)["message"]
        assert words in message and "hush" not in message
    assert not server.requests


def by_name(server):
    """libcurl takes every name below localhost for the loopback."""
    return {**KEYS, "AWS_ENDPOINT_URL": f"http://localhost:{server.server_port}"}


def serve_by_host(server, refusal, listing):
    def interfere(request):
        if not request.headers["Host"].startswith("bucket.localhost:"):
            return refusal
        if "list-type" in request.path:
            return listing
        request.path = f"/bucket{request.path}"

    server.interfere = interfere


def paths_tried(server):
    return [path for _, path, headers in server.requests if headers["Host"].startswith("localhost")]


def test_a_server_that_takes_only_virtual_hosts_needs_no_setting(snapfs, server):
    listing = 200, b"<ListBucketResult><Name>bucket</Name></ListBucketResult>"
    for refusal, answer in [
        ((403, b"<Error><Code>SecondLevelDomainForbidden</Code></Error>"), (403, b"")),
        ((400, b"<Error><Code>InvalidRequest</Code></Error>"), listing),
        ((404, b"not found"), listing),
    ]:
        serve_by_host(server, refusal, answer)
        assert signer(snapfs, server, **by_name(server))
    assert paths_tried(server) == ["/bucket/format"] * 3


def test_a_server_that_ignores_the_host_is_not_asked_for_another_bucket(snapfs, server):
    buckets = b"<Buckets><Bucket><Name>bucket</Name></Bucket></Buckets>"
    listing = 200, b"<ListAllMyBucketsResult>%s</ListAllMyBucketsResult>" % buckets
    serve_by_host(server, (404, b"<Error><Code>NoSuchBucket</Code></Error>"), listing)
    error = snapfs.error("push", "ws", "s3://bucket/other", "--name", "x", env=by_name(server))
    assert "NoSuchBucket" in error["message"] and len(server.requests) == 2


def test_a_profile_can_fix_the_addressing_style(snapfs, server):
    serve_by_host(server, (403, b"<Error><Code>PathStyleDomainForbidden</Code></Error>"), None)
    config = "[default]\ns3 =\n  addressing_style = {}\n"
    assert signer(snapfs, server, {CONFIG: config.format("virtual")}, **by_name(server))
    assert paths_tried(server) == []
    write_files(snapfs.home, {CONFIG: config.format("path")})
    assert "PathStyle" in snapfs.error("pull", "s3://bucket", env=by_name(server))["message"]
