"""The record of cited commits."""

import pytest

from upriver.model.commits import Citation
from upriver.workspace import engine_of


def test_a_name_cites_one_commit_until_it_is_removed(workspace):
    citations = engine_of(workspace).citations
    citations.add("archive", "edi.1.1", 1)
    citations.add("archive", "edi.1.1", 2)
    assert citations.all() == [Citation("archive", "edi.1.1", 2)]
    citations.remove("archive", "edi.1.1")
    assert citations.all() == []


def test_a_citation_is_undone_with_its_transaction(workspace):
    engine = engine_of(workspace)
    with pytest.raises(ZeroDivisionError), engine.transaction("approve") as transaction:
        engine.citations.add("approval", "7", transaction.id)
        raise ZeroDivisionError
    assert engine.citations.all() == []
