"""The AI Core: its instructions, tile programs, simulator, and Ascend C in both directions."""
