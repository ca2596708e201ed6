weir_library(api PUBLIC weir_model PRIVATE weir_scalers)
