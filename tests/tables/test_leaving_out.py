import pytest

import stemwise as sw


def test_stems_without_some_trees_list_them_as_set_aside():
    stems = sw.example_stems(10)
    first = stems.table["tree"][0]
    fewer = stems.without([first])
    assert first not in fewer.table["tree"]
    assert fewer.set_aside["row"].to_list() == stems.table.filter(tree=first)["row"].to_list()
    with pytest.raises(sw.StemwiseError, match="Unknown tree"):
        stems.without(["nobody"])
    with pytest.raises(sw.StemwiseError, match="Every tree"):
        stems.without(stems.table["tree"].to_list())
