"""Colours that read on light and dark backgrounds alike.

An untrusted notebook strips style sheets and theme variables, so text keeps the page's colour and
backgrounds are translucent.
"""

from arrayviz.render.nodes import Tone

# For strokes and labels inside pictures, which cannot inherit the page's colour.
INK = "#858b94"
RULE = "#88888840"
ACCENTS: dict[Tone, str] = {
    "neutral": "#888888",
    "info": "#3b82f6",
    "unit": "#a855f7",
    "good": "#10b981",
    "warn": "#f59e0b",
    "bad": "#e11d48",
}
CATEGORIES = (
    "#3b82f6",
    "#f59e0b",
    "#10b981",
    "#ec4899",
    "#8b5cf6",
    "#06b6d4",
    "#84cc16",
    "#f97316",
)
MONOSPACE = "Menlo,Consolas,'DejaVu Sans Mono',monospace"
