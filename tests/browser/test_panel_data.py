"""Tables, labelled arrays, files and comparisons in the panel."""

import base64
import io
import json

import numpy as np
from astropy.wcs import WCS
from PIL import Image
from playwright.sync_api import expect

from tests.browser.panel import LOAD

MARKUP = "<img src=x onerror=alert(1)>"
HEADER = {
    "CTYPE1": "RA---TAN",
    "CRVAL1": 83.8,
    "CRPIX1": 20,
    "CDELT1": -0.01,
    "CTYPE2": "DEC--TAN",
    "CRVAL2": -5.4,
    "CRPIX2": 20,
    "CDELT2": 0.01,
}
LABELLED = f"""import astropy.units as u, xarray as xr
from astropy.io import fits
from astropy.table import QTable
hdu = fits.ImageHDU(np.arange(1600.0).reshape(40, 40), fits.Header({HEADER}))
stars = QTable({{"name": ["Vega", "=1+1"], "flux": [0.1, np.nan] * u.Jy}})
coords = {{"site": ["Oslo", {MARKUP!r}], "lat": ("lat", [-10.0, 0, 10], {{"units": "deg"}})}}
ds = xr.Dataset({{"t2m": (("site", "lat", "x"), np.arange(24.0).reshape(2, 3, 4))}}, coords)
ds.t2m.attrs["units"] = "K"
"""


def brightness_down_the_middle(canvas):
    png = base64.b64decode(canvas.evaluate("canvas => canvas.toDataURL()").partition(",")[2])
    pixels = np.array(Image.open(io.BytesIO(png)), int)
    height, width, _ = pixels.shape
    return pixels[[height // 2 - 60, height // 2 + 60], width // 2, :3].sum(axis=1)


def test_coordinates_the_sky_and_a_table(panel):
    viewer, readout, page = panel.viewer, panel.readout, panel.page
    places = viewer.locator(".av-places[data-stale=false]")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    panel.start(LOAD + LABELLED)
    panel.expect_rows("ds", "hdu", "stars")

    panel.row("ds").dblclick()
    expect(panel.row("ds.t2m")).to_contain_text("(site: 2, lat: 3, x: 4)")
    panel.view("ds.t2m")
    panel.click("Max")
    expect(readout).to_have_text("ds.t2m[1, 2, 3] = 23 K")
    expect(places).to_have_text(f"site {MARKUP} · lat 10 deg")
    viewer.get_by_label("Axis 0", exact=True).press("Home")
    expect(viewer.locator(".av-slider")).to_have_text("siteOslo")
    expect(places).to_have_text("site Oslo · lat 10 deg")

    panel.close_viewer("ds.t2m")
    panel.view("hdu")
    canvas = viewer.get_by_label("Heat map.")
    # The values rise with the row, and the colour map gets brighter with them.
    panel.lab.wait_for(lambda: bool(np.diff(brightness_down_the_middle(canvas))[0] < 0), True)
    box = canvas.bounding_box()
    canvas.hover(position={"x": box["width"] / 2, "y": box["height"] / 2 + 60})
    expect(readout).to_contain_text("hdu[")
    row, column = json.loads(readout.inner_text().removeprefix("hdu").partition(" = ")[0])
    assert row < 20
    sky = WCS(HEADER).pixel_to_world(column, row)
    ra = sky.ra.to_string("hourangle", sep=":", precision=3, pad=True)
    dec = sky.dec.to_string(sep=":", precision=2, pad=True)
    expect(places).to_have_text(f"RA {ra} Dec {dec} (ICRS)")

    panel.close_viewer("hdu")
    panel.view("stars")
    panel.click("Next NaN")
    expect(readout).to_have_text('stars[1, "flux"] = nan Jy')
    viewer.locator(".lm-DataGrid-viewport").focus()
    for key in ("Shift+ArrowUp", "Shift+ArrowLeft"):
        page.keyboard.press(key)
    assert panel.copied() == "name\tflux [Jy]\n'Vega'\t0.1\n'=1+1'\tnan"


def test_lazy_data_is_read_on_request_and_can_be_stopped(panel):
    node, card = panel.node, panel.node.get_by_label("Card", exact=True)
    panel.start(
        LOAD + "import h5py\nfile = h5py.File('a.h5', 'w', driver='core', backing_store=False)\n"
        "small = file.create_dataset('small', data=[1.0, np.nan, 4.0])\n"
        "endless = file.create_dataset('endless', (2**40,), 'f4', chunks=(2**16,))"
    )
    expect(panel.row("small").locator(".av-chip")).to_have_text(["unread"])
    panel.row("endless").click()
    card.get_by_role("button", name="Read", exact=True).click()
    # The bar has a value once the kernel has reported some progress.
    expect(card.locator("progress[value]")).to_be_visible()
    card.get_by_role("button", name="Stop").click()
    expect(card.get_by_role("alert")).to_have_text("Stopped.")

    card.get_by_role("button", name="Read", exact=True).click()
    expect(card.locator("progress[value]")).to_be_visible()
    panel.row("small").click()
    expect(card).to_contain_text("(3,)")
    card.get_by_role("button", name="Read", exact=True).click()
    expect(card).to_contain_text("mean 2.5")
    expect(node.locator("[data-path=small] .av-chip")).to_have_text(["1 NaN"])


def test_comparing_two_variables_and_a_snapshot(panel):
    lab, node = panel.lab, panel.node
    card, snapshots = node.get_by_label("Card", exact=True), node.get_by_label("Snapshots")
    panel.start(LOAD + "a = np.arange(1.0, 37).reshape(6, 6); b = a.T.copy()")
    panel.row("a").click()
    expect(card).to_contain_text("mean 18.5")
    panel.row("b").click(modifiers=["Control"])
    expect(card).to_contain_text("transpose")
    lab.run("b = a.copy()")
    expect(card).to_contain_text("identical")

    card.get_by_role("button", name="Take a snapshot").click()
    expect(snapshots).to_contain_text("a #1288 B")
    lab.run("a[2, 3] += 0.25")
    snapshots.get_by_role("button", name="Compare").click()
    expect(card.get_by_label("Expected")).to_have_value("1")
    expect(card).to_contain_text("1 of 36")

    node.get_by_role("tab", name="Devices").click()
    expect(node.locator("[data-device=cpu]").get_by_label("Snapshots")).to_contain_text("a #1")
    node.get_by_role("tab", name="Variables").click()
    snapshots.get_by_role("button", name="Drop a #1").click()
    expect(snapshots).to_have_count(0)
    expect(card).to_contain_text("mean 18.5")
