"""Actions on the page's conversations view."""

from playwright.sync_api import expect

TASKS = ("emotion", "act", "sentiment")
PHONE_WIDTH = 360


def upload_csv(tab, content, file_name="upload.csv"):
    """Select a CSV file in the file input."""
    tab.locator("#chat-file").set_input_files({"name": file_name, "mimeType": "text/csv", "buffer": content.encode()})


def load_csv(tab, content, file_name="upload.csv"):
    """Upload a CSV file, and wait until its turns are shown."""
    upload_csv(tab, content, file_name)
    wait_for_table(tab, file_name)


def paste_text(tab, text):
    """Label pasted text, and wait until its turns are shown."""
    tab.get_by_label("Paste a conversation").fill(text)
    tab.get_by_role("button", name="Label it").click()
    wait_for_table(tab, "pasted text")


def wait_for_table(tab, name):
    """Wait until no file is loading, and the table `name` is shown."""
    expect(tab.locator("#chat-status progress")).to_have_count(0)
    expect(tab.locator("#review-progress")).to_contain_text(f"{name}: ")


def hold_requests(tab, part):
    """Intercept the requests for one part of the view. Return the list that their routes are appended to."""
    held_routes = []

    def handle_route(route):
        is_held = f'"part":"{part}"'.encode() in (route.request.post_data_buffer or b"")
        return held_routes.append(route) if is_held else route.fallback()

    tab.route("**/v1/page/turns", handle_route)
    return held_routes


def wait_for_route(tab, held_routes):
    """Wait until `hold_requests` has intercepted a request, and return its route."""
    for _ in range(600):
        if held_routes:
            return held_routes.pop()
        tab.wait_for_timeout(50)
    raise TimeoutError("no request was intercepted within 30 seconds")


def select_other_label(turn, task):
    """Correct the label of `task` to one that is not predicted, and return it."""
    selector = turn.get_by_label(task)
    labels = selector.locator("option").evaluate_all("options => options.map((option) => option.value)")
    label = next(label for label in labels if label not in ("", selector.input_value()))
    selector.select_option(label)
    return label


def press_keys(tab, *keys):
    """Press each key in turn."""
    for key in keys:
        tab.keyboard.press(key)
