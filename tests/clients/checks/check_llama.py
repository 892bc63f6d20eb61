"""llama.cpp's tokens against those of its CPU back end, and its speed beside that."""

import os
import re
import subprocess
import sys
from pathlib import Path

# Its CUDA code multiplies Q4_0 by another formula than its CPU code, which moves logits by up to 1.
# So that prompt leaves no doubt about what follows.
PROMPTS = {
    "f16": "The capital of France is",
    "Q8_0": "The capital of France is",
    "Q4_0": "One, two, three,",
}
LONG_PROMPT = "The quick brown fox jumps over the lazy dog near the river bank. " * 4 + "The"
# Later tokens are so close a call that the CPU back end differs from itself with flash attention.
TOKENS = "8"
SETTINGS = {"GGML_NO_BACKTRACE": "1"}


def main(case: str, home: Path) -> None:
    kind, attention = case.split("/")
    prompt = LONG_PROMPT if attention == "long-prompt" else PROMPTS[kind]
    programs, model = home / "env/bin", f"{kind}.gguf"

    def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(command, env=os.environ | SETTINGS, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        return done

    def complete(*device: str) -> tuple[str, list[float]]:
        """The text, and the tokens in a second for the prompt and for generation."""
        options = ["-m", model, "-c", "512", "-no-cnv", "--temp", "0", "-n", TOKENS, "-p", prompt]
        flash = "off" if attention == "plain" else "on"
        done = run(programs / "llama-completion", *options, "-fa", flash, *device)
        speeds = re.findall(r"eval time .* (\S+) tokens per second", done.stderr)
        return done.stdout, [float(speed) for speed in speeds]

    run(programs / "llama-quantize", home / "f16.gguf", model, kind)
    expected, own = complete("--device", "none")
    # The first run builds the kernels.
    for _ in range(2):
        text, ours = complete("-ngl", "99")
        if text != expected:
            sys.exit(f"the text is {text!r}, and {expected!r} on the CPU back end")
    reading, writing = (speed / peer for speed, peer in zip(ours, own, strict=True))
    print(f"result: {writing:.2f} of the CPU back end's speed, and {reading:.2f} for the prompt")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
