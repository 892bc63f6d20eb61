"""CTranslate2's translation by T5 against that of its CPU code."""

import sys
from pathlib import Path

import ctranslate2

TEXT = "▁translate ▁English ▁to ▁German : ▁The ▁house ▁is ▁wonderful . </s>"


def main(precision: str, home: Path) -> None:
    def translate(device: str, precision: str) -> str:
        translator = ctranslate2.Translator(str(home / "model"), device, compute_type=precision)
        return "".join(translator.translate_batch([TEXT.split()])[0].hypotheses[0])

    expected, found = translate("cpu", "float32"), translate("cuda", precision)
    if found != expected:
        sys.exit(f"the text is {found!r}, and {expected!r} on the CPU")
    print(f"result: both devices give {found.replace('▁', ' ').strip()!r}")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
