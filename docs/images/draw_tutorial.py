"""Takes the tutorial's pictures from its three reports: python docs/images/draw_tutorial.py out"""

import base64
import re
import sys
from io import BytesIO
from pathlib import Path

from PIL import Image

# For each picture, the recording, and which of its report's images to take.
PICTURES = {"scan": ("scripted", 1), "first": ("first", 0), "ci": ("ci", 0)}


def main(folder: Path) -> None:
    for name, (recording, index) in PICTURES.items():
        report = (folder / recording / "report.html").read_text(encoding="utf-8")
        encoded = re.findall(r'src="data:image/png;base64,([^"]+)"', report)[index]
        image = Image.open(BytesIO(base64.b64decode(encoded)))
        image.save(Path(__file__).with_name(f"tutorial_{name}.png"), optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
