find_package(CURL REQUIRED)
find_library(CPPREST_LIBRARY cpprest REQUIRED)

weir_library(kube
  PUBLIC weir_base
  PRIVATE ${CPPREST_LIBRARY} Boost::headers CURL::libcurl OpenSSL::SSL yaml-cpp)
