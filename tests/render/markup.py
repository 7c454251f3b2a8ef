"""Reading HTML as a person sees it."""

from html.parser import HTMLParser


class _Reader(HTMLParser):
    def __init__(self, unfold):
        super().__init__()
        self.unfold, self.text = unfold, ""
        # For each `details` that the parser is in, whether it is hiding what comes now.
        self.hiding = []

    def handle_starttag(self, tag, attributes):
        if tag == "details":
            self.hiding.append([self.unfold or "open" in dict(attributes), False])
        self.text += "\n" if tag in ("div", "tr", "pre") else " " if tag == "td" else ""

    def handle_endtag(self, tag):
        if tag == "summary":
            self.hiding[-1][1] = not self.hiding[-1][0]
        elif tag == "details":
            self.hiding.pop()

    def handle_data(self, data):
        if not any(hides for _, hides in self.hiding):
            self.text += data


def in_view(html, unfold=False):
    """The text outside closed folds, or with `unfold` all of it."""
    reader = _Reader(unfold)
    reader.feed(html)
    return reader.text
