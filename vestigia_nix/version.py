"""The one version number, which stands in pyproject.toml."""

from pathlib import Path

_DISTRIBUTION = "vestigia-nix"


def version() -> str:
    """From the source tree when run from one, else from the metadata that the install made of it."""
    import tomllib

    source = Path(__file__).resolve().parents[1] / "pyproject.toml"
    project = tomllib.loads(source.read_text(encoding="utf-8")).get("project", {}) if source.is_file() else {}
    if project.get("name") == _DISTRIBUTION:  # Careless packages leave theirs in site-packages.
        return str(project["version"])
    from importlib import metadata

    return metadata.version(_DISTRIBUTION)
