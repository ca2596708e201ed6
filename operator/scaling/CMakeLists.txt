weir_library(scaling PUBLIC weir_api)
