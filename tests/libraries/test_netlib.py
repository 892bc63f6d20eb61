"""Netlib's BLAS testers, with each Fortran routine sent on to cuBLAS.

The adapter registers the testers' memory and passes their own arrays, as a CPU device allows.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest
from client import ROOT, folder

ROW = re.compile(r"^    (cublas(\w+)_v2) \w+ \(handle: cublasHandle_t, (.*)\) -> ", re.MULTILINE)
# Each enumeration's values, as the letters that Fortran passes.
LETTERS = {
    "cublasOperation_t": "NTC",
    "cublasFillMode_t": "LU",
    "cublasDiagType_t": "NU",
    "cublasSideMode_t": "LR",
}
RESULTS = {
    "c_int": "int",
    "f32": "float",
    "f64": "double",
    "cuComplex": "float _Complex",
    "cuDoubleComplex": "double _Complex",
}
PRELUDE = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static void *handle;
static long calls;
int cublasCreate_v2(void **), cuCtxSynchronize(void), cuMemHostRegister_v2(long, long, int);
// Registers the program's data, which lies before the heap, and its stack.
__attribute__((constructor)) static void start(void) {
  // Touching the far end of this buffer grows the stack as far as any tester will.
  char line[4 << 20];
  *(volatile char *)line = 0;
  long from, to, is_past_data = 0;
  FILE *maps = fopen("/proc/self/maps", "r");
  if (cublasCreate_v2(&handle)) abort();
  while (fgets(line, sizeof line, maps) && sscanf(line, "%lx-%lx", &from, &to) == 2) {
    is_past_data |= strstr(line, "[heap]") != 0;
    int is_wanted = !is_past_data || strstr(line, "[stack]");
    if (is_wanted && cuMemHostRegister_v2(from, to - from, 0)) abort();
  }
}
__attribute__((destructor)) static void end(void) { fprintf(stderr, "%ld calls\\n", calls); }
static void finish(int status) { if (status || cuCtxSynchronize()) abort(); calls++; }
static int letter(const char *all, const char *one) { return strchr(all, *one & ~32) - all; }
"""


def argument(name, kind):
    if kind in LETTERS:
        return f'letter("{LETTERS[kind]}", {name})'
    return f"*(int *){name}" if kind == "c_int" else name


def adapter(symbol, routine, parameters):
    pairs = re.findall(r"(\w+): ([^,]+)", parameters)
    arguments, result = [argument(*it) for it in pairs], None
    if pairs[-1][0] == "result":
        result, arguments[-1] = RESULTS[pairs.pop()[1].removeprefix("*mut ")], "&result"
    elif routine.endswith("trmm"):
        pairs, arguments[-2:] = pairs[:-2], arguments[-4:-2]
    names = ", ".join(f"void *{name}" for name, _ in pairs)
    call = f"int {symbol}(); finish({symbol}(handle, {', '.join(arguments)}));"
    body = f"{result} result; {call} return result;" if result else call
    return f"{result or 'void'} {routine.lower()}_({names}) {{ {body} }}\n"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    table = (ROOT / "zluda_libs/blas/src/generated/cublas_table.rs").read_text()
    rows = [row for row in ROW.findall(table) if not re.match("Get|Set", row[1])]
    output = tmp_path_factory.mktemp("adapter") / "adapter.so"
    command = ["cc", "-std=gnu11", "-shared", "-fPIC", "-xc", "-", "-o", output]
    command += [f"-L{folder()}", "-lcublas", "-lcuda"]
    source = PRELUDE + "".join(adapter(*row) for row in rows)
    subprocess.run(command, input=source, text=True, check=True)
    return output


@pytest.mark.large
@pytest.mark.parametrize("level", "123")
@pytest.mark.parametrize("letter", "sdcz")
def test_netlib(library, tmp_path, letter, level):
    libraries = Path(os.environ["NETLIB"]) / "usr/lib/x86_64-linux-gnu"
    options = "" if level == "1" else (libraries / f"blas/{letter}blat{level}.in").read_text()
    # cuBLAS returns a status where Fortran calls XERBLA.
    options = re.sub(r"T( +LOGICAL FLAG, T TO TEST ERROR EXITS)", r"F\1", options)
    search = [folder(), libraries, libraries / "blas", os.environ.get("LD_LIBRARY_PATH", "")]
    settings = {"LD_PRELOAD": str(library), "LD_LIBRARY_PATH": ":".join(map(str, search))}
    done = subprocess.run(
        [libraries / f"blas/xblat{level}{letter}"],
        input=options,
        env=os.environ | settings,
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=900,
    )
    report = done.stdout + "".join(it.read_text() for it in tmp_path.glob("*.out"))
    assert done.returncode == 0, done.stderr
    assert not re.search("FAIL|FATAL|SUSPECT", report), report
    assert report.count("PASS") >= 6, report
    assert int(re.findall(r"(\d+) calls", done.stderr)[-1]) > 100
