weir_library(placement PUBLIC weir_api)
