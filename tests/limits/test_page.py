"""Every figure in docs/reference/limits.md is the code's."""

import re

from helpers import ROOT

from upriver.api.charts import charts, image_files
from upriver.api.conflicts import remedies
from upriver.api.export import spreadsheets
from upriver.api.ingest import cleaning, delivery, zip_files
from upriver.api.rules.importers import ioos_qc
from upriver.collect import backlog, collector, ftp, http_poll, tcp
from upriver.collect.tables import sql, table
from upriver.correct import estimating
from upriver.decode import (
    checksums,
    decoder,
    document,
    lines,
    markup,
    message_parts,
    parquet_batches,
    table_rows,
    xlsx,
)
from upriver.decode.lineprotocol import syntax
from upriver.decode.makers import solinst, tob3
from upriver.decode.netcdf import child_process, hdf5
from upriver.decode.netcdf import decoder as netcdf
from upriver.decode.table import locate, rows
from upriver.decode.text_messages import forms
from upriver.features.git import collector as git
from upriver.features.git.publish.edits import parsing
from upriver.features.hazards.analysis import (
    footprint,
    inputs,
    population,
    rasters,
    templating,
    topojson,
)
from upriver.features.marine.decode import ais, false_times, nmea2000
from upriver.features.marine.nng import collector as nng
from upriver.features.marine.nng.protocol import LARGEST_QUEUE
from upriver.features.marine.signalk import (
    access_requests,
    app_data,
    client,
    history,
    outbox,
    playback,
    stream,
    subscriptions,
    track,
    tree,
)
from upriver.features.marine.signalk import server as signalk
from upriver.features.relay import protocol as relay
from upriver.features.weather.uploads import formats as uploads
from upriver.features.weather.uploads import routes as stations
from upriver.model import documents, expressions, text, times
from upriver.model.table_rows import MOST_COLUMNS
from upriver.service import ingest_queue
from upriver.service.settings import ServeSettings
from upriver.web import workspaces
from upriver.web.access import limits
from upriver.web.api import values
from upriver.web.ingest import influx, intake

UNITS = {"": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "MB": 10**6, "million": 10**6}
SERVE = ServeSettings()

# For each row, how it starts and the figures in it.
FIGURES = {
    "A small sensor's line": [forms.LONGEST_TEXT],
    "Rows that a `fill` adds": [estimating.MOST_ABSENT_ROWS],
    "Masks that settle": [remedies.MOST_MASKS],
    "An exported workbook": [spreadsheets.MOST_CELLS],
    "gzip": [text.MOST_EXPANSION, delivery.FREE_EXPANSION],
    "A zip file": [text.MOST_EXPANSION, delivery.FREE_EXPANSION, zip_files.MOST_MEMBERS],
    "Zip files inside": [zip_files.DEEPEST],
    "A NetCDF file": [netcdf.MOST_CELLS, MOST_COLUMNS, hdf5.LARGEST_CHUNK, child_process.LONGEST_CALL],
    "The values in": [text.MOST_EXPANSION, document.FREE_EXPANSION],
    "A TOB3 frame": [tob3.LARGEST_FRAME],
    "The wait for": [false_times.TIMES_AHEAD, false_times.LINES_AHEAD],
    "A line |": [lines.LONGEST_LINE],
    "A line of a log": [cleaning.LONGEST_CLEANED_LINE],
    "Columns": [MOST_COLUMNS],
    "Channels": [MOST_COLUMNS],
    "Lines before": [locate.SURVEYED_LINES, decoder.HEAD_BYTES],
    "Lines in": [rows.MOST_LINES_IN_A_CELL],
    "Years": [times.FIRST_YEAR, times.LAST_YEAR],
    "A workbook, or a": [document.LARGEST_DOCUMENT],
    "A workbook or": [text.MOST_EXPANSION, document.FREE_EXPANSION, document.LARGEST_UNPACKED],
    "A JSON document": [markup.LARGEST_MARKUP, markup.MOST_PARTS],
    "A sheet": [xlsx.MOST_ROWS],
    "A Solinst": [solinst.MOST_TAGS, solinst.MOST_CHANNELS],
    "A Parquet": [parquet_batches.MOST_CELLS, parquet_batches.LARGEST_ROW_GROUP, parquet_batches.MOST_TEXT, parquet_batches.BATCH_ROWS],
    "A row from": [table_rows.LONGEST_ROW],
    "Nesting": [documents.DEEPEST],
    "A name in JSON": [message_parts.LONGEST_NAME],
    "An NMEA": [checksums.LONGEST_SENTENCE],
    "Unfinished AIS": [message_parts.MOST_UNFINISHED, ais.FRAGMENT_LIFE / times.SECOND],
    "Unfinished fast": [message_parts.MOST_UNFINISHED, nmea2000.PACKET_LIFE / times.SECOND],
    "A line-protocol": [lines.LONGEST_LINE, syntax.MOST_LINES_IN_A_POINT, syntax.LONGEST_SERIES_KEY],
    "A weather station's form": [uploads.MOST_FIELDS],
    "A file's size": [text.LARGEST_SETTINGS_FILE],
    "Values in": [documents.MOST_VALUES, documents.DEEPEST],
    "An ioos_qc": [ioos_qc.MOST_TESTS, ioos_qc.LONGEST_YAML],
    "An expression": [expressions.LONGEST_EXPRESSION, expressions.DEEPEST_EXPRESSION, expressions.LONGEST_WRITTEN_OUT],
    "A duration": [times.LONGEST_DURATION / (366 * times.DAY)],
    "A line or payload": [collector.LONGEST_MESSAGE],
    "Waiting in": [backlog.CAPACITY],
    "Waiting for a tick": [ingest_queue.MOST_WAITING, ingest_queue.MOST_WAITING_BYTES],
    "Waiting on disk": [ingest_queue.MOST_SPOOLED_BYTES],
    "Clients": [tcp.TcpSettings.model_fields["max_connections"].default],
    "An FTP": [ftp.FtpSettings.model_fields["max_upload"].default],
    "FTP": [ftp.MOST_SOCKETS, ftp.MOST_SESSIONS_A_HOST],
    "A polled": [http_poll.LARGEST_REPLY, http_poll.MOST_REDIRECTS],
    "A file collected": [git.LARGEST_FILE],
    "A processed": [parsing.LARGEST_FILE, MOST_COLUMNS, parsing.MOST_CELLS],
    "A statement": [sql.STATEMENT_SECONDS],
    "A database's": [table.MOST_RULE_ROWS],
    "NNG": [2 * collector.LONGEST_MESSAGE, LARGEST_QUEUE, nng.LARGEST_PAGE],
    "A relayed": [relay.LARGEST_PARCEL, relay.LARGEST_JSON],
    "URL": [limits.LONGEST_HEAD],
    "A body,": [SERVE.max_body],
    "A body of": [influx.MOST_LINES],
    "A LoRaWAN": [collector.LONGEST_MESSAGE],
    "A weather station's upload": [stations.LONGEST_UPLOAD],
    "A JSON body": [limits.LARGEST_API_JSON],
    "An upload": [SERVE.max_upload],
    "A body's pace": [limits.SLOWEST_BODY],
    "Bodies": [intake.BODIES_HELD],
    "Connections": [SERVE.max_connections],
    "API calls": [workspaces.MOST_READS, workspaces.MOST_CHANGES],
    "A page": [values.LONGEST_PAGE],
    "An answer": [workspaces.MOST_ROWS],
    "A chart": [charts.MOST_CHANNELS, charts.MOST_BUCKETS, image_files.MOST_PANELS],
    "A WebSocket": [limits.LONGEST_WEBSOCKET_MESSAGE],
    "Waiting for one client": [outbox.MOST_BYTES],
    "A client's message": [stream.LONGEST_MESSAGE],
    "A client's subscriptions": [subscriptions.MOST_SUBSCRIPTIONS, subscriptions.LONGEST_PATTERN],
    "Paths": [client.MOST_TRACKS],
    "Playbacks": [stream.MOST_PLAYBACKS, playback.FASTEST],
    "A history": [history.MOST_PATHS, history.MOST_VALUES, history.MOST_READINGS],
    "A track": [track.MOST_POINTS, history.MOST_READINGS],
    "Requests for access": [access_requests.MOST_PENDING, access_requests.MOST_FROM_ONE_ADDRESS, access_requests.LONGEST_TEXT],
    "Apps' settings": [app_data.LARGEST_DOCUMENT, app_data.MOST_DOCUMENTS],
    "Waiting requests": [signalk.MOST_WAITING_FOR_PAST, signalk.MOST_WAITING_FOR_PRESENT],
    "A path": [tree.DEEPEST_PATH],
    "A hazard file": [inputs.LARGEST_INPUT, inputs.MOST_XML_ELEMENTS, inputs.MOST_JSON_VALUES, documents.DEEPEST, topojson.MOST_POINTS],
    "A hazard raster": [rasters.MOST_CELLS, footprint.MOST_CLASS_EDGES],
    "Population": [population.MOST_WINDOW_CELLS],
    "An event's": [inputs.LONGEST_NAME],
    "A report's": [templating.MOST_SECONDS, templating.MOST_MEMORY, templating.LONGEST_REPORT],
}  # fmt: skip


def test_the_page_gives_the_figures_of_the_code():
    page, stated = (ROOT / "docs/reference/limits.md").read_text("utf_8"), {}
    for what, limit in re.findall(r"^\| (?!What \|)(.*? \|) (.*?) \|", page, re.M):
        start = next((start for start in FIGURES if what.startswith(start)), what)
        figures = re.findall(rf"(\d+(?:,\d+)*)(?: ({'|'.join(filter(None, UNITS))}))?", limit)
        stated[start] = [int(number.replace(",", "")) * UNITS[unit] for number, unit in figures]
    assert stated == FIGURES
