"""Both compose files, as `docker-compose config` resolves them. No image is built or run."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from hemicycle.models.providers import providers
from hemicycle.tools.specs import PISTE_KEYS
from tests.deploy.programs import DEPLOY, program

pytestmark = pytest.mark.cluster

NODE, CLUSTER = "compose.yaml", "compose.cluster.yaml"
EXAMPLE = DEPLOY / ".env.example"
SECRETS = {name: f"madeup{at}" for at, name in enumerate(re.findall(r"(?m)^(\w+)=$", EXAMPLE.read_text()))}


def config(file, variables):
    """With the example in place of any .env of the developer's."""
    command = [program("docker-compose"), "--env-file", EXAMPLE, "-f", DEPLOY / file, "config", "--format", "json"]
    return subprocess.run(command, env=variables, capture_output=True, text=True)


def services(file, **variables):
    ran = config(file, SECRETS | variables)
    assert (ran.returncode, ran.stderr) == (0, "")
    return json.loads(ran.stdout)["services"]


@pytest.mark.parametrize("file", [NODE, CLUSTER])
def test_only_8088_is_published_and_all_that_is_named_is_pinned_or_shipped(file):
    found = services(file)
    ports = [(name, port) for name, service in found.items() for port in service.get("ports", [])]
    assert [(name, port["host_ip"], port["published"], port["target"]) for name, port in ports] == [
        ("proxy", "127.0.0.1", "8088", 8088)
    ]
    for service in found.values():
        assert "network_mode" not in service
        if build := service.get("build"):
            recipe = Path(build["context"], build["dockerfile"]).read_text()
            assert re.search(r"(?m)^USER [1-9]", recipe)
        for image in re.findall(r"(?m)^FROM (\S+)", recipe) if build else [service["image"]]:
            assert re.search(r":\d+\.\d+", image)
        mounted = [Path(volume["source"]) for volume in service.get("volumes", []) if volume["type"] == "bind"]
        assert all(path.is_file() or path in (DEPLOY / "tls", DEPLOY / "trust") for path in mounted)


@pytest.mark.parametrize(("file", "secret"), [(NODE, "HEMICYCLE_BOOTSTRAP_KEY"), *((CLUSTER, one) for one in SECRETS)])
def test_compose_refuses_an_empty_secret(file, secret):
    ran = config(file, {name: value for name, value in SECRETS.items() if name != secret})
    assert ran.returncode != 0
    assert secret in ran.stderr


def test_one_node_needs_only_the_admin_key():
    assert config(NODE, {"HEMICYCLE_BOOTSTRAP_KEY": "madeup"}).returncode == 0


def test_servers_and_workers_share_their_settings_and_every_providers_variables():
    names = [
        name
        for one in providers().values()
        for name in [*one.key_variables, *one.region_variables, one.url_variable]
        if name
    ]
    given = dict.fromkeys([*names, *PISTE_KEYS], "madeup")
    found = services(CLUSTER, **given)
    server, worker = found["server-1"], found["worker"]
    assert found["proxy"]["environment"]["PROXY_SERVERS"] == "server-1:8000 server-2:8000"
    assert server == found["server-2"]
    assert server["volumes"] == worker["volumes"]
    assert given.items() <= worker["environment"].items() <= server["environment"].items()
    assert server["environment"].keys() - worker["environment"] == {"HEMICYCLE_BOOTSTRAP_KEY", "FORWARDED_ALLOW_IPS"}
    assert SECRETS["POSTGRES_PASSWORD"] not in json.dumps(server)
    assert (worker["deploy"]["replicas"], worker["stop_grace_period"]) == (2, "2m30s")
    assert not found["proxy"]["networks"].keys() & found["temporal"]["networks"]


@pytest.mark.parametrize(("file", "service"), [(NODE, "server"), (CLUSTER, "server-1"), (CLUSTER, "worker")])
def test_a_proxy_and_a_private_authority_reach_hemicycle_and_spare_the_clusters_own_services(file, service):
    given = {"HTTPS_PROXY": "http://way-out:3128", "NO_PROXY": ".corp", "CA_BUNDLE": "corp.pem"}
    found = services(file, **given, SSL_CERT_FILE="/a/path/of/the/hosts")[service]
    variables = found["environment"]
    assert (variables["HTTPS_PROXY"], variables["SSL_CERT_FILE"]) == (
        given["HTTPS_PROXY"],
        "/etc/hemicycle-trust/corp.pem",
    )
    assert {".corp", "s3", "temporal"} <= set(variables["NO_PROXY"].split(","))
    assert ("/etc/hemicycle-trust", True) in [(one["target"], one.get("read_only")) for one in found["volumes"]]
    assert services(file)[service]["environment"]["SSL_CERT_FILE"] == "/etc/ssl/certs/ca-certificates.crt"
