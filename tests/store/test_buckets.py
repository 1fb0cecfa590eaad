import pytest

from upriver.clients.buckets import BucketError, BucketKeys
from upriver.model.errors import InputError, NotFoundError
from upriver.model.keys import parse_keys


@pytest.fixture(params=["folder", "s3"])
def bucket(request, tmp_path):
    if request.param == "folder":
        return BucketKeys(url="far/away").open(tmp_path)
    return request.getfixturevalue("s3").open("far/away")


def test_a_folder_and_s3_behave_alike(bucket):
    assert list(bucket.names()) == []
    names = ["a/b/one", "a/Río 2%3A=+.parquet", "ab"]
    for name in names:
        bucket.put(name, name.encode())
    assert sorted(bucket.names()) == sorted(names)
    assert sorted(bucket.names("a")) == sorted(names[:2])
    assert [bucket.get(name).decode() for name in names] == names
    bucket.delete("ab")
    bucket.delete("ab")
    assert bucket.exists("a/b/one") and not bucket.exists("ab")
    with pytest.raises(NotFoundError, match="no ab in"):
        bucket.get("ab")


def test_an_outage_and_a_missing_bucket_are_told_from_a_missing_file(s3, tmp_path):
    (bucket := s3.open()).put("one", b"1")
    with s3.down(), pytest.raises(BucketError, match=f"{s3.endpoint} does not answer"):
        bucket.get("one")
    assert bucket.get("one") == b"1"
    absent = BucketKeys(**s3.keys() | {"url": "s3://absent"}).open(tmp_path)
    for action in (lambda: absent.get("one"), lambda: absent.put("one", b"1")):
        with pytest.raises(BucketError, match="no such bucket"):
            action()


def test_keys_come_from_the_usual_variables_or_are_asked_for(s3, tmp_path, monkeypatch):
    keys = BucketKeys(url=s3.url, endpoint=s3.endpoint, region=s3.region)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID", raising=False)
    with pytest.raises(InputError, match="AWS_ACCESS_KEY_ID"):
        keys.access(tmp_path)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", s3.access_key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", s3.secret_key)
    keys.open(tmp_path).put("one", b"1")
    assert s3.open().get("one") == b"1"
    assert s3.secret_key not in repr(keys.access(tmp_path))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"url": "gs://bucket"}, "a folder, or s3://"),
        ({"url": "s3://"}, "s3://BUCKET"),
        ({"url": "s3://bucket/a/../b"}, "s3://BUCKET"),
        ({"url": "s3://key:hunter2@bucket"}, "must not hold a user name"),
        ({"url": "s3://bucket", "endpoint": "minio:9000"}, "https://HOST"),
        ({"url": "s3://bucket", "endpoint": "http://minio.invalid"}, "not encrypted"),
        ({"url": "s3://bucket", "access_key": {"env": "A"}}, "go together"),
        ({"url": "s3://bucket", "secret_key": "hunter2"}, "say where the secret is"),
    ],
)
def test_faulty_keys_are_refused(keys, message):
    with pytest.raises(InputError, match=message) as refusal:
        parse_keys(BucketKeys, keys, "it")
    assert "hunter2" not in str(refusal.value)
