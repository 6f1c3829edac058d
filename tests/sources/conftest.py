import pytest


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Writes a file in the working directory, and gives its name."""
    monkeypatch.chdir(tmp_path)

    def write(text, name="m.yaml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return name

    return write
