"""Draws the moon's phase as a web page, from the mean length of a lunar month."""

from datetime import datetime, timedelta, timezone
from math import cos, tau
from pathlib import Path

NEW_MOON = datetime(2000, 1, 6, 18, 14, tzinfo=timezone.utc)
MONTH = timedelta(days=29.530589)
NAMES = ["New moon", "Waxing crescent", "First quarter", "Waxing gibbous",
         "Full moon", "Waning gibbous", "Last quarter", "Waning crescent"]
STYLE = """
body { margin: 0; background: radial-gradient(at 50% 0, #1d2a4d, #0a0e1c 70%); color: #eef1f8;
  font: 1rem/1.5 system-ui, sans-serif; text-align: center }
main { display: grid; place-content: center; gap: 12px; min-height: 100vh; padding: 0 16px }
main > svg { width: min(240px, 60vw); margin: 24px auto; filter: drop-shadow(0 0 48px #f4edd240) }
h1, p { margin: 0 }
h1 { font-size: 2.5rem; font-weight: 600; letter-spacing: -0.02em }
p, ol { color: #aab4cf }
ol { display: flex; gap: min(24px, 3vw); margin: 20px 0; padding: 20px; border-radius: 16px;
  background: #ffffff0d; font-size: 0.875rem; list-style: none }
li svg { display: block; width: min(44px, 9vw); margin-bottom: 8px }
"""


def phase(time: datetime) -> float:
    """From 0 at a new moon, through 0.5 at the full one."""
    return (time - NEW_MOON) / MONTH % 1


def moon(time: datetime) -> str:
    bulge = cos(tau * phase(time))
    side = 1 if phase(time) < 0.5 else -1
    lit = f"M0-50A50 50 0 0 1 0 50A{abs(bulge) * 50:.1f} 50 0 0 {int(bulge < 0)} 0-50"
    return (
        '<svg viewBox="-50 -50 100 100" aria-hidden="true"><circle r="50" fill="#2b3554"/>'
        f'<path d="{lit}" fill="#f4edd2" transform="scale({side} 1)"/></svg>'
    )


now = datetime.now(timezone.utc)
full = now + MONTH * ((0.5 - phase(now)) % 1)
week = [now + timedelta(days=days) for days in range(1, 8)]
Path(__file__).with_name("index.html").write_text(f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Moon watch</title><link rel="icon" href="data:,"><style>{STYLE}</style>
<main>{moon(now)}
<h1>{NAMES[round(phase(now) * 8) % 8]}</h1>
<p>{(1 - cos(tau * phase(now))) / 2:.0%} lit. It is full again around {full.day} {full:%B}.</p>
<ol>{"".join(f"<li>{moon(day)}{day:%a}</li>" for day in week)}</ol>
<p><small>Drawn by an agent at {now:%H:%M:%S} UTC, and again every hour.</small></p></main>
""")
print("Drew moon/index.html")
