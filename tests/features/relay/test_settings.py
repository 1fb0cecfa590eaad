import tomllib

import pytest
from manual import blocks

from upriver.model.errors import InputError
from upriver.service.settings import Settings

RELAY = '[publish.a]\ntype = "relay"\nurl = "mqtt://127.0.0.1"\n'


def settings(workspace, text):
    (workspace.path / "upriver.toml").write_text(text)
    return Settings(workspace.path)


def test_the_manual_has_valid_examples(workspace):
    text = "".join(blocks("relay.md", "toml"))
    publishers = settings(workspace, text).publishers
    assert publishers.keys() == tomllib.loads(text)["publish"].keys()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (RELAY, "needs `vessel`"),
        (RELAY + 'vessel = "a/b"', "`vessel`: it takes up to 64"),
        (RELAY + 'vessel = "a"\ntopic = "fleet/#"', "`topic`: it must be a topic without"),
    ],
)
def test_a_wrong_setting_is_named(text, complaint, workspace):
    with pytest.raises(InputError, match=complaint):
        settings(workspace, text)
