weir_library(placement PUBLIC weir_model PRIVATE yaml-cpp)
