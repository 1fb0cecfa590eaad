"""The paths that stations upload to. They can send no token, so the route checks their secret."""

WUNDERGROUND_PATHS = ("/weatherstation/updateweatherstation.php",)
ECOWITT_PATHS = ("/data/report", "/data/report/")
UPLOAD_PATHS = (*WUNDERGROUND_PATHS, *ECOWITT_PATHS)
