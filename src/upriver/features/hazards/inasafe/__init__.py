"""Works with InaSAFE Realtime's Django site (IRD), as a publisher or as its Celery worker."""
