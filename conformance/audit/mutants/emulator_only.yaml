# Mutants that need the sanitizer, each by its changed line. They are skipped on a GPU. The reasons are model-labelled.
implicit_gemm.h:
  - why: A race, which a GPU's timing may hide.
    lines:
      - "void();"
      - "void(); (2)"
      - "void(); (3)"
      - "void(); (4)"
