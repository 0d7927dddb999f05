"""The server side of the page's conversations view. Its responses are internal to the page, and can change with it."""
