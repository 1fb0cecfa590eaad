"""A rule can name any path as exposure, so opening one must do no more than read that file."""

import gzip
import json
import os
import zipfile

import pyogrio
import pytest
import shapely
from features.hazards.made import answer, collection, geotiff, grid_xml, quake
from standins import StandIn

from upriver import InputError

STRONG = [[7, 7], [7, 5]]
TOWN = (shapely.Point(100, 1), {"name": "Town"})


@pytest.fixture
def elsewhere(monkeypatch):
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    with StandIn() as server:
        yield server
    assert server.requests == []


def virtual_raster(source):
    return f"""<VRTDataset rasterXSize="1" rasterYSize="1">
      <Metadata><MDI key="INTERNAL_MASK_FLAGS_1">2</MDI></Metadata>
      <SRS>EPSG:4326</SRS><GeoTransform>100, 1, 0, 1, 0, -1</GeoTransform>
      <VRTRasterBand dataType="Byte" band="1"><SimpleSource>
        <SourceFilename>{source}</SourceFilename><SourceBand>1</SourceBand>
      </SimpleSource></VRTRasterBand></VRTDataset>"""


def virtual_layer(source):
    layer = f'<OGRVRTLayer name="towns"><SrcDataSource>{source}</SrcDataSource></OGRVRTLayer>'
    return f"<OGRVRTDataSource>{layer}</OGRVRTDataSource>"


def zipped(path, *members):
    with zipfile.ZipFile(path, "w") as archive:
        for member in members:
            archive.write(member, member.name)
    return path


def test_a_raster_cannot_stand_for_another_file(write):
    pointer = write(virtual_raster(write(geotiff([[9]]), "real.tif")), "people.tif")
    with pytest.raises(InputError, match="cannot be read"):
        answer(quake(STRONG), population=pointer)


@pytest.mark.parametrize("name", ["a.vrt", "a.geojson", "a.gpkg", "a.shp", "a.json.gz", "a.zip"])
def test_a_vector_file_cannot_stand_for_another(write, name):
    text = virtual_layer(write(collection(TOWN), "towns.geojson")).encode()
    pointer = write(gzip.compress(text) if name.endswith(".gz") else text, name)
    if name.endswith(".zip"):
        zipped(pointer, write(text, "a.vrt"))
    with pytest.raises(InputError, match="cannot be read"):
        answer(quake(STRONG), places=pointer)


def test_a_link_to_a_coordinate_system_is_not_followed(write, elsewhere):
    crs = {"type": "link", "properties": {"href": f"{elsewhere.url}/crs", "type": "proj4"}}
    towns = write(json.dumps(json.loads(collection(TOWN)) | {"crs": crs}), "towns.geojson")
    assert answer(quake(STRONG), places=towns)["places"]["total"] == 1
    assert pyogrio.get_gdal_config_option("GDAL_HTTP_PROXY") is None


def test_a_file_beside_a_raster_fetches_nothing(write, elsewhere):
    write(virtual_raster(f"/vsicurl/{elsewhere.url}/mask.tif"), "people.tif.msk")
    with pytest.raises(InputError, match="cannot be read"):
        answer(quake(STRONG), population=write(geotiff([[9]]), "people.tif"))


def test_a_zipped_shapefile(tmp_path):
    points = shapely.to_wkb([TOWN[0]])
    pyogrio.raw.write(str(tmp_path / "a.shp"), points, [], [], geometry_type="Point", crs="EPSG:4326")  # fmt: skip
    towns = zipped(tmp_path / "towns.zip", *tmp_path.glob("a.*"))
    assert answer(quake(STRONG), places=towns)["places"]["total"] == 1


def test_a_path_that_is_no_exposure_holds_nothing_up_and_tells_nothing(workspace, write):
    os.mkfifo(workspace.path / "endless")
    with pytest.raises(InputError, match="population"):
        workspace.add_rules({"kind": "hazards", "population": "a\0b"})
    for name in (write("hunter2", "password").as_posix(), "endless"):
        workspace.add_rules({"kind": "hazards", "population": name})
        workspace.ingest(write(grid_xml(STRONG)), "bmkg")
        [refused] = workspace.status().hazards.refused
        assert name in refused.error
        assert "exposure" not in workspace.hazard_event("quake").versions[0].lineage[1]
