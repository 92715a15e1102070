"""From a DataFrame to an object file for a Cortex-M4 microcontroller."""

import shutil
import subprocess
from pathlib import Path

from matplotlib.figure import Figure
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split, validation_curve

from relevec import RVC
from relevec.export import to_c

COMPILER = "arm-none-eabi-gcc"
FLAGS = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16", "-std=c99", "-Os"]

wine = load_wine(as_frame=True)
X, X_test, y, y_test = train_test_split(wine.data, wine.target_names[wine.target], random_state=0)

# Each vector costs flash, so see by cross-validation how few are enough.
limits = range(1, 9)
_, scores = validation_curve(
    RVC(), X, y, param_name="max_vectors", param_range=limits, scoring="accuracy"
)
figure = Figure((5.5, 3), layout="constrained")
ax = figure.subplots()
ax.plot(limits, 100 * (1 - scores.mean(axis=1)), "o-")
ax.set(xlabel="max_vectors", ylabel="cross-validated error (%)", ylim=(0, None))
figure.savefig("microcontroller.png", dpi=90)

# The kernel's widths are learned for each column, so the data needs no scaler.
model = RVC(max_vectors=4).fit(X, y)
print(f"{len(model.relevance_)} vectors, test accuracy {model.score(X_test, y_test):.3f}")

for name, uncertainty in (("wine", True), ("wine_small", False)):
    source = Path(f"{name}.c")
    to_c(model, source, name=name, dtype="float", uncertainty=uncertainty)
    command = [COMPILER, *FLAGS, "-c", source.name]
    print(f"\nWrote {source} with uncertainty={uncertainty}.")
    if shutil.which(COMPILER) is None:
        print("Install the Arm GNU toolchain, and compile it with:", " ".join(command), sep="\n  ")
        continue
    subprocess.run(command, check=True)
    table = subprocess.check_output(["arm-none-eabi-size", f"{name}.o"], text=True)
    text, data = map(int, table.splitlines()[1].split()[:2])
    print(f"{name}.o takes {text + data} bytes of flash, besides the maths library.")

print("\nIn the firmware, call wine_predict(x, out) with these columns in x:")
print(", ".join(X.columns))
