import pytest


@pytest.fixture
def run(tmp_path):
    """Run a study's quick form, see that it saved its figure, and return its tables."""

    def run(study, *arguments):
        tables = study.main(["--quick", "--output", str(tmp_path), *arguments])
        name = study.__name__.rpartition(".")[2]
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        return tables

    return run
