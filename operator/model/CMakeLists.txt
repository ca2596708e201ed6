weir_library(model PUBLIC weir_base)
