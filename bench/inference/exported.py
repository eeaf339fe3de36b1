"""Exported float C beside the runtime, and beside what a simple code generator would write."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from bench.common import native_program, work
from ouroboros import Network, load, save_network

EXPORTED_SHAPES = [(4, 32, 32, 1), (9, 300, 300, 1)]
_FLAGS = ["-O2", "-O3 -march=native"]
_COLUMNS = {"Chained, ns": "chained", "In a loop, ns": "loop"}


def exported_rows(bundle: Path, network: Network, rows: Path) -> Iterator[dict[str, object]]:
    """Each time is the best of many, and in brackets it is divided by the runtime's."""
    ours, plain = work("exported.c"), work("plain.c")
    save_network(load(bundle), ours, "c")
    plain.write_text(_plain_c(network))
    sides = {"runtime": "runtime"}
    command: list[str | Path] = [native_program("exported"), bundle, rows]
    for name, source, agreement in (("exported", ours, "same"), ("plain C", plain, "near")):
        for flags in _FLAGS:
            side = str(len(sides) - 1)
            library = work(f"exported_{side}.so")
            build = ["cc", *flags.split(), "-fPIC", "-shared", str(source), "-o", str(library)]
            subprocess.run(build, check=True)
            sides[side] = f"{name}, `{flags}`"
            command += [agreement, library]
    figures = json.loads(subprocess.check_output(command))
    for side, name in sides.items():
        row: dict[str, object] = {"Network": "-".join(map(str, network.widths)), "Code": name}
        for column, measure in _COLUMNS.items():
            time, runtime = (figures[f"{each} {measure}"]["best"] for each in (side, "runtime"))
            row[column] = f"{time:,.1f} ({time / runtime:.2f}\N{MULTIPLICATION SIGN})"
        yield row


def _plain_c(network: Network) -> str:
    """A loop over the outputs of each layer around one over its inputs. It has no guard, and its
    bits depend on the compiler."""
    tables, loops, source = [], [], "inputs"
    for k, layer in enumerate(network.layers):
        outputs, inputs = layer.weight.shape
        for name, values in (("weight", layer.weight), ("bias", layer.bias)):
            cells = ", ".join(f"{x:.8e}f" for x in values.ravel().tolist())
            tables.append(f"static const float {name}{k}[] = {{{cells}}};\n")
        is_last = k + 1 == len(network.layers)
        target = "outputs" if is_last else f"h{k}"
        value = {"relu": "sum > 0 ? sum : 0", "linear": "sum"}[layer.activation]
        loops.append(f"""\
  {"" if is_last else f"float {target}[{outputs}];"}
  for (int j = 0; j < {outputs}; ++j) {{
    float sum = bias{k}[j];
    for (int i = 0; i < {inputs}; ++i) sum += weight{k}[j * {inputs} + i] * {source}[i];
    {target}[j] = {value};
  }}
""")
        source = target
    signature = "int exported_infer(const float* inputs, float* outputs)"
    return f"{''.join(tables)}{signature} {{\n{''.join(loops)}  return 0;\n}}\n"
