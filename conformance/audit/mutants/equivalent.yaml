implicit_gemm.h:
- lines:
  - for (int line = thread / LOADERS; line < lines; line += narrowed(threads / LOADERS)) {
  - for (int i = thread; i < height; i += narrowed(threads)) rows[i] = find_row(conv, tile, gemm.rows[tile.first_row + i]);
  - for (Index first = begin; first < end; first += narrowed(Patch::DEPTH)) {
  - for (int i = thread; i < Patch::DEPTH; i += narrowed(threads)) terms[i] = find_term(conv, tile, tile.terms[first + i]);
  why: The value is at most 1,024, which 16 bits hold.
mma.hip:
- lines:
  - for (int term = 0; term < DEPTH; term += narrowed(CORE_SIDE)) {
  why: The value is at most 1,024, which 16 bits hold.
