"""Which collector serves which URL. A new transport is one module and one line here."""

import re
from typing import Any

from upriver.clients import databases
from upriver.collect.collector import Collector
from upriver.model.errors import InputError, nearest
from upriver.model.registry import Registry

_OWN = {
    "tcp": "tcp:TcpCollector",
    "http": "http_poll:HttpCollector",
    "https": "http_poll:HttpCollector",
    "udp": "udp:UdpCollector",
    "serial": "serial_port:SerialCollector",
    "modbus+tcp": "modbus:ModbusTcpCollector",
    "modbus+rtu": "modbus:ModbusRtuCollector",
    "can": "can_bus:CanCollector",
    "mqtt": "mqtt:MqttCollector",
    "mqtts": "mqtt:MqttCollector",
    "relay+mqtt": "relay:ShoreCollector",
    "relay+mqtts": "relay:ShoreCollector",
    "nng+tcp": "nng:NngCollector",
    "upload": "upload:UploadCollector",
    "folder": "folder:FolderCollector",
    "ftp": "ftp:FtpCollector",
    "ftps": "ftp:FtpCollector",
    "git+ssh": "git:GitCollector",
    "git+https": "git:GitCollector",
    "git+file": "git:GitCollector",
    **dict.fromkeys(databases.SCHEMES, "tables.sql:SqlCollector"),
    **dict.fromkeys(
        (f"iceberg+{catalog}" for catalog in ("https", "http", "postgresql", "sqlite")),
        "tables.iceberg:IcebergCollector",
    ),
}
TRANSPORTS = Registry[type[Collector[Any]]](None, _OWN, "upriver.collect")


def collector_for(url: str) -> type[Collector[Any]]:
    url = re.sub(r"^(?=[\w.-]+@[\w.-]+:)", "git+ssh://", url)  # as in git@example.org:lake.git
    known = f"; the schemes are {', '.join(TRANSPORTS)}"
    if not (start := re.match(r"([a-z][a-z0-9+._-]*)://", url.lower())):
        raise InputError(f"`url` must start with a scheme, as in tcp://127.0.0.1:10110{known}")
    scheme = start[1]
    if scheme not in TRANSPORTS:
        raise InputError(
            f"`url` has the unknown scheme {scheme!r}{nearest(scheme, TRANSPORTS)}{known}"
        )
    return TRANSPORTS[scheme]
