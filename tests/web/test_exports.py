"""`/api/v1/values` gives the exports that the command line and Python give."""

import io
import json

import pyarrow.parquet as pq
import xarray
from helpers import table

CHECK = {"kind": "check", "test": "gross_range", "fail_span": [-5, 40]}


def test_every_format_carries_the_description(local, tmp_path):
    local.http.post("/api/v1/uploads", files={"files": ("a.csv", table([10, 85]))}, data={"device": "exported"})  # fmt: skip
    local.http.post("/api/v1/rules", json=[CHECK | {"device": "exported"}])

    def get(**parameters):
        return local.http.get("/api/v1/values", params={"device": "exported"} | parameters)

    described = get(metadata=True, drop_failed=True).json()
    assert [row["value"] for row in described["rows"]] == [10, None]
    about = get(metadata=True).json()["metadata"]
    assert f"# series: {json.dumps(about['series'][0])}\n" in get(format="csv", metadata=True).text
    assert json.loads(pq.read_schema(io.BytesIO(get(format="parquet", limit=1).content)).metadata[b"upriver"]) == about  # fmt: skip

    (path := tmp_path / "values.nc").write_bytes((reply := get(format="netcdf")).content)
    found = xarray.load_dataset(path)
    assert json.loads(found.upriver) == about and found.x_flag.values.tolist() == [1, 4]
    assert reply.headers["Upriver-Commit"] == str(about["commit"])
    assert get(format="netcdf", limit=1).status_code == 400
    assert get(format="netcdf", channel="none").status_code == 404
