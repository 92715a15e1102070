#!/usr/bin/env bash
# Redraw docs/figures/ by running each example that saves a figure.
set -euo pipefail
cd "$(dirname "$0")/../docs/figures"
for example in $(grep -l savefig ../../examples/*.py); do
    echo "== $(basename "$example")"
    python "$example"
done
rm -f ./*.c ./*.o # the microcontroller example's
# A palette makes the files about a third of the size. Pillow comes with matplotlib.
python - ./*.png <<'PYTHON'
import sys

from PIL import Image

for path in sys.argv[1:]:
    Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)
PYTHON
