"""The instruction set: chips, operands, the instruction table and costs."""
