"""The other systems that the fixtures talk to, for the script that writes them and for the tests."""

import ftplib
import hashlib
import io
import json
import os
import socket
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

import boto3
import httpx
import pyarrow as pa
from buckets import ACCESS_KEY, REGION, SECRET_KEY
from helpers import TOA5_HEADER, toa5_rows
from pyiceberg.catalog.sql import SqlCatalog
from servers import wait_for

SECRET = "invented-secret"
BOAT = "vessels.urn:mrn:imo:mmsi:211000002"
DEPTH = "environment.depth.belowTransducer"


def logger_file(rows):
    return (TOA5_HEADER + toa5_rows(0, rows)).encode()


def git(folder, *words):
    """As an invented person, whatever this machine's settings are."""
    person = ["-c", "user.name=Ada", "-c", "user.email=ada@example.org", "-c", "init.templateDir="]
    alone = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(["git", *person, *words], cwd=folder, env=alone, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def push(clone, message):
    git(clone, "add", "--all")
    git(clone, "commit", "-m", message)
    git(clone, "push", "origin", "HEAD")


def replace_in(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def post(served, path, **request):
    httpx.post(served.url + path, trust_env=False, timeout=60, **request).raise_for_status()


def append_by_ftp(port, name, data):
    def is_connected():
        try:
            return client.connect("127.0.0.1", port)
        except ConnectionRefusedError:
            return False

    with ftplib.FTP() as client:
        wait_for(is_connected, "the FTP server")
        client.login("logger", SECRET)
        client.storbinary(f"APPE {name}", io.BytesIO(data))


def _s3(endpoint):
    keys = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}
    return closing(boto3.client("s3", endpoint_url=endpoint, region_name=REGION, **keys))


def fill_bucket(endpoint, folder):
    """Makes a bucket with the folder's name and its files."""
    with _s3(endpoint) as client:
        client.create_bucket(Bucket=folder.name)
        for path in filter(os.path.isfile, folder.rglob("*")):
            key = path.relative_to(folder).as_posix()
            client.put_object(Bucket=folder.name, Key=key, Body=path.read_bytes())


def save_bucket(endpoint, folder):
    with _s3(endpoint) as client:
        for found in client.list_objects_v2(Bucket=folder.name)["Contents"]:
            (path := folder / found["Key"]).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(client.get_object(Bucket=folder.name, Key=found["Key"])["Body"].read())


@contextmanager
def iceberg_catalog(workspace, endpoint, bucket):
    """The tables' files are on S3, since Iceberg would store a folder's absolute path."""
    keys = {"s3.access-key-id": ACCESS_KEY, "s3.secret-access-key": SECRET_KEY}
    keys |= {"s3.endpoint": endpoint, "s3.region": REGION, "warehouse": f"s3://{bucket}/lake"}
    with closing(SqlCatalog("default", uri=f"sqlite:///{workspace}/catalog.db", **keys)) as catalog:
        yield catalog


def well_rows(*minutes):
    times = [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=n) for n in minutes]
    return pa.table({"at": times, "level": [float(n) for n in minutes]})


# What follows is how release 0.1.0 named things. The names depend on a port or on a file's dates,
# so a test works them out again for its own.


def readdress(release, name, keys, old, new):
    """Files a bookmark as the release would have, had the server been at the new address."""

    def purpose(text):
        return hashlib.sha256(text.encode()).hexdigest()

    text = json.dumps(keys, separators=(",", ":"))
    assert release.sql("SELECT purpose FROM bookmarks WHERE name = ?", name) == [(purpose(text),)]
    moved = purpose(text.replace(old, new))
    release.sql("UPDATE bookmarks SET purpose = ? WHERE name = ?", moved, name)
    release.move(old, new)


def file_mark(path):
    """What a folder's or an FTP collector's bookmark holds for a file that has been stored."""
    about = path.stat()
    version = (path.name, about.st_mtime_ns, about.st_ctime_ns, about.st_size)
    return hashlib.blake2b(ascii(version).encode(), digest_size=8).hexdigest()


def mqtt_session(folder, device, format, topics):
    place = (socket.gethostname(), str(folder.resolve()))
    digest = hashlib.sha256(repr((place, (device, format, sorted(topics)))).encode()).hexdigest()
    return f"upriver{digest[:16]}"
