import pytest


@pytest.fixture
def saved(tmp_path):
    def saved(text, name="log.csv"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return saved
