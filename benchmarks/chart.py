"""Draw the README's two pictures: its example, and the recorded quantile benchmark."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

ROOT = Path(__file__).parent.parent
IMAGES = ROOT / "docs" / "images"


def draw_example() -> None:
    example = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[0]
    exec(example, {})
    plt.savefig(IMAGES / "engel.png", dpi=100)


def draw_benchmark() -> None:
    page = (ROOT / "docs" / "benchmarks.md").read_text()
    table = page.partition("<!-- quantile -->")[2].partition("<!-- /quantile -->")[0]
    rows = re.findall(r"^\| (.+?) \| \S+ \| (.+?) \| \S+ \| ([\d.]+)× \|", table, re.M)[::-1]
    _, ax = plt.subplots(figsize=(7.5, 3.2), layout="constrained")
    ratios = [float(ratio) for *_, ratio in rows]
    bars = ax.barh([work for work, *_ in rows], ratios, color="#0072B2", height=0.65)
    ax.bar_label(bars, [f"{float(ratio):.3g}×  {peer}" for _, peer, ratio in rows], padding=4)
    ax.set(xlim=(0, 1.45 * max(ratios)), xlabel="Times as fast as the fastest exact peer")
    ax.set_title("Quantile regression: rows × columns", loc="left", fontsize=11)
    ax.spines[["top", "right"]].set_visible(False)
    plt.savefig(IMAGES / "speed.png", dpi=100)


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    draw_example()
    draw_benchmark()
