#include "operator/controllers/footprint.h"

#include <span>

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

namespace weir::controllers {
namespace {

constexpr Duration kTrimEvery = 10s;
constexpr int kLargeBlockBytes = 256 << 10;

// Loading touches the symbol tables and initialisers of every broker's client, and most are never
// called. These pages are unchanged parts of files, so the kernel brings back any that is needed.
int ReleasePages(dl_phdr_info* library, size_t /*size*/, void* /*data*/) {
  if (*library->dlpi_name != '/') return 0;  // the program itself, or the kernel's
  const auto page = static_cast<uintptr_t>(getpagesize());
  for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
    const uintptr_t start = library->dlpi_addr + segment.p_vaddr;
    const uintptr_t first = (start + page - 1) / page * page;
    const uintptr_t end = (start + segment.p_filesz) / page * page;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
    if (first < end) madvise(reinterpret_cast<void*>(first), end - first, MADV_DONTNEED);
  }
  return 0;
}

}  // namespace

Footprint::Footprint(Loop& loop) : timer_(loop) {
  // Left alone, glibc raises this after the first scrape, and then keeps such blocks for good.
  mallopt(M_MMAP_THRESHOLD, kLargeBlockBytes);  // NOLINT(concurrency-mt-unsafe): no threads yet
  dl_iterate_phdr(ReleasePages, nullptr);
  TrimHeap();
}

// glibc gives back only the top of a heap by itself, and a list or a burst leaves holes below it.
void Footprint::TrimHeap() {
  malloc_trim(0);
  timer_.Start(kTrimEvery, [this] { TrimHeap(); });
}

}  // namespace weir::controllers
