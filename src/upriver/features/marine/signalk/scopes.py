"""The Signal K routes that need another scope than their method would."""

from upriver.model.tokens import READ

ROUTE_SCOPES = {
    # A client must find the server, and how to sign in, before it has a token.
    "GET /signalk": None,
    "GET /signalk/": None,
    "GET /skServer/loginStatus": None,
    "POST /signalk/v1/auth/login": None,
    "PUT /signalk/v1/auth/logout": None,
    "POST /signalk/v1/access/requests": None,
    "GET /signalk/v1/requests/*": None,
    "POST /signalk/v1/applicationData/user/*": READ,
}
