"""The files and attributes that Hydra reads, against the formats that its source accepts."""

import re
from pathlib import Path

import pytest

CHECK = '(diffOf {{ name = "c"; harness = harnessWith "{}"; runs = [ [ "007" ] [ "142" ] ]; }})'.format
TWINS = [("CLEAN", 0), ("LEAK", 1)]


@pytest.mark.parametrize(("flag", "findings"), TWINS)
def test_products_metrics_and_the_failed_marker(consumer, flag, findings):
    out = consumer(CHECK(flag)).build("default.hydra")
    support = out / "nix-support"
    assert (support / "failed").exists() == bool(findings)

    lines = (support / "hydra-build-products").read_text().splitlines()
    products = [re.fullmatch(r"(file|report) ([\w-]+) (/nix/store/\S+)", line).groups() for line in lines]
    assert {subtype for _, subtype, _ in products} == {"html", "json", "junit", "sarif"}
    assert all(Path(path).parent == out and Path(path).stat().st_size for _, _, path in products)

    lines = (support / "hydra-metrics").read_text().splitlines()
    metrics = dict(re.fullmatch(r"([\w.-]+) (\d+)", line).groups() for line in lines)
    assert metrics == {"findings": str(findings), "reasons": "0", "accepted": "0"}


@pytest.mark.parametrize(("flag", "findings"), TWINS)
def test_the_aggregate_fails_with_any_constituent(consumer, flag, findings):
    flake = consumer(f"(hydraJobsOf {{ clean = {CHECK('CLEAN')}; other = {CHECK(flag)}; }}).all")
    assert flake.evaluate("default", "all: [ all._hydraAggregate (builtins.length all.constituents) ]") == [True, 2]
    assert (flake.build() / "nix-support/failed").exists() == bool(findings)


def test_the_projects_jobs_evaluate_without_import_from_derivation(folder):
    jobs = folder.output(
        *("nix", "eval", "--json", "--no-allow-import-from-derivation", "vestigia-nix#hydraJobs.x86_64-linux"),
        *("--apply", "builtins.mapAttrs (_: job: job.drvPath)"),
    )
    assert re.findall(r'"([\w-]+)":', jobs) == ["all", "libsrtp", "probe", "wireguard", "wireguard-nonces"]
