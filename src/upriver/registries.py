"""Everything that Upriver finds by name. This is where the core meets its features.

Each entry is `module:name`, relative to this package, and is imported on first use. Without a
feature's folder and the lines here that name it, the rest of Upriver runs.
"""

# Subclasses of `Decoder`, in the order in which they are asked whether a file is theirs.
FORMATS = {
    "tob1": "decode.makers.tob1:Tob1",
    "tob3": "decode.makers.tob3:Tob3",
    "netcdf": "decode.netcdf.decoder:NetCdf",
    "rsk": "decode.makers.rbr:Rsk",
    "parquet": "decode.named_columns:Parquet",
    "weewx": "features.weather.weewx.format:Weewx",
    "sql": "decode.table_rows:TableRows",
    "xls": "decode.xls:OldWorkbook",
    "ods": "decode.ods:OpenDocument",
    "spreadsheetml": "decode.spreadsheetml:XmlWorkbook",
    "xlsx": "decode.xlsx:Workbook",
    "xle": "decode.makers.solinst:Solinst",
    "shakemap": "features.hazards.formats:ShakeMapFormat",
    "shakemap-corrected": "features.hazards.formats:HazardFormat",
    "comcat": "features.hazards.formats:ComCatFormat",
    "ash": "features.hazards.formats:AshFormat",
    "awsx": "features.weather.awsx:Awsx",
    "ecowitt": "features.weather.uploads.formats:Ecowitt",
    "wunderground": "features.weather.uploads.formats:Wunderground",
    "nmea0183": "features.marine.decode.nmea0183:Nmea0183",
    "nmea2000": "features.marine.decode.nmea2000:Nmea2000",
    "can": "features.marine.decode.can:Can",
    "modbus": "features.marine.decode.modbus:Modbus",
    "signalk": "features.marine.decode.signalk:SignalK",
    "lorawan": "decode.lorawan:LoRaWan",
    "lineprotocol": "decode.lineprotocol.decoder:LineProtocol",
    "relay": "features.relay.formats:Relay",
    "text": "decode.text_messages.decoder:TextMessages",
    "undecoded": "decode.undecoded:Undecoded",
    "flood": "features.hazards.formats:FloodFormat",
    "json": "decode.json_document:JsonDocument",
    "html": "decode.markup:WebPage",
    "jsonl": "decode.named_columns:JsonLines",
    "dia": "decode.agencies.dia:Dia",
    "ideam": "decode.agencies.ideam:Ideam",
    "toa5": "decode.makers.campbell:Toa5",
    "hobo": "decode.makers.hobo:Hobo",
    "exo": "decode.makers.exo:Exo",
    "minidot": "decode.makers.minidot:MiniDot",
    "cnv": "decode.makers.seabird:SeaBird",
    "rriv": "decode.makers.rriv:Rriv",
    "ndbc": "decode.makers.ndbc:Ndbc",
    "li8100": "decode.makers.licor:Li8100",
    "hydrolab": "decode.makers.hydrolab:HydrolabCapture",
    "weatherlink": "decode.makers.davis:WeatherLink",
    "smet": "decode.makers.smet:Smet",
    "nead": "decode.makers.smet:Nead",
    "icartt": "decode.makers.icartt:Icartt",
    "tomst": "decode.makers.tomst:Tomst",
    "minilog": "decode.makers.vemco:Minilog",
    "array": "decode.makers.campbell:MixedArrays",
    "pairs": "decode.pairs:NameValueLog",
    "paragraphs": "decode.paragraphs:Paragraphs",
    "transposed": "decode.transposed:Transposed",
    "csv": "decode.table.text:TextTable",
}

# Subclasses of `Rule`, or `Variants` of them, by a rule's `kind`.
RULE_KINDS = {
    "mask": "correct.mask:Mask",
    "warmup": "correct.warmup:Warmup",
    "counter": "correct.counter:Counter",
    "low_cutoff": "correct.low_cutoff:LowCutoff",
    "drift": "correct.drift:Drift",
    "visit": "correct.visit:VisitRule",
    "sample": "correct.visit:GrabSample",
    "grading": "correct.grades:Grading",
    "calibration": "correct.kinds:CALIBRATIONS",
    "formula": "correct.formula:FormulaRule",
    "rating": "correct.ratings.rating:Rating",
    "shift": "correct.ratings.shift:Shift",
    "gauging": "correct.ratings.gauging:Gauging",
    "offset": "correct.offset:ConstantOffset",
    "edit": "correct.edit:Edit",
    "check": "correct.kinds:CHECKS",
    "flag": "correct.verdict:Verdict",
    "qualifier": "correct.qualifier:Qualifier",
    "order": "correct.order:Order",
    "fill": "correct.fill:Fill",
    "deployment": "correct.deployment:Deployment",
    "device": "model.descriptions:DeviceRule",
    "channel": "model.descriptions:ChannelRule",
    "decode": "model.descriptions:DecodeRule",
    "clock": "model.descriptions:ClockRule",
    "approval": "model.approvals:ApprovalRule",
    "hazards": "features.hazards.rules:HazardsRule",
    "eruption": "features.hazards.rules:EruptionRule",
    "withdrawal": "features.hazards.rules:WithdrawalRule",
}

# Subclasses of `Collector`, by the scheme of an entry's `url`.
COLLECTORS = {
    "tcp": "collect.tcp:TcpCollector",
    "http": "collect.http_poll:HttpCollector",
    "https": "collect.http_poll:HttpCollector",
    "comcat+http": "features.hazards.comcat.collector:ComCatCollector",
    "comcat+https": "features.hazards.comcat.collector:ComCatCollector",
    "udp": "collect.udp:UdpCollector",
    "serial": "collect.serial_port:SerialCollector",
    "modbus+tcp": "features.marine.collect.modbus:ModbusTcpCollector",
    "modbus+rtu": "features.marine.collect.modbus:ModbusRtuCollector",
    "can": "features.marine.collect.can_bus:CanCollector",
    "mqtt": "collect.mqtt:MqttCollector",
    "mqtts": "collect.mqtt:MqttCollector",
    "relay+mqtt": "features.relay.collector:ShoreCollector",
    "relay+mqtts": "features.relay.collector:ShoreCollector",
    "nng+tcp": "features.marine.nng.collector:NngCollector",
    "upload": "features.weather.uploads.collector:UploadCollector",
    "folder": "collect.folder:FolderCollector",
    "ftp": "collect.ftp:FtpCollector",
    "ftps": "collect.ftp:FtpCollector",
    "git+ssh": "features.git.collector:GitCollector",
    "git+https": "features.git.collector:GitCollector",
    "git+file": "features.git.collector:GitCollector",
    "sqlite": "collect.tables.sql:SqlCollector",
    "mysql": "collect.tables.sql:SqlCollector",
    "mysql+pymysql": "collect.tables.sql:SqlCollector",
    "mariadb": "collect.tables.sql:SqlCollector",
    "postgresql": "collect.tables.sql:SqlCollector",
    "postgresql+psycopg": "collect.tables.sql:SqlCollector",
    "postgres": "collect.tables.sql:SqlCollector",
    "iceberg+https": "collect.tables.iceberg:IcebergCollector",
    "iceberg+http": "collect.tables.iceberg:IcebergCollector",
    "iceberg+postgresql": "collect.tables.iceberg:IcebergCollector",
    "iceberg+sqlite": "collect.tables.iceberg:IcebergCollector",
}

# Subclasses of `Publisher`, by an entry's `type`.
PUBLISHERS = {
    "git": "features.git.publish.publisher:GitPublisher",
    "iceberg": "publish.iceberg.publisher:IcebergPublisher",
    "ird": "features.hazards.inasafe.publisher:IrdPublisher",
    "nng": "features.marine.nng.publisher:NngPublisher",
    "parquet": "publish.parquet.publisher:ParquetPublisher",
    "postgresql": "publish.postgres.publisher:PostgresPublisher",
    "relay": "features.relay.publisher:RelayPublisher",
    "winddb": "features.weather.winddb.publisher:WinddbPublisher",
}

# Instances of `ExtraSchema`, by the setting of a PostgreSQL publisher that switches them on.
POSTGRES_TABLES = {
    "gosk": "features.marine.gosk_tables:GOSK_TABLES",
}

# The `Commands` that have each command, under the headings of `--help` and in its order.
COMMANDS = {
    "Everyday commands": {
        "init": "cli.ingest:commands",
        "ingest": "cli.ingest:commands",
        "series": "cli.query:commands",
        "query": "cli.query:commands",
        "plot": "cli.query:commands",
        "rules": "cli.rules:commands",
        "status": "cli.upkeep:commands",
        "serve": "cli.serve:commands",
        "demo": "features.demo.cli:commands",
    },
    "Files and history": {
        "files": "cli.files:commands",
        "conflicts": "cli.conflicts:commands",
        "trace": "cli.history:commands",
        "raw": "cli.history:commands",
        "log": "cli.history:commands",
        "diff": "cli.history:commands",
        "undo": "cli.history:commands",
    },
    "Sites and field work": {
        "stations": "cli.query:commands",
        "deployments": "cli.sites:commands",
        "visits": "cli.visits:commands",
        "rating": "cli.ratings:commands",
        "water-year": "cli.water_year:commands",
    },
    "Review and approval": {
        "suggest": "cli.review:commands",
        "review": "cli.review:commands",
        "proposals": "cli.proposals:commands",
        "approve": "cli.approving:commands",
        "reopen": "cli.approving:commands",
        "approvals": "cli.approving:commands",
        "held": "cli.approving:commands",
    },
    "Collecting and publishing": {
        "check": "cli.setting_up:commands",
        "try": "cli.setting_up:commands",
        "collect": "cli.collect:commands",
        "publish": "cli.publish:commands",
        "git": "features.git.cli:commands",
        "archive": "features.edi.cli:commands",
        "token": "cli.tokens:commands",
    },
    "Upkeep": {
        "alerts": "cli.alerts:commands",
        "backup": "cli.upkeep:commands",
        "backups": "cli.backups:commands",
        "restore": "cli.backups:commands",
        "verify": "cli.upkeep:commands",
        "run": "cli.upkeep:commands",
        "compact": "cli.upkeep:commands",
        "prune": "cli.removal:commands",
        "erase": "cli.removal:commands",
    },
    "Boats, weather and hazards": {
        "targets": "features.marine.cli:commands",
        "access": "features.marine.signalk.cli:commands",
        "winddb": "features.weather.winddb.cli:commands",
        "hazard": "features.hazards.cli:commands",
    },
}

# Routes for other programs, which are set up when the server starts: (Service) -> APIRouter.
ROUTES = [
    "web.monitoring:routes",
    "web.ingest.influx:routes",
    "web.ingest.lorawan:routes",
    "features.weather.uploads.routes:routes",
    "features.weather.winddb.routes:routes",
]

# Parts that need more of the server than routes, such as a port of their own: (HttpServer) -> None.
SERVER_PARTS = [
    "features.marine.signalk.server:add_signalk",
]

# Routes of the JSON API, which are set up on first use: (Workspaces) -> APIRouter.
API_ROUTES = [
    "web.api.series:routes",
    "web.api.problems:routes",
    "web.api.connections:routes",
    "web.api.values:routes",
    "web.api.charts:routes",
    "web.api.uploads:routes",
    "web.api.files:routes",
    "web.api.rules:routes",
    "web.api.ratings:routes",
    "web.api.visits:routes",
    "web.api.review:routes",
    "web.api.approvals:routes",
    "web.api.history:routes",
    "web.api.removal:routes",
    "web.api.backups:routes",
    "features.hazards.web.api:routes",
    "features.hazards.web.api:ash_routes",
    "features.marine.routes:routes",
]

# Pages, which are set up on first use too: (Workspaces) -> APIRouter.
PAGES = [
    "web.pages.overview:routes",
    "web.pages.connections:routes",
    "web.pages.devices:routes",
    "web.pages.files:routes",
    "web.pages.visits:routes",
    "web.pages.station:routes",
    "web.pages.review:routes",
    "web.pages.rules:routes",
    "web.pages.history:routes",
    "web.pages.maps:routes",
    "features.hazards.web.pages:routes",
    "features.marine.pages:routes",
]

# What charts show beside a series: (Snapshot, Channel, source, Span) -> `ChartLayer`s.
CHART_LAYERS = [
    "api.visits.layers:reference_layers",
    "api.ratings.layers:gauging_layers",
    "api.charts.approved:approved_layers",
]

# Instances of `PageKit`: a feature's templates, static files, filters and navigation.
PAGE_KITS = [
    "features.hazards.web.pages:KIT",
    "features.marine.pages:KIT",
]

# Work that a service does beside its store: (Service) -> None.
SERVICE_TASKS = [
    "service.monitor:add_alerts",
    "service.backups:add_backups",
    "features.hazards.background:add_task",
]

# Instances of `ProductMaker`, which turn files into other files instead of readings.
PRODUCT_MAKERS = [
    "features.hazards.products:HAZARD_PRODUCTS",
]

# Commits that `prune` must keep, besides those on record: (Snapshot) -> Citations.
CITERS = [
    "features.edi.citations:cited_by_packages",
    "features.git.citations:before_deletions",
]

# Files beside the store that backups hold: (Snapshot) -> their paths, from the workspace's folder.
ATTACHMENTS = [
    "features.edi.citations:description_file",
    "features.hazards.exposure_files:exposure_files",
]

# Words that stand for a device: (Snapshot) -> the device's name, or None.
DEVICE_ALIASES = {
    "self": "features.marine.vessels:own_vessel",
    "vessels.self": "features.marine.vessels:own_vessel",
}

# Devices that come and go, and that lists fold away: (Snapshot) -> their names.
PASSING_DEVICES = [
    "features.marine.ais_targets:ais_targets",
    "features.relay.ais_targets:relayed_targets",
]

# Devices that others only tell of, and that have no problems of ours: (Snapshot) -> their names.
VISITING_DEVICES = [
    "features.marine.ais_targets:other_ships",
]

# The kinds of problem, in the order in which they are listed: (ProblemSurvey) -> OpenProblems.
PROBLEM_KINDS = {
    "hazard": "features.hazards.problems:current_events",
    "disk": "api.problems.machinery:disk",
    "system_clock": "api.problems.system_clock:wrong_clock",
    "store": "api.problems.machinery:store",
    "settings": "api.problems.settings:unloaded_settings",
    "connection": "api.problems.machinery:connections",
    "alert": "api.alerts.failures:failing_alerts",
    "backup": "api.backups.schedule:missed_backups",
    "no_readings": "api.problems.streams:no_readings",
    "unpublished": "api.problems.machinery:unpublished",
    "refused": "api.problems.streams:refused",
    "unread": "api.problems.streams:unread",
    "threshold": "api.problems.devices:thresholds",
    "stale": "api.problems.devices:stale",
    "check": "api.problems.devices:failing_checks",
    "no_values": "api.problems.devices:dead_channels",
    "clock": "api.problems.devices:ahead",
    "conflict": "api.problems.devices:conflicts",
    "held": "api.problems.held:held",
    "proposals": "api.problems.proposals:waiting_proposals",
    "gap": "api.problems.devices:gaps",
    "skipped": "api.problems.streams:skipped",
}

# Compiled patterns for the names of the channels that an overview shows first.
HEADLINE_CHANNELS = [
    "features.marine.vessels:HEADLINE_CHANNELS",
    "features.weather.headlines:HEADLINE_CHANNELS",
]

# Further tables of `upriver.toml`, each with the subclass of `Keys` that its feature reads it as.
SETTINGS_TABLES = {
    "signalk": "features.marine.signalk.settings:SignalKSettings",
}

# Keys that name a file beside a rules file: (a rule's keys, that folder) -> the keys to store.
RULE_FILE_KEYS = {
    "dbc_file": "features.marine.dbc_files:embed_dbc",
}

# Warnings about new rules: (Rulebook, their ids, each collector's keys) -> (id, warning) pairs.
RULE_WARNINGS = [
    "features.marine.register_maps:unread_entries",
]

# Checks of the keys in a `channel` rule that only a feature reads: (the value) -> the value.
CHANNEL_KEY_CHECKS = {
    "winddb": "features.weather.winddb.capabilities:capability_or_none",
}

# Subclasses of `EmbeddedSecrets`, which remove passwords from all text before it is stored.
EMBEDDED_SECRETS = [
    "features.weather.uploads.secrets:StationSecrets",
]

# Importers of SQLite files: (Transaction, Path, Opener, Origin) -> the Record, or None to pass.
SQLITE_IMPORTERS = [
    "features.weather.weewx.archives:deliver_archive",
]

# Instances of `TablePreset`, by the `preset` of a collector that follows a table.
TABLE_PRESETS = {
    "awsxd": "features.weather.presets:AWSXD",
    "osod": "features.weather.presets:OSOD",
    "vivad": "features.weather.presets:VIVAD",
    "weewx": "features.weather.presets:WEEWX",
    "rriv": "model.table_presets:RRIV",
}

# Tuples of paths at which GET and POST need no token, since the route checks a secret of its own.
TOKENLESS_PATHS = [
    "features.weather.uploads.paths:UPLOAD_PATHS",
]

# Mappings from "METHOD PATH", where `*` is any text, to the scope that it needs, or to None.
ROUTE_SCOPES = [
    "features.marine.signalk.scopes:ROUTE_SCOPES",
]
