# Generated headers, which the linter needs without a full build.
add_custom_target(generated)

weir_library(scalers PUBLIC weir_base PRIVATE Boost::headers OpenSSL::SSL)

# weir_client(hiredis) links a library by its pkg-config name.
function(weir_client package)
  pkg_check_modules(${package} REQUIRED IMPORTED_TARGET ${package})
  target_link_libraries(weir_scalers PRIVATE PkgConfig::${package})
endfunction()

weir_client(hiredis)
weir_client(libcurl)
weir_client(pugixml)
weir_client(re2)
