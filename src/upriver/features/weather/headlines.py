"""The channels that say most about a weather station, as its programs name them."""

import re

HEADLINE_CHANNELS = re.compile(
    r"^(outTemp|windSpeed|barometer|tempf|windspeedmph|baromrelin|wind_avg|temp_avg)$"
)
