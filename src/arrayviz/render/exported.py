"""Keeps tags and base64 out of sight in JupyterLab's sanitised HTML export.

That export drops inline styles, keeps classes, and prints as text every element that it does not
allow, `img`, `details` and `summary` among them. So these sit inside an element that a class of
the export's own style sheet hides. Wherever inline styles are kept, one of them undoes the class;
where classes mean nothing, as on GitHub, nothing is hidden.
"""

# Of all that the style sheet has, these do the least besides.
_REMOVED = "jp-FileSize-hidden"
_INVISIBLE = "jp-DirListing-checkboxWrapper"
_VISIBLE = f"{_INVISIBLE} jp-mod-visible"
_ON_OWN_LINE = "jp-InputGroup"
_DISPLAYS = {"div": "block", "span": "inline", "tr": "table-row"}


def omit(content: str, tag: str = "div", style: str = "min-width:0") -> str:
    """An element that is left out of a sanitised export."""
    return f'<{tag} class="{_REMOVED}" style="display:{_DISPLAYS[tag]};{style}">{content}</{tag}>'


def fold(title: str, body: str, is_open: bool, in_export: bool, title_style: str = "") -> str:
    """A `details` element. A sanitised export shows its title, and its body if `in_export`."""
    body = f'<div class="{_VISIBLE}" style="padding:0">{body}</div>' if in_export else omit(body)
    return (
        f'<div class="{_INVISIBLE}" style="visibility:visible;padding:0">'
        f'<details{" open" * is_open}><summary style="cursor:pointer{title_style}">'
        f'<span class="{_VISIBLE} {_ON_OWN_LINE}" style="display:inline;padding:0">{title}</span>'
        "</summary>"
        f"{body}</details></div>"
    )
