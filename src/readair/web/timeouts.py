"""The server's timeouts, which docs/serving.md lists."""

# From a new connection, or from the first byte of a later request, to the end of the headers.
HEADER_SECONDS = 10
# From the end of the headers to the end of the body.
BODY_SECONDS = 120
# From the first to the last byte of a response.
RESPONSE_SECONDS = 120
# From the end of a response to the first byte of the next request.
IDLE_SECONDS = 5
# From Ctrl-C or SIGTERM to the cancellation of the requests in progress.
SHUTDOWN_SECONDS = 20
# From the end of the shutdown to the exit of `readair serve`. Kubernetes allows 30 seconds for both by default.
EXIT_SECONDS = 5
