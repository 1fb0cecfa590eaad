"""Files that are whole or absent. tests/power/ has what a power cut leaves of them."""

from upriver.model.files import replacing


def test_two_writers_of_one_file_do_not_mix(tmp_path):
    path = tmp_path / "out.csv"
    with replacing(path) as (slow, _), slow.open("w", buffering=1) as file:
        file.write("the slow one\n")
        with replacing(path) as (quick, _):
            quick.write_text("quick\n")
        file.write("goes on\n")
        assert path.read_text() == "quick\n"
    assert path.read_text() == "the slow one\ngoes on\n"
    assert [*tmp_path.iterdir()] == [path]
