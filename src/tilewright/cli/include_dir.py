"""`tilewright include-dir`."""


def include_dir() -> None:
    """Print the folder of the stand-in Ascend C headers, for clangd or a compiler's -I."""
    from tilewright.ascend.load.toolchain import INCLUDE_DIR

    print(INCLUDE_DIR)
