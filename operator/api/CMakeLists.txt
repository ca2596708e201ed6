weir_library(api PUBLIC weir_formula weir_model PRIVATE weir_scalers)
