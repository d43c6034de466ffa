"""Cache the hub's metadata responses, which every model load would request again."""

import huggingface_hub

RESPONSE_CACHE = {}


def cache_hub_requests():
    """huggingface_hub 0.x uses `requests` and later versions `httpx2`. Both have `request`."""
    session_class = type(huggingface_hub.get_session())
    send_request = session_class.request

    def send_cached_request(session, method, url, **options):
        if options.get("stream") or not str(url).startswith(huggingface_hub.constants.ENDPOINT):
            return send_request(session, method, url, **options)
        key = method, str(url), str(options.get("params"))
        if key not in RESPONSE_CACHE or RESPONSE_CACHE[key].status_code > 404:
            RESPONSE_CACHE[key] = send_request(session, method, url, **options)
        return RESPONSE_CACHE[key]

    session_class.request = send_cached_request
