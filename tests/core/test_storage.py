import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, strategies as st

from omics import InputError
from omics.core.storage import MAX_JSON_BYTES, load_model, save_state


@pytest.fixture
def folder(tmp_path):
    save_state(tmp_path, "toy", {"weights": [np.eye(2, dtype="f4")], "k": np.int64(3)})
    return tmp_path


def test_round_trip(folder):
    state = load_model(folder, "toy", dict)
    assert state["k"] == 3
    np.testing.assert_array_equal(state["weights"][0], np.eye(2, dtype="f4"), strict=True)


@pytest.fixture
def rewrite(monkeypatch):
    """rewrite(folder, key=value) edits the description as one would who also knows to renew its digest."""

    def edit(folder, **changes):
        saved = json.loads((folder / "model.json").read_text())
        monkeypatch.setattr("omics.core.storage._digest", lambda *_: saved["sha256"])
        (folder / "model.json").write_text(json.dumps(saved | changes))

    return edit


def test_a_pickle_is_never_loaded(folder, rewrite):
    rewrite(folder)
    np.savez(folder / "arrays.npz", a0=np.array([{}], dtype=object))
    with pytest.raises(InputError, match="damaged"):
        load_model(folder, "toy", dict)


def test_other_kinds_later_formats_and_damage_are_named(folder):
    with pytest.raises(InputError, match="holds a toy model"):
        load_model(folder, "prognosis", dict)
    saved = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(saved | {"format_version": 99}))
    with pytest.raises(InputError, match="later release"):
        load_model(folder, "toy", dict)
    (folder / "model.json").write_text(json.dumps(saved))
    (folder / "arrays.npz").write_bytes((folder / "arrays.npz").read_bytes()[:100])
    with pytest.raises(InputError, match="damaged"):
        load_model(folder, "toy", dict)


def test_an_edit_is_noticed_and_other_line_ends_are_not(folder):
    text = (folder / "model.json").read_text()
    (folder / "model.json").write_text(text, newline="\r\n")
    assert load_model(folder, "toy", dict)["k"] == 3
    (folder / "model.json").write_text(text.replace('"k": 3', '"k": 4'))
    with pytest.raises(InputError, match="changed since it was saved"):
        load_model(folder, "toy", dict)


@pytest.mark.parametrize(("dtype", "shape"), [("<f8", (10**13,)), ("<U0", (10**12,)), ("<f8", (10**12, 0))])
def test_a_header_cannot_claim_memory(folder, rewrite, dtype, shape):
    rewrite(folder)
    np.lib.format.write_array_header_1_0(
        header := io.BytesIO(), {"descr": dtype, "fortran_order": False, "shape": shape}
    )
    with zipfile.ZipFile(folder / "arrays.npz", "w") as archive:
        archive.writestr("a0.npy", header.getvalue())
    with pytest.raises(InputError, match="damaged"):
        load_model(folder, "toy", dict)


def test_small_files_cannot_grow_in_memory(folder, rewrite):
    rewrite(folder, state={"weights": [{"$array": "a0"}] * 2})
    with pytest.raises(InputError, match="damaged"):
        load_model(folder, "toy", dict)
    np.savez_compressed(folder / "arrays.npz", a0=np.zeros(10**5))
    with pytest.raises(InputError, match="larger than their file"):
        load_model(folder, "toy", dict)
    for text, message in {"[" * 10**5: "damaged", " " * (MAX_JSON_BYTES + 1): "larger than"}.items():
        (folder / "model.json").write_text(text)
        with pytest.raises(InputError, match=message):
            load_model(folder, "toy", dict)


@given(st.sampled_from(["model.json", "arrays.npz"]), st.floats(0, 0.99), st.binary(max_size=3), st.booleans())
def test_any_damage_is_refused_or_harmless(tmp_path_factory, name, place, noise, cut):
    folder = tmp_path_factory.mktemp("model")
    save_state(folder, "toy", {"weights": np.arange(9), "k": 3})
    data = (folder / name).read_bytes()
    at = int(place * len(data))
    (folder / name).write_bytes(data[:at] + noise + (b"" if cut else data[at + len(noise) :]))
    try:
        state = load_model(folder, "toy", dict)
    except InputError:
        return
    assert (state["weights"].tolist(), state["k"]) == ([*range(9)], 3)


def test_a_folders_own_model_comes_before_that_of_an_earlier_run(folder):
    save_state(folder / "model", "toy", {"k": 1})
    assert load_model(folder, "toy", dict)["k"] == 3
