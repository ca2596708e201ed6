weir_library(scalers PUBLIC weir_base)
