weir_library(formula PUBLIC weir_base PRIVATE cctz)
