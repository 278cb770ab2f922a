"""PyTorch functions as formulas: the ATen operations that they dispatch, written in `lang`."""
