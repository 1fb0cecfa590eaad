import pytest

from upriver.model.errors import InputError
from upriver.service.settings import Settings


def settings(workspace, text):
    (workspace.path / "upriver.toml").write_text(text)
    return Settings(workspace.path)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('[publish.a]\ntype = "nng"\nurl = "ipc:///a"', "`url`: it must start with tcp://"),
        ('[publish.a]\ntype = "nng"\nurl = "tcp://:1"\ncatch_up = "tcp://"', "`catch_up`.*port"),
    ],
)
def test_a_wrong_setting_is_named(text, complaint, workspace):
    with pytest.raises(InputError, match=complaint):
        settings(workspace, text)


@pytest.mark.parametrize(
    "keys",
    [
        'url = "tcp://0.0.0.0:1"',
        'url = "tcp://[::]:1"',
        'url = "tcp://:1"\ncatch_up = "tcp://0.0.0.0:2"',
    ],
)
def test_an_nng_publisher_beyond_loopback_must_be_named(keys, workspace):
    """Reading settings opens nothing."""
    entry = f'[publish.a]\ntype = "nng"\n{keys}\n'
    with pytest.raises(InputError, match=r"publish\.a.*can read.*'a' in `open_listeners`"):
        settings(workspace, '[serve]\nopen_listeners = ["b"]\n' + entry)
    assert "a" in settings(workspace, '[serve]\nopen_listeners = ["a"]\n' + entry).publishers
