"""One function for each opcode. It takes the operands, top of the stack first, and returns the word to push."""
