import example_data
import numpy as np
import pytest
import xarray as xr
from oracles import assert_exact, assert_same, blobs

import dkselect
from dkselect import InputError, select_k

pytestmark = pytest.mark.filterwarnings(
    "ignore::zarr.errors.ZarrUserWarning", "ignore:The data type"
)


@pytest.fixture
def scene():
    return example_data.scene(np.random.default_rng(0))


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("encoding", [{}, {"dtype": "f4", "scale_factor": 2.0, "_FillValue": -9.0}])
def test_a_raster_is_decoded_and_its_labels_are_a_map(scene, zarr_format, encoding):
    scene["reflectance"].encoding |= encoding
    scene.to_zarr("s.zarr", zarr_format=zarr_format)
    data = {"path": "s.zarr", "features": "band"}
    selection = dkselect.run({"data": data, "k": "2..8", "output": {"labels": "recommended"}})
    assert (selection.recommended, selection.n_dropped) == (5, 240 * 70)
    assert selection.feature_names == ("blue", "green", "red", "nir")

    written = xr.open_zarr("results/labels.zarr", decode_coords="all")["labels"]
    xr.testing.assert_identical(written.coords, scene["reflectance"][0].drop_vars("band").coords)
    assert (written.dtype, written.encoding["grid_mapping"]) == (np.int32, "spatial_ref")
    assert (written[:, :70] == -1).all()
    np.testing.assert_array_equal(written, selection.predict("s.zarr/reflectance"))
    decoded = xr.open_zarr("s.zarr")["reflectance"][..., 70:]
    rows = decoded.values.reshape(4, -1).T
    assert_exact(selection, rows, lambda k: selection.predict(decoded, k).values.ravel(), 1e-5)


def test_the_order_of_dimensions_and_chunks_do_not_matter(scene):
    cube = scene["reflectance"].drop_encoding()
    expected = select_k(cube.values.reshape(4, -1).T)
    assert_same(select_k(cube.chunk(x=41, y=100, band=3), features="band"), expected)
    assert_same(select_k(cube.transpose("y", "band", "x").values, features=1), expected)
    bands = cube.to_dataset("band").assign(red=cube.sel(band="red", drop=True).T)
    bands.chunk(x=100, y=50).to_zarr("bands.zarr")
    assert_same(select_k("bands.zarr", features=["blue", "green", "red", "nir"]), expected)
    assert_same(select_k(bands, array=["blue", "green", "red", "nir"]), expected)


def test_features_are_matched_by_name(scene):
    cube = scene["reflectance"]
    selection = select_k(cube, features="band", scale="standard")
    labels = selection.predict(cube)
    assert labels.dims == ("y", "x")
    xr.testing.assert_identical(selection.predict(cube.isel(band=[2, 0, 3, 1])), labels)
    with pytest.raises(InputError, match=r"lacks \[nir\] and adds \[swir\]"):
        selection.predict(cube.assign_coords(band=["blue", "green", "red", "swir"]))
    with pytest.raises(InputError, match="has 3 features, but the model has 4"):
        selection.predict(np.ones((5, 3)))


def test_weights_from_another_variable(scene):
    scene["area"] = (("x", "y"), np.broadcast_to(np.arange(240.0), (300, 240)))
    selection = select_k(scene, [5], features="band", weights="area")
    assert selection.sizes(1) == [230 * np.arange(240).sum()]


def test_the_dimensions_are_listed_where_the_features_are_not_named(scene):
    with pytest.raises(InputError, match=r"band \(4\), y \(240\), x \(300\).*features=band"):
        select_k(scene)
    with pytest.raises(InputError, match="Did you mean band"):
        select_k(scene, features="bands")
    with pytest.raises(InputError, match="Say which hold the features"):
        select_k(scene.isel(band=0))


def test_a_plain_array_is_decoded_too(store):
    packed = (blobs() * 100).astype("i2")
    packed[:10] = -9999
    path = store(packed, attributes={"scale_factor": 0.01, "add_offset": 1e7, "_FillValue": -9999})
    assert_same(select_k(path), select_k(packed[10:] * 0.01 + 1e7))


def test_the_nodata_attribute_of_raster_tools(scene):
    cube = (scene["reflectance"].fillna(0) * 1e4).astype("i2").assign_attrs(nodata=0)
    cube.to_dataset().to_zarr("s.zarr")
    expected = int((cube == 0).any("band").sum())
    for given in (cube, "s.zarr", xr.open_zarr("s.zarr")):
        assert select_k(given, [3], features="band").n_dropped == expected
    assert "missing_value" not in cube.attrs


def test_weights_on_other_coordinates_are_refused(scene):
    weights = xr.ones_like(scene["reflectance"][0]).sortby("y")
    with pytest.raises(InputError, match="different y coordinates"):
        select_k(scene, features="band", sample_weight=weights)
