"""The package of docs/guides/extending.md, found through its entry points."""

import re
import tomllib

from manual import blocks, shell


def block(language):
    return blocks("extending.md", language)[0]


def install(folder):
    """What pip would leave, without the download of a build backend."""
    (about := folder / "upriver_tides-1.dist-info").mkdir(parents=True)
    (folder / "upriver_tides.py").write_text(block("python"))
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: upriver-tides\nVersion: 1\n")
    groups = tomllib.loads(block("toml"))["project"]["entry-points"]
    lines = [
        f"[{group}]\n{name} = {place}\n"
        for group in groups
        for name, place in groups[group].items()
    ]
    (about / "entry_points.txt").write_text("".join(lines))
    return folder


def levels(done):
    assert done.returncode == 0, done.stderr
    return re.findall(r"quay,level,([\d.]+)", done.stdout)


def test_a_package_adds_a_format_and_a_kind_and_its_absence_loses_nothing(tmp_path):
    packages, harbour = install(tmp_path / "packages"), tmp_path / "harbour"
    assert levels(shell(block("sh"), tmp_path, packages)) == ["2.41", "2.42", "2.42"]

    query = "upriver query quay level --format csv"
    grow = "echo 'TG {} L={} T=11.3' >>../gauge.log; upriver ingest ../gauge.log --device quay"
    script = f"{grow.format(1749121380, 2.44)}; upriver verify --rebuild; {query}"
    assert levels(shell(script, harbour, packages)) == ["2.41", "2.42", "2.42", "2.44"]
    assert "needs the package that adds the kind 'running_median'" in shell(query, harbour).stderr

    assert shell("upriver rules revoke 1", harbour, packages).returncode == 0
    without = shell(f"{grow.format(1749121440, 2.45)}; {query}", harbour)
    assert levels(without) == ["2.41", "2.42", "9.99", "2.44"]
    assert "needs the package that adds the format 'tide_gauge'" in without.stderr
    assert levels(shell(f"upriver run; {query}", harbour, packages))[-1] == "2.45"
