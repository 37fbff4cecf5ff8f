"""save, load, pickle, copy and joblib."""

import copy
import io
import json
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import dimfold
from dimfold import PCA
from helpers import decaying, every_model, fitted_state, linux_only, output_of


def through_file(model, folder):
    model.save(folder / "model.npz")
    return dimfold.load(folder / "model.npz")


def through_joblib(model, folder):
    joblib.dump(model, folder / "model.joblib")
    return joblib.load(folder / "model.joblib", mmap_mode="r")


COPIES = {
    "pickle": lambda model, _: pickle.loads(pickle.dumps(model)),
    "copy": lambda model, _: copy.copy(model),
    "deepcopy": lambda model, _: copy.deepcopy(model),
    "joblib": through_joblib,
}


@pytest.fixture
def saved(tmp_path):
    PCA(3, whiten=True).fit(decaying()).save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def read(path):
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    return json.loads(arrays.pop("header").item()), arrays


def write(path, header, arrays):
    np.savez(path, header=np.array(json.dumps(header)), **arrays)


@every_model
@pytest.mark.parametrize("duplicate", [through_file, *COPIES.values()], ids=["save", *COPIES])
def test_round_trip_keeps_every_bit(make, duplicate, dtype, tmp_path):
    X = decaying(dtype=dtype)
    model = make().fit(X)
    Z = model.transform(X)
    twin = duplicate(model, tmp_path)
    assert type(twin) is type(model)
    assert twin.get_params() == model.get_params()
    assert fitted_state(twin) == fitted_state(model)
    assert_array_equal(twin.transform(X), Z)
    assert_array_equal(twin.inverse_transform(Z), model.inverse_transform(Z))


@pytest.mark.parametrize("how", COPIES)
@pytest.mark.parametrize("options", [{}, {"normalize": True}, {"weights": "float16"}], ids=str)
def test_projector_round_trip(how, options, dtype, tmp_path):
    X = decaying(dtype=dtype)
    project = PCA(3, whiten=True).fit(X).projector(**options)
    twin, Z = COPIES[how](project, tmp_path), project(X)
    assert_array_equal(twin(X), Z)
    assert_array_equal(twin.inverse(Z), project.inverse(Z))


@every_model
def test_unfitted_model_pickles(make):
    assert pickle.loads(pickle.dumps(make())).get_params() == make().get_params()


def test_column_names_survive(tmp_path):
    frame = pd.DataFrame(decaying(30, 3), columns=["größe", "a b", "c"])
    model = through_file(PCA(2).fit(frame), tmp_path)
    assert list(model.feature_names_in_) == list(frame.columns)


def test_numpy_scalars_and_large_seeds_survive(tmp_path):
    model = dimfold.GaussianRandomProjection(np.int64(3), random_state=2**64 - 1).fit(decaying())
    twin = through_file(model, tmp_path)
    assert (twin.n_components, twin.seed_) == (3, 2**64 - 1)


def test_file_holds_a_header_and_plain_arrays(saved):
    header, arrays = read(saved)
    assert (header["format"], header["class"]) == (1, "PCA")
    assert header["params"]["n_components"] == header["attributes"]["n_components_"] == 3
    assert_array_equal(arrays["components_"], dimfold.load(saved).components_)
    write(saved, header, arrays)  # so the tests below fail only through what they change
    assert dimfold.load(saved).n_components_ == 3


@pytest.mark.parametrize("as_path", [str, lambda path: path], ids=["str", "Path"])
def test_save_replaces_exactly_the_given_path(as_path, tmp_path):
    for k in 2, 4:
        PCA(k).fit(decaying()).save(as_path(tmp_path / "model"))
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert dimfold.load(as_path(tmp_path / "model")).n_components_ == 4


@linux_only
def test_failed_save_leaves_the_old_file(saved):
    code = """
        import resource, sys, dimfold, helpers
        model = dimfold.PCA().fit(helpers.noise(200, 100))
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        try:
            model.save(sys.argv[1])
        except OSError:
            print("failed")
    """
    before = saved.read_bytes()
    assert output_of(code, saved) == "failed"
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_newer_format_is_named(saved):
    header, arrays = read(saved)
    write(saved, {**header, "format": 937}, arrays)
    with pytest.raises(ValueError, match="937"):
        dimfold.load(saved)


EDITS = {
    "unknown_class": lambda h, a: h.update({"class": "Unknown"}),
    "not_a_model_class": lambda h, a: h.update({"class": "load"}),
    "no_format": lambda h, a: h.pop("format"),
    "params_not_a_mapping": lambda h, a: h.update(params=[1]),
    "unknown_param": lambda h, a: h["params"].update(colour="red"),
    "wrong_count": lambda h, a: h["attributes"].update(n_features_in_=21),
    "no_components": lambda h, a: a.pop("components_"),
    "no_mean": lambda h, a: a.pop("mean_"),
    "short_mean": lambda h, a: a.update(mean_=a["mean_"][:-1]),
    "short_variances": lambda h, a: a.update(explained_variance_=a["explained_variance_"][:-1]),
    "narrow_components": lambda h, a: a.update(components_=a["components_"][:, :-1]),
    "flat_components": lambda h, a: a.update(components_=a["components_"].ravel()),
    "nan_components": lambda h, a: a.update(components_=a["components_"] * np.nan),
    "text_components": lambda h, a: a.update(components_=a["components_"].astype(str)),
    "pickled_components": lambda h, a: a.update(components_=a["components_"].astype(object)),
}


@pytest.mark.parametrize("edit", EDITS)
def test_inconsistent_file_is_refused(saved, edit):
    header, arrays = read(saved)
    EDITS[edit](header, arrays)
    write(saved, header, arrays)
    with pytest.raises(ValueError):
        dimfold.load(saved)


def written(save, *args, **arrays):
    buffer = io.BytesIO()
    save(buffer, *args, **arrays)
    return buffer.getvalue()


def flip_a_component_bit(data):
    at = data.index(read(io.BytesIO(data))[1]["components_"].tobytes("A"))
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


DAMAGE = {
    "empty": lambda data: b"",
    "text": lambda data: b"not a model",
    "cut_in_half": lambda data: data[: len(data) // 2],
    "cut_at_the_end": lambda data: data[:-10],
    "flipped_bit": flip_a_component_bit,
    "npy": lambda data: written(np.save, np.eye(3)),
    "no_header": lambda data: written(np.savez, x=np.eye(3)),
    "header_not_json": lambda data: written(np.savez, header=np.array("{")),
    "header_not_a_mapping": lambda data: written(np.savez, header=np.array("[1]")),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_file_is_refused(saved, damage):
    saved.write_bytes(DAMAGE[damage](saved.read_bytes()))
    with pytest.raises(ValueError):
        dimfold.load(saved)


def test_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError):
        dimfold.load(tmp_path / "absent.npz")
