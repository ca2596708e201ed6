# shellcheck shell=bash
# GCC 12 miscompiles coroutines, so the compiler is Clang unless CXX names another.
if [[ -z ${CXX:-} ]]; then
  version=$(clang_version clang)
  need_apt <<<"clang-$version clang-$version
    libclang-rt-$version-dev
    lld-$version ld.lld-$version"
  link_program "$(command -v "clang-$version")" clang
  link_program "$(command -v "clang++-$version")" clang++
fi
