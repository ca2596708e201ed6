#pragma once

// stand_ins.cc is linked in place of http::Client, Stream and cctz's search for a zone, so that no
// input can make a target dial an address or open a file.

#include <vector>

#include "base/json.h"

namespace weir::fuzz {

// What servers answer from now on, each reply once. The tree must outlive the requests.
//
//   {status: 200, headers: {etag: a}, body: {jobs: []}}    to the next HTTP request
//   {command: LLEN, body: 3}                               to the next Redis command of that name
void AnswerWith(std::vector<JsonView> replies);

}  // namespace weir::fuzz
