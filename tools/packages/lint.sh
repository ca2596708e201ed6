# shellcheck shell=bash
version=$(clang_version clang-tidy)
for program in clang-format clang-tidy; do
  need_apt <<<"$program-$version $program-$version"
  link_program "$(command -v "$program-$version")" "$program"
done
