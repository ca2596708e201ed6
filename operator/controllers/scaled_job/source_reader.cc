#include "operator/controllers/scaled_job/source_reader.h"

namespace weir::controllers {
namespace {

constexpr Duration kSharedFor = 1s;

}  // namespace

Task<kube::ApiResult> SourceReader::Get(const kube::Resource& resource, kube::Key key) {
  auto [entry, added] = fetches_.try_emplace(resource.ObjectPath(key));
  if (entry->second.result) co_return *entry->second.result;
  const Promise<kube::ApiResult> answer = entry->second.waiters.emplace_back(client_.loop());
  if (added) tasks_.Spawn(Run(entry->first));
  co_return co_await answer;
}

Task<> SourceReader::Run(std::string path) {
  Fetch& fetch = fetches_.at(path);
  fetch.result = co_await client_.Send({.path = path});
  for (const auto& waiter : fetch.waiters) waiter.Set(*fetch.result);
  co_await Sleep(client_.loop(), kSharedFor);
  fetches_.erase(path);
}

}  // namespace weir::controllers
